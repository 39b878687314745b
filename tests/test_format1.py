"""Models and runs that the first release saved. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

import zoo
from tests.support import READERS, demo_file, read_json
from zoo.models.saved import read_checkpoint
from zoo.training.csv_log import read_log


@pytest.fixture(autouse=True)
def _fixtures_here():
    """They name their backbones relative to their folder."""
    shutil.copytree(Path(__file__).parent / "fixtures/format1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("exported", [False, True])
def test_a_model_gives_the_same_answer(name, exported, cli):
    expected, folder = read_json("expected.json"), f"./{name}"
    if exported:
        cli("export", "--model", folder, folder := "exported")
        assert read_json("exported/model.json")["format"] == 2
    reader = zoo.load(folder, "cpu")
    reader.pipeline.place(torch.device("cpu"), torch.float32)
    answer = reader.ask(expected["question"], expected["documents"])
    assert (answer.text, answer.score) == (expected[name]["text"], pytest.approx(expected[name]["score"], abs=0.02))
    assert reader.pipeline.calibration


@pytest.mark.parametrize("name", READERS)
def test_a_run_repeats_its_predictions_and_still_knows_its_training_records(name, cli, refused):
    run = Path("finished", name)
    flags = ["--model", run, "--trainer.precision=32-true", "--json"]
    scores = json.loads(cli("validate", *flags, "--data=demo", "--output=again.json").out)
    assert scores == pytest.approx(read_json(run / "metrics.json"))
    assert read_json("again.json") == read_json(run / "predictions.json")
    assert "trained on all" in refused("validate", *flags, "--data", demo_file(name, "train"))

    cli("fit", "--model", run, "--data", demo_file(name), "--run_dir=tuned", "--trainer.max_steps=1")
    assert "trained on all" in refused("validate", "--model=tuned", "--data", demo_file(name, "train"))


@pytest.mark.parametrize("name", READERS)
def test_an_unfinished_run_resumes(name, cli):
    stopped, finished = Path("stopped", name), Path("finished", name)
    assert "Resuming after step 6" in cli("fit", "--resume", stopped).err
    assert read_checkpoint(stopped / "checkpoints/last.ckpt")["global_step"] == 8
    assert [row["step"] for row in read_log(stopped / "metrics.csv")] == [
        row["step"] for row in read_log(finished / "metrics.csv")
    ]
    # The others' training has changed since, so their last two steps go a little elsewhere.
    ours, theirs = (load_file(run / "model/weights.safetensors") for run in (stopped, finished))
    ours = {
        key.removeprefix("network.").replace("reader.", "network.", name == "sdnet"): item for key, item in ours.items()
    }
    for key, weight in theirs.items():
        torch.testing.assert_close(ours[key], weight, atol=1e-4 if name == "sae" else 5e-3, rtol=0)


def test_finished_runs_appear_in_a_report(cli):
    table = cli("report", "finished").out
    for name, score in (("sae", "joint_f1"), ("eft", "micro"), ("sdnet", "f1")):
        assert f"## {name}" in table and f"| {read_json(f'finished/{name}/metrics.json')[score]:.1f} (" in table


def test_an_old_configuration_does_not_take_up_newer_settings(cli):
    config = yaml.safe_load(cli("fit", "--config=finished/sae/config.yaml", "--print_config").out)
    assert config["model"]["abstain"] is False and config["model"]["complete_support"] is True
    # Not even a setting that its preset has, and that the file lacks.
    path = Path("finished/sae/config.yaml")
    path.write_text(path.read_text().replace("  titles: true\n", ""))
    assert yaml.safe_load(cli("fit", "--config", path, "--print_config").out)["model"]["titles"] is False
