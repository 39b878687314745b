"""Each further data set's metric against a plain reference, from the gold file and the prediction file."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests import reference_metrics as reference
from tests.samples import SAMPLES
from tests.support import write_lines
from zoo import registry
from zoo.datasets.questions import miss_of
from zoo.datasets.reading import read_predictions, read_records
from zoo.tasks.example import Example
from zoo.tasks.types import Answer

phrases = st.lists(st.sampled_from(["yes", "No", "the", "cat", "Cat.", "dog", "é", "-"]), max_size=4).map(" ".join)
answers = phrases.filter(reference.words)


def assert_scores(name, gold, predictions, expected, aliases=()):
    dataset = registry.dataset(name)
    with tempfile.TemporaryDirectory() as folder:
        if aliases:
            dataset = dataset.with_companion(write_lines(Path(folder, "aliases"), aliases))
        records = list(read_records(dataset, [write_lines(Path(folder, "gold"), gold)], labelled=True))
        scores = dataset.score(records, read_predictions(dataset, write_lines(Path(folder, "ours"), predictions)))
    assert {key: scores.get(key) for key in expected} == pytest.approx(expected)


def some(item, **sizes):
    return st.lists(item, **{"min_size": 1, "max_size": 4} | sizes)


@given(some(st.tuples(some(answers | st.just("unknown"), min_size=0), phrases | st.just("unknown"))))
def test_squad2(cases):
    qas = [
        {"id": str(i), "question": "?", "answers": [{"text": t} for t in golds]} for i, (golds, _) in enumerate(cases)
    ]
    predictions = {str(i): text for i, (_, text) in enumerate(cases)}
    gold = [{"data": [{"paragraphs": [{"context": "cat", "qas": qas}]}]}]
    assert_scores("squad2", gold, [predictions], reference.squad2(qas, predictions))


@given(some(st.tuples(st.booleans(), st.booleans())))
def test_boolq(cases):
    rows = [SAMPLES["boolq"](i) | {"answer": gold} for i, (gold, _) in enumerate(cases)]
    labels = [label for _, label in cases]
    predictions = [{"idx": i, "label": str(label).lower()} for i, label in enumerate(labels)]
    assert_scores("boolq", rows, predictions, reference.boolq(rows, labels))


spans = phrases.filter(bool) | st.just("CANNOTANSWER")


@given(some(some(st.tuples(some(spans), spans | st.none()))))
def test_quac(cases):
    dialogues, predictions = [], {}
    for number, turns in enumerate(cases):
        keys = [f"d{number}_q#{turn}" for turn in range(len(turns))]
        pairs = list(zip(keys, turns, strict=True))
        dialogues.append(
            [{"id": k, "question": "?", "answers": [{"text": t} for t in golds]} for k, (golds, _) in pairs]
        )
        predictions |= {key: text for key, (_, text) in pairs if text is not None}
    gold = [
        {"paragraphs": [{"id": f"d{i}", "context": "a CANNOTANSWER", "qas": qas}]} for i, qas in enumerate(dialogues)
    ]
    ours = [{"qid": list(predictions), "best_span_str": list(predictions.values())}]
    assert_scores("quac", gold, ours, reference.quac(dialogues, predictions))


@given(
    some(
        st.tuples(
            some(phrases), st.sets(st.integers(0, 2)), st.booleans(), phrases, some(st.integers(0, 4), min_size=0)
        )
    )
)
def test_musique(cases):
    rows, predictions = [], []
    for number, (golds, supporting, answerable, text, cited) in enumerate(cases):
        row = SAMPLES["musique"](number) | {"answer": golds[0], "answer_aliases": golds[1:], "answerable": answerable}
        row["paragraphs"] = [item | {"is_supporting": item["idx"] in supporting} for item in row["paragraphs"]]
        rows.append(row)
        predictions.append({"id": row["id"], "predicted_answer": text, "predicted_support_idxs": cited})
    assert_scores("musique", rows, predictions, reference.musique(rows, predictions))


facts = some(st.tuples(st.sampled_from(["Bridge", "bridge", "Tarn Works", "River"]), st.integers(0, 1)), min_size=0)
triples = some(
    st.sampled_from(
        [
            ["bridge.", "Builder", "Tarn  Works"],
            ["Bridge", "builder", "Tarn Works"],
            ["a", "b", "c"],
            ["Tarn Works", "founder", "Edda Marlow"],
        ]
    ),
    min_size=0,
)


@given(
    some(st.tuples(answers, st.none() | phrases.filter(bool), st.none() | facts, st.none() | triples)), some(answers)
)
def test_2wikimultihopqa(cases, other_names):
    rows, predictions = [], {"answer": {}, "sp": {}, "evidence": {}}
    for number, (gold, *parts) in enumerate(cases):
        rows.append(SAMPLES["2wikimultihopqa"](number) | {"answer": gold, "answer_id": f"Q{number}"})
        for section, value in zip(predictions.values(), parts, strict=True):
            section |= {} if value is None else {rows[-1]["_id"]: value}
    expected = reference.two_wiki(rows, predictions, {"Q0": other_names})
    assert_scores("2wikimultihopqa", rows, [predictions], expected, [{"Q_id": "Q0", "aliases": other_names}])


replies = st.sampled_from(["Yes", "no", "Irrelevant"]) | some(
    st.sampled_from(["do", "you", "Fish", "?"]), max_size=6
).map(" ".join)


@given(some(st.tuples(replies, replies), max_size=8))
def test_sharc(cases):
    rows = [SAMPLES["sharc"](i) | {"answer": gold} for i, (gold, _) in enumerate(cases)]
    predictions = [{"utterance_id": f"u{i}", "answer": text} for i, (_, text) in enumerate(cases)]
    assert_scores("sharc", rows, predictions, reference.sharc(*zip(*cases, strict=True)))


def test_irrelevant_is_no_follow_up_question(cli):
    rows = [SAMPLES["sharc"](number) for number in (3, 7)]
    predictions = write_lines(
        Path("ours"), [{"utterance_id": row["utterance_id"], "answer": "Irrelevant"} for row in rows]
    )
    assert (
        json.loads(cli("score", "--data=sharc", write_lines(Path("gold"), rows), predictions, "--json").out)["micro"]
        == 0
    )


@pytest.mark.parametrize(
    ("name", "predictions", "references", "expected"),
    [
        ("hotpotqa", ["the red boat", "yes"], ["red", "no"], {"answer_f1": 100 / 3, "answer_em": 0}),
        ("2wikimultihopqa", ["red"], [["blue", "Red."]], {"answer_em": 100}),
        ("musique", ["red"], [["blue", "red boat"]], {"answer_f1": 200 / 3}),
        ("coqa", ["red"], [["red", "blue"]], {"f1": 50}),
        ("squad2", ["", "red"], [[], []], {"f1": 50, "no_answer_accuracy": 50}),
        ("quac", ["", "red"], [[], "red boat"], {"f1": 250 / 3, "heq_q": 50}),
        ("boolq", ["Yes", "maybe"], ["yes", "no"], {"accuracy": 50}),
        ("sharc", ["Yes", "Do you fish?"], ["No", "Do you fish?"], {"micro": 50, "bleu4": 100}),
        ("or_sharc", ["Yes", "Do you fish?"], ["Yes", "Do you fish?"], {"micro": 100, "f1_bleu1": 100}),
    ],
)
def test_metrics_take_plain_strings(name, predictions, references, expected):
    scores = zoo.score(name, predictions, references)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("references", "found", "text", "answered", "miss"),
    [
        (["Tarn Works"], True, "Tarn Works", True, None),
        (["Tarn Works"], True, "Tarn Works", False, "declined_though_right"),
        (["Tarn Works"], True, "1902", True, "misread"),
        (["Tarn Works"], False, "1902", False, "not_found"),
        ([], None, "1902", True, "answered_without_evidence"),
        ([], None, "1902", False, None),
    ],
)
def test_a_miss_is_placed(references, found, text, answered, miss):
    record = Example(id="1", question="Who?", answers=references, found=found)
    assert miss_of(record, Answer(id="1", text=text, answered=answered)) == miss
