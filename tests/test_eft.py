import io
import json
import pickle
import shutil
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import zoo
from benchmarks.random_backbones import write_t5
from recipes.rules import generate, scenarios
from tests.support import (
    ROOT,
    SHARED,
    assert_same_answers,
    build,
    demo,
    needs_shared,
    read_json,
    rng,
    shaken,
    tiny_flags,
    write_lines,
)
from zoo.datasets.or_sharc import ORShARC
from zoo.datasets.reading import read_records
from zoo.layers.common import Ragged
from zoo.models.eft.beam_search import BeamSearch
from zoo.models.eft.features import fused_places, marked_edus
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import T5
from zoo.models.eft.wording import recased, repeats
from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import edu_states
from zoo.tasks.rules.judging import Claim
from zoo.tasks.rules.records import RuleTurn
from zoo.tasks.types import Exchange, Passage, Query
from zoo.text.windows import Sequences

RULE = "# Grants\n\nYou can apply if you rent your home, unless you own a boat. It is free."


def test_edus_are_headings_bullets_and_clauses():
    def edus(text):
        return [text[start:end] for start, end in edu_spans(text)]

    expected = ["# Grants", "You can apply", "if you rent your home,", "unless you own a boat.", "It is free."]
    assert edus(RULE) == edus(RULE.replace("\n", "\r\n")) == expected
    assert edus("You must, if asked:\n* sign if able\n2) pay") == ["You must, if asked:", "* sign if able", "2) pay"]
    assert edus(" \n") == []


def test_follow_ups_label_the_edus_they_match_and_yes_wins():
    said = [("Do you rent your home?", "yes"), ("Do you own a boat?", "Noe"), ("You rent your home?", "No")]
    states = edu_states(RULE, edu_spans(RULE), [Exchange(question=q, answer=a) for q, a in said])
    assert states == ["open", "open", "met", "failed", "open"]


@needs_shared
def test_edus_and_labels_agree_with_the_published_ones():
    rules, published = (
        read_json(SHARED / "data/or_sharc/id2snippet.json"),
        read_json(SHARED / "golden/or_sharc/published_edus.json"),
    )

    def ends(edus):
        return np.cumsum([len("".join(edu.split())) for edu in edus])

    ours = {(key, end) for key, text in rules.items() for end in ends([text[a:b] for a, b in edu_spans(text)])[:-1]}
    theirs = {(key, end) for key in rules for end in ends(published[key])[:-1]}
    assert 2 * len(ours & theirs) / (len(ours) + len(theirs)) >= 0.90

    records = {r.id: r for r in read_records(ORShARC(), [SHARED / "data/or_sharc/open_retrieval_sharc_dev.json"], True)}
    agreed = []
    for row in map(json.loads, (SHARED / "golden/or_sharc/dev_entailment_labels.jsonl").read_text().splitlines()):
        record = records[row["utterance_id"]]
        text = rules[record.gold_rule]
        letters = [i + 1 for i, letter in enumerate(text) if not letter.isspace()]
        cuts = [0, *(letters[min(end, len(letters)) - 1] for end in ends(published[record.gold_rule]))]
        states = edu_states(text, list(pairwise(cuts)), record.evidence + record.history)
        agreed += [
            {"met": "yes", "failed": "no", "open": "unknown"}[a] == b
            for a, b in zip(states, row["edu_labels"], strict=True)
        ]
    assert np.mean(agreed) >= 0.90


def test_training_draws_fresh_seen_rules_around_the_gold_one(backbones):
    model = build("eft", backbones, "paper")
    records, preparation = demo(model)
    seen = {record.gold_rule for record in records}
    assert seen < set(preparation.featuriser.collection)
    records = preparation.retrieval(records, training=True)
    features, draws = preparation.featuriser.prepare(records, training=True), []
    for step in range(5):
        inputs = preparation.featuriser.collate(records, features, rng(step))
        draws.append([[item.name for item in own] for own in inputs.candidates.value])
        for record, names, gold in zip(records, draws[-1], inputs.targets.gold, strict=True):
            assert len(set(names)) == 5 and set(names) <= seen and names[gold] == record.gold_rule
        assert set(inputs.targets.gold.tolist()) == set(range(5))
    assert draws[0] != draws[1]


