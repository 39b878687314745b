"""With `follow_logic`: makes an answer's decision, condition states and question agree."""

import re
from collections.abc import Sequence

from zoo.layers.common import log_odds
from zoo.tasks.rules.clauses import as_statement
from zoo.tasks.rules.coverage import COVERED, coverage
from zoo.tasks.rules.deciding import Case, overrules
from zoo.tasks.rules.judging import Judge, Verdict, from_scenario, judged_replies
from zoo.tasks.rules.limits import limit_of
from zoo.tasks.rules.logic import Node
from zoo.tasks.rules.polarity import stance
from zoo.tasks.rules.records import Condition, RuleAnswer, RuleTurn, yes_or_no
from zoo.tasks.types import Exchange, Passage
from zoo.text.paragraphs import HEADING

# How often a decision by the logic alone is the gold one on OR-ShARC's training dialogues, roughly.
_READ_RIGHTLY = 0.9
_PLAIN_REPLIES = {"met": "Yes", "failed": "No", "open": "I do not know"}
_IF = re.compile(r"\bif\b", re.IGNORECASE)
_OTHER_WAYS = re.compile(
    r"\b(?:or|not|no|unless|except|without|either|any|one of|also|but)\b|n['’]t|^\W*[*•-] ", re.I | re.M
)


def with_plain_replies(turn: RuleTurn, judge: Judge) -> RuleTurn:
    """The decoder was trained on yes and no, and takes any other reply for a yes."""
    if all(yes_or_no(item.answer) for item in turn.history):
        return turn
    verdicts = zip(turn.history, judged_replies(turn.history, judge), strict=True)
    history = [Exchange(question=item.question, answer=_PLAIN_REPLIES[found.state]) for item, found in verdicts]
    return turn.model_copy(update={"history": history})


def unanswered(turn: RuleTurn) -> list[str]:
    """Of a turn with plain replies: the questions that got neither yes nor no."""
    return [item.question for item in turn.history if not yes_or_no(item.answer)]


def followed(answer: RuleAnswer, case: Case | None, rule: Passage, turn: RuleTurn, judge: Judge) -> RuleAnswer:
    """`answer` is the decoder's. Its text is empty where it wrote no question, or was not needed."""
    if case and (not answer.text or _is_overruled(answer, case)):
        answer = _by_logic(answer, case, rule)
    else:
        answer = _by_decoder(answer, rule, turn, judge)

    covered = coverage(turn.question, rule, judge)
    if answer.logic:
        # The network's signs that the rule fits say little once its logic has answered the question.
        answer.signals |= {"question_words_in_rule": covered, "rule_fit": 0.0}
    answer.signals["follows_logic"] = answer.logic is not None
    if covered >= COVERED or turn.history:
        return answer
    if turn.live:
        # A best guess would start a dialogue about the wrong rule.
        return RuleAnswer(id=answer.id, text="", answered=False, retrieved=answer.retrieved)
    return answer.model_copy(update={"answered": False})


def _is_overruled(answer: RuleAnswer, case: Case) -> bool:
    assert answer.decision and answer.probability is not None
    return overrules(case, answer.decision, answer.probability)


def _by_logic(answer: RuleAnswer, case: Case, rule: Passage) -> RuleAnswer:
    decision, condition, chance = case.decision(), case.to_ask(), _READ_RIGHTLY * case.chance()
    signals = answer.signals | {"decision_log_odds": log_odds(chance), "is_question": decision == "inquire"}
    answer = answer.model_copy(
        update={
            "text": condition.question if condition else decision.title(),
            "decision": decision,
            "score": chance,
            "probability": chance,
            "conditions": case.conditions(rule),
            "logic": case.logic(),
            "signals": signals,
        }
    )
    return (
        _undecided(answer, [node.text for node in case.unknown()])
        if decision == "inquire" and not condition
        else answer
    )


def _by_decoder(answer: RuleAnswer, rule: Passage, turn: RuleTurn, judge: Judge) -> RuleAnswer:
    """No logic is known, but amounts are still compared in code, and a yes may not stand beside what blocks it."""
    conditions = [item for item in answer.conditions if not (HEADING.match(item.text) or item.text.endswith(":"))]
    answer = answer.model_copy(update={"conditions": _with_amounts_compared(conditions, turn, judge)})
    if not answer.text:
        unknown = [as_statement(question) for question in unanswered(turn)]
        return _undecided(answer, unknown or ["this rule applies to you"])
    is_blocked = any(item.state == "failed" for item in answer.conditions)
    if answer.decision == "yes" and is_blocked and not _may_want_a_failure(rule, turn):
        return answer.model_copy(update={"text": "No", "decision": "no"})
    return answer


def _may_want_a_failure(rule: Passage, turn: RuleTurn) -> bool:
    """Whether a failed condition need not block: the rule has a bar, or more than one way to be met."""
    has_several = len(_IF.findall(rule.text)) > 1 or _OTHER_WAYS.search(rule.text)
    was_passed_over = any(yes_or_no(item.answer) == "no" for item in turn.history[:-1])
    return bool(has_several or was_passed_over or stance(rule.text).negative or stance(turn.question).negative)


def _with_amounts_compared(conditions: Sequence[Condition], turn: RuleTurn, judge: Judge) -> list[Condition]:
    limits = [Node("condition", item.text) for item in conditions if _sets_a_limit(item.text)]
    verdicts = from_scenario(limits, turn.scenario, turn.question, judge)
    return [
        item.model_copy(update={"state": verdicts.get(item.text, Verdict(item.state)).state}) for item in conditions
    ]


def _sets_a_limit(text: str) -> bool:
    """Only words such as "under" make a limit here: "you get 4 weeks' pay" is none."""
    limit = limit_of(text)
    return bool(limit and not limit.clause[limit.amount.start].isdigit())


def _undecided(answer: RuleAnswer, unknown: list[str]) -> RuleAnswer:
    text = f"Cannot tell yet. Still unknown: {'; '.join(f'whether {item}' for item in unknown)}."
    return answer.model_copy(update={"text": text, "decision": None, "answered": False, "unknown": unknown})
