"""Over generated rules and replies: the decision, the states and the question agree, and every dialogue ends."""

from random import Random

import pytest

from recipes.rules import bank, generate, wordings
from tests.support import build, shaken
from zoo.datasets.sharc import ShARC
from zoo.tasks.rules.clauses import is_well_formed, parsed
from zoo.tasks.rules.deciding import build_case
from zoo.tasks.rules.judging import OPEN, Verdict
from zoo.tasks.rules.lessons import lessons
from zoo.tasks.rules.records import RULE_DIALOGUE, RuleTurn
from zoo.tasks.types import Exchange, Passage

STATE_FOR = {"yes": "met", "no": "failed", "inquire": "open", None: "open"}


def checked_tree(node, matters=True):
    """Asserts that each state follows from its parts, and gives the conditions that are marked as asked."""
    states = [part.state for part in node.parts]
    if node.kind == "not":
        assert [node.state] == [{"met": "failed", "failed": "met", "open": "open"}[state] for state in states]
    elif node.kind != "condition":
        order = ["failed", "open", "met"]
        assert node.state == (min if node.kind == "all" else max)(states, key=order.index)
    matters = matters and node.state == "open"
    assert not node.asked or (matters and node.kind == "condition")
    return [node] * node.asked + [found for part in node.parts for found in checked_tree(part, matters)]


def never_sure(claims):
    return [OPEN] * len(claims)


@pytest.mark.parametrize("seed", range(4))
def test_the_decision_is_the_one_that_the_rule_was_built_to_give(seed):
    rng = Random(seed)
    for rule in (generate.draw_rule(rng, rng.choice(["train", "dev"])) for _ in range(150)):
        if not rule.wording.is_plain:
            continue
        passage, turn, known = Passage(document="a", text=rule.text), RuleTurn(id="1", question=rule.question), {}
        while condition := (case := build_case(passage, turn, never_sure)).to_ask():
            assert [node.text for node in checked_tree(case.logic())] == [condition.text]
            assert is_well_formed(condition.question)
            assert condition.question not in [item.question for item in turn.history]
            number = [entry.text for entry in rule.conditions].index(rule.text[slice(*condition.span)])
            assert len(generate.outcomes(rule, known)) == 2 and number not in known, rule.text

            state, entry = rng.choice(["met", "met", "failed", "open"]), rule.conditions[number]
            # Amounts need no model, so they are given in the person's own words.
            has_limit = not entry.statements["open"] and entry.statements[state]
            reply = rng.choice(entry.statements[state] if has_limit else wordings.PLAIN_REPLIES[state])
            known |= {} if state == "open" else {number: state == "met"}
            turn = turn.model_copy(
                update={"history": [*turn.history, Exchange(question=condition.question, answer=reply)]}
            )
        possible = generate.outcomes(rule, known)
        expected = "inquire" if len(possible) == 2 else "yes" if True in possible else "no"
        assert case.decision() == expected, (rule.text, turn)
        assert case.logic().state == STATE_FOR[expected] and not checked_tree(case.logic())


@pytest.mark.parametrize("seed", range(2))
def test_whatever_the_model_says_a_chat_agrees_with_itself_and_ends(seed, backbones):
    rng, pipeline = Random(seed), shaken(build("eft", backbones, follow_logic=True)).pipeline

    def judge(claims):
        return [Verdict(Random(str(claim)).choice(["met", "failed", "open", "open"]), 0.9) for claim in claims]

    pipeline.judge, preparation, endings = judge, pipeline.preparation({}), set()
    for rule in (generate.draw_rule(rng) for _ in range(25)):
        said = [text for entry in rule.conditions for own in entry.statements.values() for text in own]
        replies = [*said, "yes", "no", "no", "not sure", "40", "banana"]
        query, asked = RULE_DIALOGUE.next_query(f"{rng.choice(said)}. {rule.question}", None), []
        while True:
            record = RuleTurn.from_query(query, [Passage(document="a", text=rule.text)])
            (answer,) = pipeline.answer(preparation.batch([record]))
            assert answer.logic or not rule.wording.is_plain
            if answer.logic:
                assert answer.logic.state == STATE_FOR[answer.decision]
                assert len(checked_tree(answer.logic)) == (answer.decision == "inquire")
            assert bool(answer.unknown) == (answer.decision is None)
            if answer.decision != "inquire":
                break
            assert is_well_formed(answer.text) and answer.text not in asked and len(asked) < 12
            asked.append(answer.text)
            query = RULE_DIALOGUE.next_query(rng.choice(replies), (query, answer))
        endings.add(answer.decision)
    assert endings == {"yes", "no", None}


def test_questions_made_from_the_banks_conditions_are_its_own():
    entries = [bank.in_words(row) for own in bank.rows("conditions.txt").values() for row in own]
    entries += [bank.with_a_limit(row, Random(0)) for own in bank.rows("limits.txt").values() for row in own]
    assert [(entry.text, parsed(entry.text).question()) for entry in entries] == [entry[:2] for entry in entries]


def test_generated_turns_are_repeatable_readable_and_teach_all_three_verdicts():
    rows = list(generate.turns(90, "train", seed=0))
    assert rows == list(generate.turns(90, "train", seed=0)) != list(generate.turns(90, "train", seed=1))
    records = [record for row in rows for record in ShARC().read(row, 0)]
    assert [record.decision() for record in records] == ["yes", "no", "inquire"] * 30
    taught = {(bool(claim.question), state) for record in records for claim, state in lessons(record)}
    assert taught >= {(False, "met"), (False, "failed"), (False, "open"), (True, "met"), (True, "failed")}


def test_no_condition_in_words_is_in_both_splits():
    def drawn(split):
        rules = (generate.draw_rule(Random(seed), split) for seed in range(300))
        return {entry.text for rule in rules for entry in rule.conditions if entry.statements["open"]}

    assert drawn("dev") and not drawn("dev") & drawn("train")