def test_the_retriever_trains_on_seen_rules_only(backbones):
    records, preparation = demo(build("dpr", backbones))
    seen = {preparation.featuriser.collection[record.gold_rule].text for record in records}
    assert set(preparation.batch(records[:2], rng()).inputs.rules) == seen


def test_labels_never_affect_a_prediction(backbones):
    model = shaken(build("eft", backbones))
    records, preparation = demo(model, "dev")
    misleading = {"evidence": [Exchange(question="Are you a club?", answer="No")], "gold_rule": "0", "answer": "Yes"}
    expected = model.pipeline.answer(preparation.batch(records))
    for changes in (misleading, {"evidence": [], "gold_rule": None, "answer": None, "seen": None}):
        assert (
            model.pipeline.answer(preparation.batch([record.model_copy(update=changes) for record in records]))
            == expected
        )


def test_the_order_of_candidates_leaves_the_logits_the_same(backbones):
    t5 = shaken(build("eft", backbones)).network.t5
    candidates, logits = [rng(i).integers(3, 90, 5 + 7 * i) for i in range(3)], []
    for order in ([0, 1, 2], [2, 0, 1]):
        sequences = Sequences()
        for i in order:
            sequences.add(candidates[i][:0], candidates[i], candidates[i][:0], 512)
        memory = t5.memory(t5.encode(sequences, np.arange(sequences.total)), Ragged.of([sequences.total]))
        logits.append(t5.logits(memory, torch.tensor([0, 9, 4]), Ragged.of([3])))
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("beams", "length_penalty", "gated"), [(5, 1.0, False), (5, 0.0, True), (3, 2.0, True), (1, 0.0, False)]
)
def test_beam_search_equals_generate(beams, length_penalty, gated, tmp_path):
    t5 = T5(write_t5(tmp_path, [], 16, 2, 2, gated), None, 0.0, False).eval()
    with torch.no_grad():
        # A likely end token makes beams finish at many different lengths.
        t5.model.lm_head.weight = torch.nn.Parameter(torch.randn_like(t5.model.lm_head.weight) * 2)
        t5.model.lm_head.weight[t5.end] *= 3
        sources, sequences = [rng(i).integers(3, 90, 4 + i) for i in range(12)], Sequences()
        for ids in sources:
            sequences.add(ids[:0], ids, ids[:0], 512)
        memory, past = (
            t5.memory(t5.encode(sequences, np.arange(sequences.total)), Ragged.of(list(map(len, sources)))),
            [],
        )
        first = t5.step(memory, torch.zeros(12, 1, dtype=torch.long), past)[:, 0].log_softmax(1)
        found = BeamSearch(t5, beams, length_penalty, 10).run(memory, first, past, lambda *_: True)
    for ids, ours in zip(sources, found, strict=True):
        stock = t5.model.generate(
            torch.tensor(ids)[None], num_beams=beams, length_penalty=length_penalty, max_new_tokens=10
        )
        assert ours == [token for token in stock[0, 1:].tolist() if token != t5.end]


@pytest.mark.parametrize("adapted", [True, False])
def test_the_first_logits_are_the_same_without_keys_and_values(adapted, backbones):
    t5, sequences = shaken(build("eft", backbones)).network.t5.eval(), Sequences()
    for ids in (rng(i).integers(3, 90, 5 + 7 * i) for i in range(3)):
        sequences.add(ids[:0], ids, ids[:0], 512)
    found = []
    for learning in (True, False):
        with torch.set_grad_enabled(learning), nullcontext() if adapted else t5.adapters.switched_off():
            states = t5.encode(sequences, np.arange(sequences.total))
            found.append(t5.first_logits(states, Ragged.of([5, 12, 19])))
    assert found[0].requires_grad or not adapted
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_claims_from_several_turns_are_judged_in_one_batch(backbones):
    judge = shaken(build("eft", backbones)).pipeline.judge
    claims = [Claim(f"I own {count} dogs.", "you own a dog") for count in range(3)]
    with torch.no_grad():
        alone = [judge([claim]) for claim in claims]
        judge.remembered.clear()
        with mock.patch.object(judge, "chances", wraps=judge.chances) as model:
            judge.prefetch(lambda listener: [listener([claim]) for claim in claims])
            assert [judge([claim])[0].state for claim in claims] == [verdict.state for (verdict,) in alone]
    assert model.call_count == 1


