import json
import os
import subprocess
from pathlib import Path

import pytest
import torch

from scripts.ship import shortened
from tests.support import COMMAND, READERS, ROOT, SHARED, build, demo, needs_shared, read_json, shaken
from zoo import registry
from zoo.models.loading import load_module
from zoo.models.saved import COLLECTION, SavedModel, locate

HUB_OFFLINE = os.environ.get("HF_HUB_OFFLINE", "0")


def with_hub(*args):
    """Shipped models need their real backbones."""
    environment = os.environ | {"HF_HUB_OFFLINE": HUB_OFFLINE, "OMP_NUM_THREADS": "2", "ZOO_DATA": str(SHARED / "data")}
    result = subprocess.run([*COMMAND, *map(str, args)], env=environment, capture_output=True, text=True)
    if result.returncode == 2 and "fetched from the hub" in result.stderr.splitlines()[-1]:
        pytest.skip("the backbones could not be downloaded from the hub")
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("name", READERS)
def test_a_shipped_model_is_small_and_listed(name, cli):
    folder = locate(f"{name}-SMALL")
    assert sum(path.stat().st_size for path in folder.rglob("*")) <= 20_000_000
    assert not any(folder.rglob(COLLECTION))
    manifest = read_json(folder / "model.json")
    command = manifest["card"]["starter"]["command"]
    assert command in cli("list").out and command in (folder / "README.md").read_text()


# One worker converts sae-small to int8 for both of these.
@pytest.mark.xdist_group("shipped")
@pytest.mark.parametrize(
    ("name", "documents", "question", "expected", "source"),
    [
        ("sae", "notes", "Who founded the firm that built the bridge?", "Edda Marlow", "built by Tarn Works"),
        ("eft", "rules", "Can I get a parking permit?", "town centre?", "Parking permit"),
        ("sdnet", "story.txt", "Who kept the lighthouse?", "Mara", "Gull Island"),
    ],
)
def test_a_shipped_model_answers(name, documents, question, expected, source):
    # A conversion at full size takes a minute, so only the default model has one.
    model = [f"--model={name}-small", *["--backend=torch"] * (name == "sdnet")]
    result = with_hub("ask", *model, "--docs", ROOT / "examples" / documents, "--json", question)
    answer = json.loads(result.stdout)
    assert answer["answered"] and expected in answer["text"]
    assert any(source in item["text"] for item in answer["evidence"])


@pytest.mark.slow
@pytest.mark.xdist_group("shipped")
@needs_shared
def test_official_records_that_a_shipped_model_trained_on_are_left_out():
    result = with_hub("validate", "--model=sae-small", "--data", _mixed_file(), "--json")
    assert "Left out 3 of 5 records" in result.stderr


def _mixed_file():
    train, dev = (read_json(next((SHARED / "data/hotpotqa").glob(f"*_{split}_*"))) for split in ("train", "dev"))
    Path("mixed.json").write_text(json.dumps([row | {"_id": f"new{i}"} for i, row in enumerate(train[-3:] + dev[:2])]))
    return "mixed.json"


def test_short_adapters_change_nothing_in_bf16(backbones):
    model = shaken(build("sae", backbones))
    shortened(SavedModel.of(model.pipeline)).write(Path("short"))
    answers = []
    for item in (model, load_module("short")):
        item.pipeline.place(torch.device("cpu"), torch.bfloat16)
        records, preparation = demo(item, "dev")
        answers.append(item.pipeline.answer(preparation.batch(records)))
    assert answers[0] == answers[1]


def test_a_fine_tuned_model_is_no_longer_the_starter(trained, cli, monkeypatch, tmp_path):
    model = load_module(trained("sdnet"))
    model.pipeline.provenance.card["starter"] = {"name": "tiny"}
    monkeypatch.setattr(registry, "PRETRAINED", tmp_path / "pretrained")
    model.save(registry.PRETRAINED / "tiny")
    cli("fit", "--model=tiny", "--data=demo", "--run_dir=run", "--trainer.max_steps=1")
    assert "starter" not in read_json("run/model/model.json")["card"]
    assert "init_from: tiny\n" in Path("run/config.yaml").read_text()
