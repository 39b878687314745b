"""Every verb on CUDA: on a real GPU where there is one, and otherwise on a simulated one with no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from tests.support import ROOT, build, demo, frozen_bert, rng, slow, tiny_flags
from zoo import registry
from zoo.layers import devices

FOLDER = Path(__file__).parent / "simulated_gpu"
SIMULATED = not torch.cuda.is_available()
NO_WAITS = "Waits in training steps: {}"
OFFLINE = {
    "sae": {"annotator": "rules"},
    "eft": {"dense": None},
    "sdnet": {"annotator": "rules", "word_vectors": "encoder"},
    "dpr": {"rule_encoder": None},
}


def on_gpu(*args):
    if SIMULATED and (sys.platform != "linux" or not shutil.which("g++")):
        pytest.skip("needs a GPU; or Linux and g++ to simulate one")
    # The simulator itself refuses the network, so the hub is not told to stay away from it.
    environment = os.environ | {"HF_HUB_OFFLINE": str(int(not SIMULATED)), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *[FOLDER / "simulator.py"] * SIMULATED, *args]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr[-3000:]
    return result


def gpu_flags(name, backbones, **changes):
    flags = [flag for flag in tiny_flags(name, backbones, **changes) if not flag.startswith("--trainer.")]
    return [f"--model={name}", *flags, "--trainer.devices=1", "--data.batch_size=2", "--data.eval_batch_size=2"]


@pytest.mark.parametrize("preset", [slow("small"), "paper"])
def test_every_verb_runs_and_no_training_step_waits(preset, backbones):
    runs = {}
    for name in registry.MODELS:
        changes = (OFFLINE[name] if preset == "paper" else {}) | ({"max_answer_tokens": 3} if name == "eft" else {})
        changes |= {"encoder": str(backbones / "bert")} if (name, preset) == ("sdnet", "paper") else {}
        flags = gpu_flags(name, backbones, **changes)
        runs[f"{name}-run"] = [f"--preset={preset}", "--trainer.accumulate_grad_batches=1", *flags]
    result = on_gpu(FOLDER / "every_verb.py", json.dumps(runs))
    assert result.stderr.count("Resuming after step 1") == len(runs)
    assert result.stdout.count("answered on cuda in torch.bfloat16: True") == len(runs)
    assert NO_WAITS in result.stderr or not SIMULATED


@pytest.mark.slow
@pytest.mark.skipif(not SIMULATED, reason="is about the simulator")
def test_the_simulator_sees_a_wait(backbones):
    Path("waiting.py").write_text(
        "import sys; from zoo.cli.main import run; from zoo.training.callbacks import LossGuard\n"
        "check = LossGuard.check; LossGuard.check = lambda self, wait=True: check(self, wait=True)\n"
        "sys.exit(run(sys.argv[1:]))"
    )
    flags = ["--data=demo", "--data.workers=0", "--trainer.max_steps=2", "--trainer.limit_val_batches=1"]
    assert "event': 2" in on_gpu("waiting.py", "fit", *flags, *gpu_flags("dpr", backbones)).stderr


@pytest.mark.slow
def test_the_gpu_benchmark_runs_in_its_tiny_form():
    report = json.loads(on_gpu("-m", "benchmarks.gpu", "--tiny", "--json").stdout)
    assert {row["model"] for row in report["models"]} == set(registry.MODELS)
    for row in report["models"]:
        assert row["agrees"] and row["train_ratio"] > 0 and row["predict_ratio"] > 0 and "peak_gb" in row


def test_t5_is_refused_in_fp16_before_anything_trains(backbones, trained, refused):
    assert "bf16-mixed" in refused("fit", "--model=eft", "--data=demo", "--trainer.precision=16-mixed")
    assert "bf16-mixed" in refused("fit", "--config", trained("eft") / "config.yaml", "--trainer.precision=16")
    assert not Path("runs").exists()


def test_only_cuda_copies_in_the_background():
    tensor = mock.Mock(device=torch.device("cpu"))
    devices.send(tensor, torch.device("mps"))
    tensor.to.assert_called_once_with(torch.device("mps"))


def test_cuda_attention_is_never_planned_by_cudnn():
    with devices.shape_free_attention(torch.device("cuda")):
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.mem_efficient_sdp_enabled()


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="this torch compiles no kernels")
def test_no_kernel_is_compiled_at_run_time():
    devices.use_prebuilt_kernels()
    assert not torch.backends.python_native.triton.enabled


def test_cached_states_have_the_precision_of_their_estimate(backbones):
    model = build("sdnet", backbones, **frozen_bert(backbones))
    records, preparation = demo(model)
    job = preparation.batch(records[:1], rng()).inputs[0][0].jobs[0]
    model.pipeline.place(torch.device("cpu"), torch.bfloat16)
    # As CUDA's autocast gives them.
    states = torch.randn(job.sequences.total, 2, model.network.encoder.width)
    with model.pipeline.autocast():
        assert model.network.encoding.pooled(states, job.words)["states"].dtype == torch.bfloat16