def test_t5_gradients_equal_the_stock_ones(backbones):
    t5, ids, sequences = T5(str(backbones / "t5"), None, 0.0, False), np.arange(5, 30), Sequences()
    sequences.add(ids[:0], ids, ids[:0], 512)
    tokens = torch.tensor([0, 7, 8])
    ours = t5.logits(t5.memory(t5.encode(sequences, np.arange(25)), Ragged.of([25])), tokens, Ragged.of([3]))
    stock = t5.model(torch.tensor(ids)[None], decoder_input_ids=tokens[None]).logits[0]
    gradients = (torch.autograd.grad(logits.square().mean(), list(t5.parameters())) for logits in (ours, stock))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_the_entailment_decoder_reads_only_the_gold_rule(backbones):
    model = build("eft", backbones, "paper")
    records, preparation = demo(model)
    inputs = preparation.batch(records[:1], rng()).inputs
    states = torch.randn(inputs.sequences.total, model.network.t5.width, requires_grad=True)
    losses = model.losses_from(states, torch.zeros(len(inputs.targets.labels), 5000), inputs)
    (gradient,) = torch.autograd.grad(losses["loss"], states)
    assert (
        gradient.any(1).nonzero().flatten().tolist()
        == inputs.candidates.value[0][inputs.targets.gold[0]].markers.tolist()
    )
    torch.testing.assert_close(losses["loss"], losses["answer"] + 0.9 * losses["entailment"] + losses["rule"])


def test_every_condition_of_a_long_rule_gets_a_state(backbones):
    model = build("eft", backbones, source_length=32)
    rule = Passage(
        document="long", text="You must:\n" + "".join(f"* hold permit <extra_id_0> {i}\n" for i in range(60))
    )
    (answer,) = model.pipeline.answer(
        model.pipeline.preparation({}).batch([RuleTurn(id="1", question="May I?", rules=[rule])])
    )
    assert len(answer.conditions) == 61
    assert all(rule.text[item.start : item.end] == item.text for item in answer.conditions)


def test_follow_up_wording():
    assert (
        recased("do you live in the uk or wales?", ["You must live in the UK or Wales."])
        == "Do you live in the UK or Wales?"
    )
    history = [Exchange(question="Are you at level 8?", answer="No")]
    assert repeats("were you at level 8", history) and not repeats("are you at level 10?", history)


def test_answers_are_written_after_the_words_they_were_about():
    said = [("Do you rent your home?", "Yes"), ("Do you own a boat?", "no"), ("Is it free?", "I wonder")]
    edus = marked_edus(RULE, [Exchange(question=q, answer=a) for q, a in said])
    assert edus[2:] == ["if you rent your home (yes),", "unless you own a boat (no).", "It is free."]


def test_only_rules_within_the_margin_are_fused_and_training_keeps_the_gold_one():
    settings = EFTSettings(fusion_margin=1.0, fused=3, fused_in_training=3)

    def drawn(scores, source=None):
        return sorted(fused_places(np.array(scores), settings, source).tolist())

    assert drawn([5.0, 4.5, 3.0, 2.0]) == [0, 1]
    assert drawn([5.0, 4.9, 4.8, 4.7]) == [0, 1, 2]
    assert drawn([5.0, 3.0, 2.0], rng()) == [0]
    assert drawn([1.0, 5.0, 3.0], rng()) == [0, 1]


UNCLEAR = "The scheme helps tenants. It suits those renting a home."


