import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import COMMAND, DEMO, READERS, demo_file, read_json, tiny_flags, write_lines
from zoo import registry
from zoo.recipes.presets import Recipes
from zoo.rows import read_rows
from zoo.training.csv_log import read_log

LABELS = {"answer", "answers", "supporting_facts", "evidence", "gold_snippet_id", "snippet_seen"}


def printed(cli, *args):
    return yaml.safe_load(cli("fit", *args, "--print_config").out)


def test_help_list_and_import_load_nothing_heavy():
    script = (
        "import sys, zoo; from zoo.cli.main import run; run(['list']); assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    assert "no_graph" in subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "predict" in subprocess.check_output([*COMMAND, "--help"], text=True)


@pytest.mark.parametrize("name", registry.MODELS)
def test_a_run_folder_and_every_verb_agree(name, trained, cli):
    run = trained(name)
    files = ("config.yaml", "checkpoints/last.ckpt", "checkpoints/best.ckpt", "model/model.json", "predictions.json")
    assert all((run / file).is_file() for file in files)
    scores = read_json(run / "metrics.json")
    assert {f"val/{key}" for key in scores} <= read_log(run / "metrics.csv")[-1].keys()
    flags = ["--model", run, "--trainer.precision=32-true"]
    assert json.loads(cli("validate", *flags, "--data", "demo", "--json").out) == scores
    assert json.loads(cli("test", *flags, "--data", demo_file(name), "--json").out) == scores
    assert not cli("predict", *flags, "--data", "demo", "--output", "out/answers.json").out
    assert read_json("out/answers.json") == read_json(run / "predictions.json")
    rescored = json.loads(
        cli("score", "--data", registry.MODELS[name].benchmark, demo_file(name), "out/answers.json", "--json").out
    )
    official = rescored.keys() & scores.keys()
    assert len(official) >= 4 and all(rescored[key] == scores[key] for key in official)


@pytest.mark.parametrize("name", READERS)
def test_a_moved_model_predicts_without_labels_data_or_cache(name, trained, cli, monkeypatch):
    shutil.copytree(trained(name) / "model", "moved")
    monkeypatch.setenv("ZOO_CACHE", "empty")
    rows = [{key: value for key, value in row.items() if key not in LABELS} for row in read_rows(demo_file(name))]
    answers = json.loads(
        cli("predict", "--model", "moved", "--data", write_lines(Path("q"), rows), "--trainer.precision=32").out
    )
    expected = read_json(trained(name) / "predictions.json")
    # Without answers in the file, SDNet's later turns have another history.
    assert answers[::6] == expected[::6] if name == "sdnet" else answers == expected


def test_eft_can_be_pointed_at_new_rules(trained, cli):
    Path("rules").mkdir()
    Path("rules/kites.md").write_text("You may fly a kite if it is windy.")
    row = write_lines(Path("q"), [{"utterance_id": "1", "question": "May I fly a kite?"}])
    answer = json.loads(
        cli("predict", "--model", trained("eft"), "--data", row, "--data.rules", "rules", "--format", "jsonl").out
    )
    assert (
        answer["rule"] == "kites" and answer["decision"] in ("yes", "no", "inquire") and 0 <= answer["probability"] <= 1
    )


@pytest.mark.parametrize("name", registry.MODELS)
def test_every_preset_and_ablation_parses(name, cli):
    for preset in Recipes.of(name).preset_names():
        assert printed(cli, "--model", name, "--preset", preset)["preset"] == preset
    for ablation, changes in Recipes.of(name).ablations().items():
        assert changes["model"].items() <= printed(cli, "--model", name, "--ablation", ablation)["model"].items()


def test_flags_beat_files_and_interpolation_sees_them(cli):
    Path("c.yaml").write_bytes(b"\xef\xbb\xbfmodel:\r\n  lr: 1e-3\r\n  hops: 1\r\n  head_lr: ${model.lr}\r\n")
    config = printed(
        cli, "--model", "SAE", "--data", "Demo", "--config", "c.yaml", "--model.lr", "0.5", "--trainer.max_epochs=9"
    )
    assert (config["preset"], config["data"]["source"], config["trainer"]["max_epochs"]) == ("small", "demo", 9)
    assert {"lr": 0.5, "head_lr": 0.5, "hops": 1}.items() <= config["model"].items()


def test_a_stage_is_configured_only_when_needed(cli):
    config = printed(
        cli, "--model", "eft", "--preset", "small", "--trainer.max_steps", "3", "--stages.dense.model.negatives", "5"
    )
    assert (config["stages"]["dense"]["trainer"]["max_steps"], config["stages"]["dense"]["model"]["negatives"]) == (
        3,
        5,
    )
    assert not printed(cli, "--model", "eft", "--model.dense", "null")["stages"]


@pytest.mark.parametrize("name", ["sae", "eft"])
def test_a_saved_config_repeats_its_run_exactly(name, trained, cli):
    result = cli("fit", "--config", trained(name) / "config.yaml")
    (again,) = Path("runs").iterdir()
    assert result.err.startswith("Preset small") and "Question: " in result.out
    for file in ("config.yaml", "model/weights.safetensors"):
        assert (again / file).read_bytes() == (trained(name) / file).read_bytes()


def test_a_path_with_interpolation_marks_stays_a_path(cli):
    shutil.copy(demo_file("sae"), "${oc.env:HOME}.json")
    Path("c.yaml").write_text(cli("fit", "--model", "sae", "--data", "${oc.env:HOME}.json", "--print_config").out)
    assert cli("fit", "--config", "c.yaml", "--print_config").out == Path("c.yaml").read_text()


def test_early_stopping_and_the_time_limit_still_export(backbones, cli):
    base = [
        "fit",
        "--model",
        "sae",
        "--data",
        "demo",
        *tiny_flags("sae", backbones, lr=1e-12, head_lr=1e-12),
        "--trainer.max_epochs=9",
    ]
    for run, flag, validations in (("a", "--patience=1", 2), ("b", "--trainer.max_time=00:00:00:00", 1)):
        cli(*base, flag, "--run_dir", run)
        assert sum("val/joint_f1" in row for row in read_log(Path(run, "metrics.csv"))) <= validations
        assert Path(run, "model/model.json").exists()


def test_records_that_were_trained_on_are_left_out_of_scores(trained, cli, refused):
    train, dev = (list(read_rows(DEMO / "hotpotqa" / name)) for name in ("train.json", "dev.json"))
    base = ["validate", "--model", trained("sae"), "--json", "--trainer.precision=32", "--data"]
    result = cli(*base, write_lines(Path("mixed"), [*train[:5], *dev]))
    assert "Left out 5 of 17" in result.err
    assert json.loads(result.out) == read_json(trained("sae") / "metrics.json")
    assert "keep_trained" in refused(*base, DEMO / "hotpotqa/train.json")
    assert "Left out" not in cli(*base, "mixed", "--data.keep_trained=true").err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit", "give --model"),
        ("fit --model nope", "no trained model"),
        ("fit --model sae --preset huge", "choose from: large, paper, small"),
        ("fit --model sae --ablation nope", "no_graph"),
        ("fit --model sae --model.nope 1", "model.nope"),
        ("fit --model sae --model.lr fast", "lr"),
        ("fit --model sae --model.top_k 0", "top_k"),
        ("fit --model sae --data.batch_size 0", "batch_size"),
        ("fit --model sae --config absent.yaml", "absent.yaml"),
        ("fit --model sae --stages.dense.seed 1", "no such stage"),
        ("fit --resume nowhere", "not a run folder"),
        ("fit --model sae --run_dir {run}", "not empty"),
        ("fit --model {run} --data demo --model.hops 1", "conflicts"),
        ("validate --model sae", "untrained"),
        ("validate --model {run} --data {rules}", "--model eft"),
        ("validate --model {run} --data absent.json", "no such file"),
        ("validate --model {run} --data demo --model.lr 1", "conflicts"),
        ("validate --model {run} {run} --data demo", "cannot be averaged"),
        ("validate --model {run} --data demo --trainer.precision 64", "not supported"),
        ("test --model {run} --data hotpotqa", "no labelled test split"),
        ("predict --model {run} --data demo --output {run}/metrics.json", "also an input"),
        ("ask --model {run} Why?", "no documents"),
        ("ask --model {run} --docs absent Why?", "no such file"),
        ("score --data squad a b", "unknown data set"),
        ("list --model.lr 1", "unrecognised"),
    ],
)
def test_a_mistake_is_one_line(command, cause, trained, refused):
    assert cause in refused(*command.format(run=trained("sae"), rules=demo_file("eft")).split())


def test_output_goes_through_a_link_and_fast_dev_run_works(backbones, cli):
    cli(
        "fit",
        "--model",
        "sae",
        "--data",
        "demo",
        "--run_dir",
        "run",
        "--trainer.fast_dev_run=true",
        *tiny_flags("sae", backbones),
    )
    Path("link.json").symlink_to("real.json")
    cli("predict", "--model", "run", "--data", "demo", "--output", "link.json")
    assert Path("link.json").is_symlink() and len(read_json("real.json")["answer"]) == 12
