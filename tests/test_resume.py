"""A run that is stopped and resumed ends exactly where an unbroken one does."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import torch

from tests.support import COMMAND, DEMO, slow, tiny_flags
from zoo.layers.devices import fast_at_bf16
from zoo.models.sae.module import SAE
from zoo.models.saved import EXTRA_STATE, read_checkpoint
from zoo.training.checkpoints import Checkpoints
from zoo.training.csv_log import read_log


def fit_args(name, backbones, epochs=2, data="demo"):
    dropout = {} if name == "sdnet" else {"backbone_dropout": 0.1}
    size = {"sae": 7, "eft": 12, "sdnet": 2, "dpr": 12}[name]
    return [
        "fit",
        "--model",
        name,
        "--data",
        data,
        *tiny_flags(name, backbones, **dropout),
        f"--data.batch_size={size}",
        f"--trainer.max_epochs={epochs}",
        "--checkpoint_minutes=0",
        "--patience=99",
    ]


@contextmanager
def copied_at_each_checkpoint(run):
    """Gives the copies of a run's folder, each as a kill just after a checkpoint would leave it."""
    save, copies = Checkpoints._save_last, []

    def save_and_copy(self, trainer):
        save(self, trainer)
        copies.append(shutil.copytree(run, f"copy{len(copies)}"))

    with mock.patch.object(Checkpoints, "_save_last", save_and_copy):
        yield copies


def assert_same_end(one, other):
    for file in ("model/weights.safetensors", "metrics.json", "predictions.json"):
        assert Path(one, file).read_bytes() == Path(other, file).read_bytes(), file
    ours, theirs = (read_checkpoint(Path(run, "checkpoints/last.ckpt")) for run in (one, other))
    assert ours["global_step"] == theirs["global_step"]
    for checkpoint in (ours, theirs):
        del checkpoint["state_dict"][EXTRA_STATE]
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sae", ["--trainer.accumulate_grad_batches=2"]),
        slow("sae", ["--trainer.val_check_interval=2", "--trainer.max_steps=8", "--data.workers=1"]),
        slow("eft", ["--stages.dense.trainer.max_epochs=1", "--data.batch_size=24"]),
        slow("sdnet", ["--trainer.precision=bf16-mixed", "--trainer.limit_train_batches=3", "--model.hidden=4"]),
    ],
)
def test_resuming_from_every_checkpoint_is_exact(name, flags, backbones, cli):
    if "--trainer.precision=bf16-mixed" in flags and not fast_at_bf16(torch.device("cpu")):
        flags = flags[1:]
    with copied_at_each_checkpoint("whole") as copies:
        cli(*fit_args(name, backbones), *flags, "--run_dir", "whole")
    assert len(copies) >= 5
    for copy in copies:
        cli("fit", "--resume", copy)
        assert_same_end(copy, "whole")
        assert [row["step"] for row in read_log(Path(copy, "metrics.csv"))] == [
            row["step"] for row in read_log(Path("whole/metrics.csv"))
        ]


@pytest.mark.parametrize(
    ("name", "number", "checkpoint"),
    [slow("sae", signal.SIGINT, ""), ("sdnet", signal.SIGTERM, ""), ("eft", signal.SIGKILL, "stages/dense")],
)
def test_a_real_signal_then_resume_is_exact(name, number, checkpoint, backbones, cli):
    args = fit_args(name, backbones, epochs=3)
    with subprocess.Popen([*COMMAND, *args, "--run_dir", "broken"], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not Path("broken", checkpoint, "checkpoints/last.ckpt").exists():
            time.sleep(0.005)
        process.send_signal(number)
        errors = process.communicate()[1]
    assert "Traceback" not in errors and not Path("broken", checkpoint, "metrics.json").exists()
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert "Resuming after step" in cli("fit", "--resume", "broken").err
    cli(*args, "--run_dir", "whole")
    assert_same_end("broken", "whole")


def test_a_full_disk_keeps_the_last_checkpoint(backbones, cli, refused, monkeypatch):
    save = torch.save

    def fill_up(checkpoint, stream):
        if checkpoint.get("global_step") == 3:
            stream.write(b"partial")
            raise OSError(28, "No space left on device")
        save(checkpoint, stream)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", fill_up)
        assert "No space" in refused(*fit_args("sae", backbones), "--run_dir", "broken")
    assert [path.name for path in Path("broken/checkpoints").iterdir()] == ["last.ckpt"]
    cli("fit", "--resume", "broken")
    cli(*fit_args("sae", backbones), "--run_dir", "whole")
    assert_same_end("broken", "whole")


def test_a_failed_write_keeps_the_earlier_output(trained):
    Path("out.json").write_text("earlier")
    predict = [
        *COMMAND,
        "predict",
        "--model",
        trained("sae"),
        "--data",
        "demo",
        "--format",
        "jsonl",
        "--output",
        "out.json",
    ]
    result = subprocess.run(["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *predict], capture_output=True, text=True)
    assert result.returncode == 2 and "too large" in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_a_non_finite_loss_names_its_records(backbones, refused, monkeypatch):
    losses = SAE.losses

    def spoiled(self, batch):
        factor = torch.nan if any(record.id == "demo-train-05" for record in batch.records) else 1.0
        return {"loss": losses(self, batch)["loss"] * factor}

    monkeypatch.setattr(SAE, "losses", spoiled)
    line = refused(*fit_args("sae", backbones))
    assert "loss is nan" in line and "demo-train-05" in line


@pytest.mark.parametrize(
    "flag",
    [
        "--model.lr=0.5",
        "--trainer.max_epochs=7",
        "--seed=1",
        "--data=hotpotqa",
        "--model=eft",
        "--preset=paper",
        "--ablation=no_graph",
    ],
)
def test_a_flag_that_conflicts_with_the_run_is_refused(flag, trained, refused):
    assert "conflicts" in refused("fit", "--resume", trained("sae"), flag)


def test_changed_training_records_are_refused(backbones, cli, refused):
    shutil.copytree(DEMO / "hotpotqa", "data")
    cli(*fit_args("sae", backbones, 1, "data"), "--run_dir", "run")
    assert "already finished" in cli("fit", "--resume", "run").err
    Path("run/metrics.json").unlink()
    Path("data/train.json").write_bytes(Path("data/train.json").read_bytes().replace(b"Which", b"What"))
    assert "records have changed" in refused("fit", "--resume", "run")


@pytest.mark.parametrize("number", [signal.SIGINT, slow(signal.SIGTERM)])
def test_a_signal_to_the_whole_job_spares_the_workers_and_leaves_a_checkpoint(number, backbones, cli):
    args = [*fit_args("sae", backbones, epochs=4), "--data.workers=2", "--checkpoint_minutes=10"]
    command = [*COMMAND, *args, "--trainer.log_every_n_steps=1", "--run_dir", "broken"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while process.poll() is None and not read_log(Path("broken/metrics.csv")):
            time.sleep(0.005)
        os.killpg(process.pid, number)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number and "Traceback" not in errors
    assert "Resuming after step" in cli("fit", "--resume", "broken", "--data.workers=0").err
    cli(*args, "--data.workers=0", "--run_dir", "whole")
    assert_same_end("broken", "whole")


def test_a_log_that_a_spreadsheet_saved_again_reads_the_same(trained):
    original = trained("sae") / "metrics.csv"
    text = original.read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    Path("saved.csv").write_bytes(f"\ufeffMy run\r\n{text};;;\r\n".encode())
    assert read_log(Path("saved.csv")) == read_log(original) != []