def answer_to(model, rule, history=(), question="Do I qualify?", **fields):
    history = [Exchange(question=q, answer=a) for q, a in history]
    turn = RuleTurn(id="1", question=question, history=history, rules=[Passage(document="a", text=rule)], **fields)
    return model.pipeline.answer(model.pipeline.preparation({}).batch([turn]))[0]


@pytest.fixture
def eager(backbones, monkeypatch):
    """A model whose decoder always says yes."""
    model = build("eft", backbones, follow_logic=True)
    monkeypatch.setattr(model.network, "decisions", lambda first: torch.tensor([[0.7, 0.2, 0.1]]).log())
    return model


def test_the_logic_decides_where_it_is_clear(eager):
    rule = "You qualify if you rent your home and you own a boat."
    answers = [answer_to(eager, rule, [("Do you rent your home?", said)]) for said in ("Yes", "No")]
    assert [(item.text, item.logic.state) for item in answers] == [("Do you own a boat?", "open"), ("No", "failed")]


@pytest.mark.parametrize(("state", "decision"), [(0, "yes"), (2, "no")])
def test_elsewhere_the_decoder_decides_but_not_yes_beside_a_failed_condition(state, decision, eager):
    with torch.no_grad():
        eager.network.entailment.classify.bias[state] = 100
    answer = answer_to(eager, UNCLEAR, [("Are you a tenant?", "Yes")])
    assert (answer.decision, answer.logic) == (decision, None)


def test_the_decoder_may_not_say_yes_to_someone_who_does_not_know(eager):
    answer = answer_to(eager, UNCLEAR, [("Are you a tenant?", "No idea")])
    assert (answer.decision, answer.answered, answer.unknown) == (None, False, ["you are a tenant"])
    assert "whether you are a tenant" in answer.text


def test_a_question_that_the_rule_does_not_cover_is_declined(eager):
    asked = {"rule": "You can get a parking permit if you own a car.", "question": "Can I get a fishing permit?"}
    assert not answer_to(eager, **asked).answered
    in_chat = answer_to(eager, **asked, live=True)
    assert (in_chat.answered, in_chat.decision, in_chat.text) == (False, None, "")


@pytest.fixture
def knows_verdicts(tmp_path):
    """A backbone in whose vocabulary the judge's three answers begin differently."""
    return write_t5(tmp_path / "t5", ["Yes", "No", "It"], 16, 2, 2)


@pytest.mark.parametrize("judge_weight", [0, 1])
def test_the_judge_uses_the_adapters_only_if_they_were_taught_to_judge(judge_weight, backbones, knows_verdicts):
    model = build("eft", backbones, backbone=knows_verdicts, judge_weight=judge_weight)
    claims = [Claim("I own it.", "I rent my home")]
    with torch.no_grad():
        before, after = model.pipeline.judge.chances(claims), shaken(model).pipeline.judge.chances(claims)
    assert (before[0] == pytest.approx(after[0], abs=1e-6)) == (judge_weight == 0)


def test_the_judge_trains_on_what_a_scenario_is_known_to_imply(backbones, knows_verdicts):
    model = build("eft", backbones, backbone=knows_verdicts, judge_weight=0.5)
    records, preparation = demo(model)
    taught, bare = ([item for item in records if bool(item.scenario) == wanted][:4] for wanted in (True, False))
    losses = model.losses(preparation.batch(taught, rng()))
    gradients = torch.autograd.grad(
        losses["judge"], [layer.up for layer in model.network.t5.adapters.layers], allow_unused=True
    )
    assert any(item is not None and item.any() for item in gradients)
    assert model.losses(preparation.batch(bare, rng()))["judge"] == 0


def test_with_logic_a_batch_and_a_pickled_copy_answer_as_single_turns_do(backbones):
    model = shaken(build("eft", backbones, follow_logic=True))
    records, preparation = demo(model, "dev")
    alone = [answer for record in records for answer in model.pipeline.answer(preparation.batch([record]))]
    assert_same_answers(alone, pickle.loads(pickle.dumps(model)).pipeline.answer(preparation.batch(records)))
    assert any(answer.logic for answer in alone)


