"""Several sources in one run, any data set for any model that can express it, and questions about a folder."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import zoo
from tests.samples import SAMPLES, write_sample
from tests.support import (
    DEMO,
    READERS,
    ROOT,
    SHARED,
    build,
    frozen_bert,
    learns_by_heart,
    needs_shared,
    read_json,
    tiny_flags,
    write_lines,
)
from tests.test_resume import assert_same_end, copied_at_each_checkpoint
from zoo import registry


@pytest.fixture(autouse=True)
def _data_sets(monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_DATA", str(tmp_path / "store"))
    for name in SAMPLES:
        write_sample(name, tmp_path / "store" / name)


@pytest.mark.parametrize("name", ["sae", "sdnet"])
@pytest.mark.parametrize("data", [name for name in SAMPLES if name != "sharc"])
def test_each_data_set_trains_and_is_scored_by_its_own_metric(name, data, backbones, cli):
    cli(
        "fit",
        f"--model={name}",
        f"--data={data}",
        "--run_dir=run",
        "--trainer.max_steps=2",
        *tiny_flags(name, backbones),
    )
    scores, dataset = read_json("run/metrics.json"), registry.dataset(data)
    assert dataset.headline in scores and set(scores) <= set(dataset.score_names)
    (gold,) = Path("store", data).glob("*[dv][ea][vl]*")
    official = json.loads(cli("score", "--data", data, gold, "run/predictions.json", "--json").out)
    assert official[dataset.headline] == pytest.approx(scores[dataset.headline])
    # The same file, given by its path, is recognised.
    by_path = cli("validate", "--model=run", "--data", gold, "--json", "--trainer.precision=32")
    assert json.loads(by_path.out) == scores


@pytest.mark.parametrize(("name", "data"), [("sae", "coqa"), ("sdnet", "hotpotqa")])
def test_the_two_readers_learn_from_each_others_benchmark(name, data, backbones, cli):
    flags = ["--trainer.max_steps=2", *tiny_flags(name, backbones)]
    assert registry.dataset(data).headline in cli("fit", f"--model={name}", "--data", DEMO / data, *flags).out


@pytest.mark.parametrize("name", ["sae", "sdnet"])
def test_an_unanswerable_question_teaches_a_model_to_decline(name, backbones, cli):
    text = "The bridge was built by Tarn Works. It is red."
    rows = [
        {"question": "Who built the bridge?", "documents": [text], "answer": "Tarn Works"},
        {"question": "When was the school founded?", "documents": [text], "answers": []},
    ]
    data = write_lines(Path("two.jsonl"), rows)
    reader = learns_by_heart(backbones) if name == "sae" else frozen_bert(backbones)
    flags = tiny_flags(name, backbones, lr=0.008, head_lr=0.008, dropout=0, schedule="constant", **reader)
    flags += ["--trainer.max_epochs=90", "--trainer.check_val_every_n_epoch=90", "--trainer.enable_checkpointing=false"]
    cli("fit", f"--model={name}", "--data", data, "--data.dev", data, "--run_dir=run", *flags)
    known, unknown = (zoo.load("run").ask(row["question"], text) for row in rows)
    assert (known.text, known.answered, unknown.answered) == ("Tarn Works", True, False)


@pytest.mark.parametrize("name", ["sae", "sdnet"])
def test_a_whole_paper_is_searched_and_training_is_given_its_answer(name, backbones):
    filler = [f"Section {number} says that the river is long and the town is old. " * 6 for number in range(120)]
    context = "\n\n".join([*filler[:90], "Edda Marlow kept seven goats.", *filler[90:]])
    answer = {"text": "seven goats", "answer_start": context.index("seven")}
    qas = [{"id": key, "question": "What is in the town by the river?", "answers": [answer]} for key in "ab"]
    path = write_lines(Path("paper.json"), [{"paragraphs": [{"context": context, "qas": qas}]}])
    data = zoo.DataModule(path, dev=path)
    data.open(build(name, backbones))
    assert len(context) > 30_000 and not data.training[0].table.numbers("unusable").any()
    # Only training may look at the label.
    assert "goats" not in str(data.evaluation[0].records()[0].model_dump(include={"passages", "paragraphs"}))


def test_weights_and_caps_set_what_each_epoch_draws(backbones):
    data = zoo.DataModule(["demo", "boolq", "squad2"], weights={"boolq": 2.5}, caps={"demo": 10})
    data.open(build("sae", backbones))
    owner = {record.question: split.name for split in data.training for record in split.records()}
    sizes, loader, epochs = Counter(owner.values()), data.train_dataloader(), []
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        epochs.append(Counter(record.question for batch in loader for record in batch.records))
        drawn = Counter(owner[question] for question in epochs[-1].elements())
        assert drawn == {"demo": 10, "boolq": 2.5 * sizes["boolq"], "squad2": sizes["squad2"]}
        assert {count for question, count in epochs[-1].items() if owner[question] == "boolq"} == {2, 3}
    assert epochs[0].keys() != epochs[1].keys()


def test_a_mixture_scores_each_source_resumes_exactly_and_credits_them_all(backbones, cli):
    shutil.copy(ROOT / "examples/mine.jsonl", ".")
    sources = ["--data=demo", "--data=boolq", "--data=mine.jsonl"]
    flags = ["--data.weights.boolq=0.5", "--data.weights.mine=2", "--data.caps.demo=12", "--checkpoint_minutes=0"]
    with copied_at_each_checkpoint("run") as copies:
        log = cli("fit", "--model=sae", *sources, *flags, "--run_dir=run", *tiny_flags("sae", backbones)).err
    assert "An epoch draws 12 from demo, 4 from boolq, " in log
    scores = read_json("run/metrics.json")
    assert scores["mean"] == pytest.approx(
        (scores["demo/joint_f1"] + scores["boolq/accuracy"] + scores["mine/joint_f1"]) / 3
    )
    alone = json.loads(cli("validate", "--model=run", "--data=boolq", "--json", "--trainer.precision=32").out)
    assert alone["accuracy"] == scores["boolq/accuracy"]
    for copy in copies[1::3]:
        cli("fit", "--resume", copy)
        assert_same_end(copy, "run")
    cli("export", "--model=run", "shared")
    card = Path("shared/README.md").read_text()
    assert all(text in card for text in ("Clark et al. 2019), CC BY-SA 3.0", "model-written", "`mine.jsonl`"))
    assert cli("report", "run").out.count("## sae, validation scores on") == 3


QUESTIONS = [
    {"question": "Who built the bridge?", "answers": ["Tarn Works"], "evidence": ["It was built by Tarn Works"]},
    {"question": "When was the firm founded?", "answers": ["1871"], "evidence": ["It was founded in 1871"]},
    {"question": "Who is the mayor of the moon?", "answers": [], "evidence": []},
]


@pytest.mark.parametrize("name", READERS)
def test_bare_questions_are_answered_from_a_folder_and_fine_tuned_on(name, trained, cli):
    rows = [row | {"question": f"{row['question']} ({copy})"} for copy in range(10) for row in QUESTIONS]
    flags = ["--docs", ROOT / "examples/notes", "--data", write_lines(Path("questions.jsonl"), rows)]
    result = cli("validate", "--model", trained(name), *flags, "--json")
    scores = json.loads(result.out)
    missed = sum(
        scores[kind] for kind in ("not_found", "misread", "declined_though_right", "answered_without_evidence")
    )
    assert result.err.count(" Gave ") == round(missed * len(rows) / 100) > 0

    lines = cli("predict", "--model", trained(name), *flags, "--format=jsonl").out.splitlines()
    asked = zoo.load(trained(name)).ask(rows[0]["question"], ROOT / "examples/notes")
    assert len(lines) == len(rows) and json.loads(lines[0])["text"] == asked.text

    log = cli("fit", "--model", trained(name), *flags, "--run_dir=run", "--trainer.max_steps=2").err
    assert "6 validation records held out" in log and "overall" in read_json("run/metrics.json")


def test_fine_tuning_on_a_few_questions_calibrates_again(cli):
    shutil.copytree(Path(__file__).parent / "fixtures/format1", ".", dirs_exist_ok=True)
    rows = [row | {"question": f"{row['question']} ({copy})"} for copy in range(10) for row in QUESTIONS]
    flags = ["--docs", ROOT / "examples/notes", "--data", write_lines(Path("questions.jsonl"), rows)]
    assert "calibration was adjusted" in cli("fit", "--model=./sdnet", *flags, "--run_dir=run").err
    before, after = (read_json(f"{folder}/model.json")["calibration"] for folder in ("sdnet", "run/model"))
    assert after["bias"] != before["bias"] and list(after["weights"].values()) == before["weights"]


@needs_shared
@pytest.mark.parametrize("case", ["context-qas", "hub-dialogue", "hub-squad", "no-id"])
@pytest.mark.parametrize("name", ["sae", "sdnet"])
def test_real_layouts_are_read(case, name, trained, cli):
    (path,) = (SHARED / "cases/files" / f"data-{case}").glob("dev.*")
    assert "f1" in json.loads(cli("validate", "--model", trained(name), "--data", path, "--json").out)


def test_questions_about_a_folder_are_known_as_trained_on_whatever_was_read_for_them(backbones, cli, refused):
    questions = write_lines(Path("questions.jsonl"), QUESTIONS)
    data = ["--docs", ROOT / "examples/notes", "--data", questions]
    flags = tiny_flags("sdnet", backbones, excerpt_characters=100)
    cli("fit", "--model=sdnet", *data, "--data.dev", questions, "--run_dir=run", "--trainer.max_steps=1", *flags)
    assert "was trained on all" in refused("validate", "--model=run", *data)


def test_a_description_brings_its_own_documents_and_validation_can_be_capped(backbones, cli):
    shutil.copytree(ROOT / "examples", "own")
    Path("own/notes.yaml").write_text("docs: notes\ntrain: questions.jsonl\ndev: questions.jsonl\n")
    limits = ["--data.dev_cap=3", "--trainer.max_steps=1", *tiny_flags("sae", backbones)]
    result = cli("fit", "--model=sae", "--data=demo", "--data=own/notes.yaml", "--run_dir=run", *limits)
    assert ", 4 validation records" in result.err
    assert {"notes/overall", "demo/joint_f1"} <= read_json("run/metrics.json").keys()
