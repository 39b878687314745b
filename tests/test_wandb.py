"""The real client, offline; what it wrote is read back from its log file."""

import json
import struct
from pathlib import Path

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from tests.support import read_json, tiny_flags
from zoo.training.checkpoints import Checkpoints, Interrupted


@pytest.fixture(autouse=True)
def _no_key(monkeypatch, tmp_path):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    yield
    wandb.teardown()


def records(run):
    """The file is a LevelDB log: 32 KB blocks of chunks, each with a checksum, a length and a kind."""
    for path in sorted(Path(run, "wandb").glob("offline-run-*/*.wandb")):
        data, position, pending = path.read_bytes(), 7, b""
        while position + 7 <= len(data):
            if 0 < (left := -position % 32768) < 7:
                position += left
            _, length, kind = struct.unpack_from("<IHB", data, position)
            pending += data[position + 7 : position + 7 + length]
            position += 7 + length
            if kind in (1, 4):
                yield Record.FromString(pending)
                pending = b""


def fit_args(name, backbones):
    flags = tiny_flags(name, backbones, **({"dense": None} if name == "eft" else {}))
    return (
        "fit",
        "--model",
        name,
        "--data",
        "demo",
        "--run_dir",
        "run",
        "--wandb",
        "--trainer.log_every_n_steps=2",
        *flags,
    )


@pytest.mark.parametrize(
    ("name", "keys", "tables"),
    [
        ("sae", {"train/pair", "train/span", "val/joint_f1", "val/em_s"}, []),
        ("eft", {"train/entailment", "val/micro"}, ["confusion"]),
        ("sdnet", {"val/f1"}, ["layer_weights", "f1_by_turn"]),
    ],
)
def test_without_a_key_everything_is_logged_offline(name, keys, tables, backbones, cli):
    assert "wandb sync" in cli(*fit_args(name, backbones)).err
    written = list(records("run"))
    logged = {item.key or item.nested_key[0] for record in written for item in record.history.item}
    assert keys | {"train/loss", "train/lr", "train/records_per_second", "predictions", *tables} <= logged
    config = {item.key: json.loads(item.value_json) for record in written for item in record.run.config.update}
    assert config["architecture"] == name
    (model,) = (record.artifact for record in written if record.artifact.type == "model")
    assert "weights.safetensors" in {entry.path for entry in model.manifest.contents}
    (table,) = map(read_json, Path("run/wandb").glob("offline-run-*/files/media/table/predictions*"))
    assert table["columns"][-1] == "evidence" and all(row[-1] or row[2] == "unknown" for row in table["data"])
    assert table["data"][0][0].startswith("demo-dev-01")


def test_a_resumed_run_continues_the_same_one(backbones, cli, monkeypatch):
    def stop(self, trainer):
        raise Interrupted(15)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_stop_if_asked", stop)
        cli(*fit_args("sae", backbones), status=143)
    cli("fit", "--resume", "run")
    starts = [record.run.run_id for record in records("run") if record.HasField("run")]
    assert len(starts) >= 2 and set(starts) == {Path("run/wandb-id").read_text()}


def test_a_failure_in_wandb_does_not_cost_the_run(backbones, cli, monkeypatch):
    monkeypatch.setattr(wandb.Run, "log", None)
    assert "W&B logging has stopped" in cli(*fit_args("sae", backbones)).err
    assert Path("run/metrics.json").exists()
