"""Someone else's model, checkpoint or config runs none of their code."""

import json
import shutil
import socket
from pathlib import Path

import pytest
import torch
import yaml

from benchmarks.random_backbones import write_encoder
from tests.support import read_json, tiny_flags

PLANTED = "from pytorch_lightning import Callback\nopen('ran', 'w').close()\nclass Mine(Callback): pass\n"


@pytest.fixture
def planted(monkeypatch, tmp_path):
    """A module that leaves a file behind if it is imported."""
    (tmp_path / "planted.py").write_text(PLANTED)
    monkeypatch.syspath_prepend(tmp_path)


def edit(path, **changes):
    Path(path).write_text(json.dumps(read_json(path) | changes))


@pytest.mark.parametrize(
    "config",
    [
        {"trainer": {"callbacks": [{"class_path": "planted.Mine"}]}},
        {"trainer": {"callbacks+": "planted.Mine"}},
        {"trainer.callbacks": "planted.Mine"},
        {"trainer": {"callbacks": "[{class_path: planted.Mine}]"}},
        {"trainer": {"callbacks": "${model.ranker}"}, "model": {"ranker": "planted.Mine"}},
        {"trainer": {"callbacks": "inner"}},
        {"trainer": "inner"},
        {"config": "inner"},
        {"trainer": {"callbacks": [{"class_path": "LambdaCallback", "init_args": {"setup": "torch.os.system"}}]}},
        {"stages": {"dense": {"trainer": {"logger": {"class_path": "planted.Mine"}}}}},
    ],
)
def test_a_config_cannot_name_foreign_code(config, planted, refused):
    Path("inner").write_text("class_path: planted.Mine")
    Path("c.yaml").write_text(yaml.safe_dump(config))
    assert "c.yaml" in refused("fit", "--model", "sae", "--config", "c.yaml", "--print_config")
    assert not Path("ran").exists()


def test_a_config_may_name_lightning_and_what_the_user_allows(planted, backbones, cli):
    callbacks = [{"class_path": "pytorch_lightning.callbacks.LearningRateMonitor"}, {"class_path": "planted.Mine"}]
    Path("c.yaml").write_text(yaml.safe_dump({"trainer": {"callbacks": callbacks, "log_every_n_steps": 1}}))
    cli(
        "fit",
        "--model",
        "sae",
        "--data",
        "demo",
        "--config",
        "c.yaml",
        "--allow",
        "planted",
        "--run_dir",
        "run",
        *tiny_flags("sae", backbones),
    )
    assert Path("ran").exists() and "lr-AdamW" in Path("run/metrics.csv").read_text()


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_checkpoint_with_a_pickled_call_is_refused(trained, refused):
    shutil.copytree(trained("sae"), "run")
    Path("run/metrics.json").unlink()
    torch.save({"global_step": Payload()}, "run/checkpoints/last.ckpt")
    assert "more than weights" in refused("fit", "--resume", "run")
    assert not Path("ran").exists()


def test_a_backbone_with_remote_code_is_refused(backbones, refused):
    shutil.copytree(backbones / "bert", "custom")
    Path("custom/planted.py").write_text(PLANTED)
    edit("custom/config.json", model_type="custom", auto_map={"AutoConfig": "planted.Mine"})
    assert "without running its code" in refused("fit", "--model", "sae", "--data", "demo", "--model.ranker", "custom")
    assert not Path("ran").exists()


def test_a_model_that_cannot_be_trusted_to_fit_is_refused_with_the_reason(trained, refused, planted):
    settings = read_json(trained("sae") / "model/model.json")["settings"]
    other = write_encoder(Path("other"), ["other"], 32, 2, 2)
    for changes, reason in (
        ({"format": 3}, "format 3"),
        ({"architecture": "planted:Mine"}, "--allow planted"),
        ({"settings": settings | {"reader": other}}, "other' has changed"),
        ({"settings": settings | {"hops": 0}}, "do not fit"),
        ({"settings": settings | {"annotator": "planted"}}, "no spaCy model"),
    ):
        shutil.copytree(trained("sae") / "model", "model", dirs_exist_ok=True)
        edit("model/model.json", **changes)
        assert reason in refused("validate", "--model", "model", "--data", "demo")
    assert not Path("ran").exists()


def test_nothing_is_sent_anywhere(backbones, cli, monkeypatch):
    attempts = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
        monkeypatch.setattr(owner, name, lambda *args, **_: attempts.append(args))
    cli(
        "fit",
        "--model",
        "eft",
        "--data",
        "demo",
        "--run_dir",
        "run",
        "--trainer.max_steps=1",
        *tiny_flags("eft", backbones),
    )
    cli("ask", "--model", "run", "May I fish?")
    cli("validate", "--model", "runs/mistyped", status=2)
    assert not attempts