def test_one_plain_rule_is_answered_without_the_network_as_it_is_with_it(backbones):
    pipeline = shaken(build("eft", backbones, follow_logic=True)).pipeline
    rule = Passage(document="fishing", text="You can fish if you have a permit and you live in the town.")
    batch = pipeline.preparation({}).batch([RuleTurn.from_query(Query("1", "Can I fish?"), [rule])])
    with torch.inference_mode():
        expected = pipeline._decode_with_network(batch)
        with mock.patch.object(pipeline.network, "encode", side_effect=AssertionError):
            assert pipeline.decode(batch) == expected
    assert expected[0].text == "Do you have a permit?"


def test_the_recipe_trains_and_its_model_shows_the_tree_in_a_chat(backbones, cli, monkeypatch):
    Path("recipes/rules/generated").mkdir(parents=True)
    shutil.copy(ROOT / "recipes/rules.yaml", "recipes")
    for split in ("train", "dev"):
        write_lines(Path(f"recipes/rules/generated/{split}.jsonl"), generate.turns(6, split, seed=0))
    shutil.copy(ROOT / "recipes/scenarios.yaml", "recipes")
    monkeypatch.setattr("sys.argv", ["scenarios", "--data=demo", "--output=recipes/rules/generated/or_sharc"])
    scenarios.main()
    shutil.copy(ROOT / "recipes/eft-small.yaml", "recipe.yaml")
    flags = tiny_flags("eft", backbones, dense=None, follow_logic=True)
    cli("fit", "--config=recipe.yaml", *flags, "--trainer.max_steps=2", "--run_dir=run")
    assert "judge" in Path("run/metrics.csv").read_text()

    Path("rule.txt").write_text("You can fish if you rent a boat, unless you are under 16.")
    monkeypatch.setattr("sys.stdin", io.StringIO("Can I fish?\nWhat does that mean?\nnot sure\n40\n"))
    output = cli("chat", "--model=run", "--docs=rule.txt").out
    assert output.count("[open] you rent a boat <- asked") == 2 and "\n      [failed] you are under 16\n" in output
    assert "\nCannot tell yet. Still unknown: whether you rent a boat.\n" in output


def test_a_generated_scenario_says_what_left_the_history():
    history = [{"follow_up_question": f"Is it {i}?", "follow_up_answer": ("Yes", "No")[i % 2]} for i in range(4)]
    statements = {scenarios.key_of(f"is it  {i}?"): {"yes": f"It is {i}", "no": f"Not {i}"} for i in range(3)}
    turn = {"utterance_id": "t", "gold_snippet_id": "0", "scenario": "Hi.", "history": history, "answer": "No"}
    first, *versions = scenarios.varied([turn], statements, copies=20, seed=0)
    assert first == turn and any(version["evidence"] for version in versions)
    for version in versions:
        assert sorted(version["history"] + version["evidence"], key=history.index) == history
        assert all(scenarios.statement(item, statements) in version["scenario"] for item in version["evidence"])
        assert version["answer"] == "No" and "Hi." in version["scenario"] and "Not 0" not in version["scenario"]


@pytest.mark.parametrize("exported", [False, True])
def test_a_model_saved_with_check_yes_still_opens(exported, cli):
    shutil.copytree(ROOT / "tests/fixtures/format1", ".", dirs_exist_ok=True)
    folder = Path("finished/eft/model")
    if exported:
        cli("export", "--model", folder, folder := Path("exported"))
    manifest = read_json(folder / "model.json")
    manifest["settings"]["check_yes"] = True
    (folder / "model.json").write_text(json.dumps(manifest))
    assert zoo.load(folder, "cpu").ask("May I fish?", ["You may fish if you have a permit."]).logic is None
    answer = zoo.load(folder, "cpu", follow_logic=True).ask("May I fish?", ["You may fish if you have a permit."])
    assert answer.text == "Do you have a permit?"
