"""Two CPU processes, started by Lightning, by torchrun and as SLURM would."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import COMMAND, read_json, tiny_flags

TWO = ["--trainer.devices=2", "--trainer.strategy=ddp"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def fit_args(name, backbones, eval_batch_size):
    """Batch sizes that leave an odd number of batches."""
    sizes = ["--data.batch_size=7", f"--data.eval_batch_size={eval_batch_size}"]
    return ["fit", "--model", name, "--data", "demo", *tiny_flags(name, backbones), *sizes, *TWO]


def assert_equals_one_process(run, cli):
    flags = ["--trainer.precision=32-true", "--json", "--output", "alone.json"]
    assert json.loads(cli("validate", "--model", run, "--data", "demo", *flags).out) == read_json(run / "metrics.json")
    assert read_json("alone.json") == read_json(run / "predictions.json")


def test_lightning_launches_a_run_with_a_stage(backbones, cli):
    output = subprocess.check_output([*COMMAND, *fit_args("eft", backbones, 6)], text=True, timeout=180)
    (run,) = Path("runs").iterdir()
    assert output.count("Run folder") == 1
    assert_equals_one_process(run, cli)


@pytest.mark.slow
def test_torchrun_trains_and_writes_one_prediction_file(backbones, cli):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    fit = [*fit_args("sdnet", backbones, 1), "--data.batch_size=3", "--run_dir", "run"]
    predict = [
        "predict",
        "--model",
        "run",
        "--data",
        "demo",
        "--output",
        "both.json",
        "--trainer.precision=32-true",
        "--trainer.accelerator=cpu",
        *TWO,
    ]
    for args in (fit, predict):
        subprocess.run([*torchrun, f"--master-port={free_port()}", "-m", "zoo", *args], check=True, timeout=180)
    assert_equals_one_process(Path("run"), cli)
    assert read_json("both.json") == read_json("alone.json")


def test_slurm_tasks_share_one_run_and_prepare_data_once(backbones, cli, tmp_path):
    job = {
        "SLURM_JOB_ID": "41",
        "SLURM_JOB_NAME": "fit",
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "2",
        "SLURM_NODEID": "0",
    }
    job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "ZOO_CACHE": str(tmp_path / "cache")}
    tasks = [
        subprocess.Popen(
            [*COMMAND, *fit_args("sae", backbones, 16)],
            env=os.environ | job | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
        )
        for rank in "01"
    ]
    try:
        assert [task.wait(180) for task in tasks] == [0, 0]
    finally:
        for task in tasks:
            task.kill()
    assert len(list((tmp_path / "cache").rglob("*.arrow"))) == 2
    assert_equals_one_process(Path("runs/sae-small-41"), cli)
