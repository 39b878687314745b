import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import READERS, SHARED, demo_file, needs_shared, read_json, write_lines
from zoo import registry
from zoo.datasets.coqa import turn_scores
from zoo.datasets.hotpotqa import answer_overlap
from zoo.datasets.reading import read_records
from zoo.tasks.rules.records import RuleAnswer, RuleTurn
from zoo.text.normalising import answer_words

GOLDEN = SHARED / "golden"
SHARC_NAMES = {
    "micro": "micro_accuracy",
    "macro": "macro_accuracy",
    "yes_accuracy": "classwise_accuracy_yes",
    "no_accuracy": "classwise_accuracy_no",
    "inquire_accuracy": "classwise_accuracy_more",
    "f1_bleu1": "fscore_bleu_1",
    "f1_bleu4": "fscore_bleu_4",
}
phrases = st.lists(st.sampled_from(["yes", "No", "the", "cat", "Cat.", "dog", "é", "-"]), max_size=5).map(" ".join)


def scored(cli, benchmark, gold=None, predictions=None):
    files = gold or GOLDEN / benchmark / "gold.json", predictions or GOLDEN / benchmark / "predictions.json"
    return json.loads(cli("score", "--data", benchmark, *files, "--json").out)


@needs_shared
def test_hotpotqa_equals_the_official_script(cli):
    ours, official = scored(cli, "hotpotqa"), read_json(GOLDEN / "hotpotqa/scores.json")
    for part, prefix in (("answer", ""), ("support", "sp_"), ("joint", "joint_")):
        for name, theirs in (("em", "em"), ("f1", "f1"), ("precision", "prec"), ("recall", "recall")):
            assert ours[f"{part}_{name}"] == pytest.approx(100 * official[prefix + theirs])
    for case in read_json(GOLDEN / "hotpotqa/edge_cases.json"):
        row = {"_id": "1", "question": "?", "context": [["t", []]], "answer": case["gold"], "supporting_facts": []}
        files = write_lines(Path("gold"), [row]), write_lines(Path("ours"), [{"answer": {"1": case["prediction"]}}])
        ours = scored(cli, "hotpotqa", *files)
        got = [ours[f"answer_{name}"] / 100 for name in ("em", "f1", "precision", "recall")]
        assert got == pytest.approx([case[name] for name in ("em", "f1", "prec", "recall")])


@needs_shared
def test_coqa_equals_the_official_script(cli):
    ours = scored(cli, "coqa")
    for domain, official in read_json(GOLDEN / "coqa/scores.json").items():
        for name in ("f1", "em"):
            assert round(ours.get(name if domain == "overall" else f"{domain}_{name}", 0), 1) == official[name]
    for case in read_json(GOLDEN / "coqa/edge_cases.json"):
        assert turn_scores(case["prediction"], case["references"]) == pytest.approx(
            {"f1": case["f1"], "em": case["em"]}
        )


@needs_shared
def test_or_sharc_equals_the_official_script(cli):
    ours = scored(cli, "or_sharc")
    for subset, official in read_json(GOLDEN / "or_sharc/scores.json")["scores"].items():
        for name, theirs in SHARC_NAMES.items():
            assert round(ours[name if subset == "all" else f"{subset}_{name}"], 2) == official[theirs]
    for case in read_json(GOLDEN / "or_sharc/edge_cases.json")["cases"]:
        ours = scored(
            cli, "or_sharc", write_lines(Path("gold"), case["gold"]), write_lines(Path("ours"), case["predictions"])
        )
        if "raises" in case["official"]:
            assert ours["f1_bleu1"] == ours["f1_bleu4"] == 0
        for name, theirs in SHARC_NAMES.items():
            if case["official"].get(theirs) is not None:
                assert round(ours[name], 2) == case["official"][theirs], (case["name"], name)


@given(phrases, phrases)
def test_f1_equals_a_plain_count(predicted, gold):
    ours, theirs = answer_words(predicted), answer_words(gold)
    shared = sum(min(ours.count(word), theirs.count(word)) for word in set(ours))
    plain = 2 * shared / (len(ours) + len(theirs)) if shared else 0
    assert turn_scores(predicted, [gold])["f1"] == pytest.approx(plain if ours or theirs else 1)
    decisive = ours != theirs and any(side in (["yes"], ["no"]) for side in (ours, theirs))
    assert answer_overlap(predicted, gold).f1 == pytest.approx(0 if decisive else plain)


@given(st.lists(st.tuples(phrases, phrases), min_size=1, max_size=6))
def test_rule_scores_are_bounded_and_ignore_order(pairs):
    records = [RuleTurn(id=str(i), question="?", answer=gold) for i, (gold, _) in enumerate(pairs)]
    answers = [RuleAnswer(id=str(i), text=text) for i, (_, text) in enumerate(pairs)]
    dataset = registry.dataset("or_sharc")
    scores = dataset.score(records, answers)
    assert all(0 <= value <= 100 for value in scores.values())
    assert dataset.score(records[::-1], answers) == pytest.approx(scores)


@pytest.mark.parametrize("name", READERS)
def test_score_counts_missing_and_unknown_predictions(name, cli, tmp_path):
    benchmark = registry.MODELS[name].benchmark
    total = sum(
        len(record.answer_ids()) for record in read_records(registry.dataset(benchmark), [demo_file(name)], True)
    )
    stray = (
        {"answer": {"x": "yes"}} if name == "sae" else {"id": "x", "utterance_id": "x", "turn_id": 1, "answer": "yes"}
    )
    (tmp_path / "stray.json").write_text(json.dumps(stray))
    assert (
        f"{total} predictions missing, 1 unknown"
        in cli("score", "--data", benchmark, demo_file(name), "stray.json").err
    )
