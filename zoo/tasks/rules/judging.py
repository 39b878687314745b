"""Settles each condition from the person's replies and scenario: in code where it can, and otherwise by a model."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from zoo.tasks.rules.amounts import amounts, dimension, in_digits
from zoo.tasks.rules.clauses import as_statement, in_first_person, parsed
from zoo.tasks.rules.english import in_words_of, spelled_out, terms
from zoo.tasks.rules.limits import (
    Figure,
    as_if_met,
    as_sentence,
    compare,
    figures,
    figures_in_reply,
    limit_of,
    relevance,
    says_none,
    told_clauses,
)
from zoo.tasks.rules.logic import OPPOSITE, Node, State
from zoo.tasks.rules.replies import gist, said_besides
from zoo.tasks.types import Exchange
from zoo.text.sentences import sentence_spans

_LONGEST_PREMISE = 500
_MOST_FIGURES = 100
_OVERTURNS = 0.95
_SAME_QUESTION = 0.6
_WANTS = re.compile(r"\b(?:want|need|like|request|claim|borrow|take|ask|apply|can i|may i|could i)\b")


class Claim(NamedTuple):
    """For a model to judge: does `said` show that `statement` is true? Both are in the first person."""

    said: str
    statement: str
    question: str = ""
    """What `said` replies to, if it does."""


class Verdict(NamedTuple):
    state: State
    chance: float = 1.0


Judge = Callable[[Sequence[Claim]], list[Verdict]]
OPEN = Verdict("open")


@dataclass
class Findings:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the condition's text."""
    asked: set[str] = field(default_factory=set)
    """The conditions that have had their question, whatever came of it."""
    reworded: int = 0
    """How many of the history's questions were someone else's, and not a condition's own."""
    strays: int = 0
    """How many of those were about none of the conditions."""

    def states(self) -> dict[str, State]:
        return {text: verdict.state for text, verdict in self.verdicts.items()}

    def is_open(self, condition: Node) -> bool:
        return self.verdicts.get(condition.text, OPEN).state == "open"


def from_replies(conditions: Sequence[Node], history: Sequence[Exchange], judge: Judge) -> Findings:
    """A later reply overrides an earlier one."""
    findings = Findings()
    by_question = {node.question.lower(): node for node in conditions}
    for turn, verdict in zip(history, judged_replies(history, judge), strict=True):
        own = by_question.get(turn.question.lower())
        matches = [(own, verdict)] if own else _reworded(conditions, turn.question, verdict)
        findings.reworded += not own
        findings.strays += not matches
        for node, found in matches:
            findings.asked.add(node.text)
            if found.state != "open":
                findings.verdicts[node.text] = found
    return findings


def judged_replies(history: Sequence[Exchange], judge: Judge) -> list[Verdict]:
    """For each exchange: met if the reply amounts to yes, and failed if it amounts to no."""
    verdicts = [_reply_in_code(turn) for turn in history]
    claims = [reply_claim(turn) for turn, verdict in zip(history, verdicts, strict=True) if verdict is None]
    judged = iter(judge(claims))
    return [
        verdict or _unless_a_comparison(next(judged), turn) for turn, verdict in zip(history, verdicts, strict=True)
    ]


def _unless_a_comparison(verdict: Verdict, turn: Exchange) -> Verdict:
    """ "I have never had one" can fail a limit, but only an amount or a plain yes can meet it."""
    return OPEN if verdict.state == "met" and amounts(turn.question) else verdict


def reply_claim(turn: Exchange) -> Claim:
    return claim_of(turn.answer, as_statement(turn.question))._replace(question=turn.question)


def _reply_in_code(turn: Exchange) -> Verdict | None:
    said = gist(turn.answer)
    state: State = "met" if said == "yes" else "failed" if said == "no" else "open"
    if said == "unsure":
        return OPEN
    statement = as_statement(turn.question)
    if (limit := limit_of(statement)) is None:
        # A model says yes to any comparison, so it is never given one.
        has_numbers = amounts(statement) and amounts(turn.answer)
        return Verdict(state) if said or has_numbers else None
    given = [item for item in figures_in_reply(turn.answer, limit) if relevance(limit, item, is_reply=True) == "same"]
    # Of "2 years, about 30 hours a week", only the amount in the limit's own unit answers.
    given = [item for item in given if item.amount.unit == limit.amount.unit] or given
    states = {found for item in given if (found := compare(limit, item))}
    if not (said or states or amounts(turn.answer)):
        return None
    if not states or (states == {"open"} and said):
        return Verdict(state)
    # "No, it is 7 metres" is no contradiction after "Is it no longer than 9 metres?".
    contradicts = said == "no" and said_besides(turn.answer) and " no " not in statement
    if len(states) > 1 or (states == {"met"} and contradicts):
        return OPEN
    return Verdict(states.pop())


def _reworded(conditions: Sequence[Node], question: str, verdict: Verdict) -> list[tuple[Node, Verdict]]:
    """The conditions that someone else's question was about, with what its answer makes of each."""
    statement = as_statement(question)
    words, clause = terms(statement), parsed(statement)
    state = OPPOSITE[verdict.state] if clause and clause.negative else verdict.state

    def overlap(own: frozenset[str]) -> float:
        return 2 * len(own & words) / max(1, len(own) + len(words))

    best = max(conditions, key=lambda node: overlap(terms(node.text)), default=None)
    if best is None:
        return []
    # No to "A or B?" settles both, and so does yes to "A and B?". The other answers settle neither.
    settles_all, settles_none = (" or ", " and ") if state == "failed" else (" and ", " or ")
    rest = words - terms(best.text)
    others = [node for node in conditions if terms(node.text) <= words and terms(node.text) & rest]
    if others:
        is_plain = settles_all in statement and settles_none not in statement and " not " not in statement
        return [(node, verdict._replace(state=state)) for node in (best, *others)] if is_plain else []
    if overlap(terms(best.text)) < _SAME_QUESTION:
        return []
    limit, asked_limit = limit_of(best.text), limit_of(statement)
    if limit and asked_limit:
        state = _by_another_limit(limit, asked_limit, state)
        return [(best, verdict._replace(state=state))] if state != "open" else []
    if settles_all in best.text and settles_all not in statement and not terms(best.text) <= words:
        return []
    return [(best, verdict._replace(state=state))]


def _by_another_limit(limit: Figure, asked: Figure, answer: State) -> State:
    """What the answer to "Are you over 18?" makes of "you are under 16"."""
    ours, theirs = limit.amount, asked.amount
    if math.isclose(ours.low, theirs.low, rel_tol=1e-6) and math.isclose(ours.high, theirs.high, rel_tol=1e-6):
        return answer
    if answer == "failed" and math.isinf(theirs.low) != math.isinf(theirs.high):
        below = math.isinf(theirs.low)
        edge = theirs.high if below else theirs.low
        step = 1e-7 * max(1, abs(edge))
        theirs = theirs._replace(low=edge + step if below else -math.inf, high=math.inf if below else edge - step)
    elif answer != "met":
        return "open"
    return compare(limit, asked._replace(amount=theirs)) or "open"


def told_in(history: Sequence[Exchange]) -> list[str]:
    """What the replies say beyond their own question, as sentences that stand alone."""
    told = []
    for turn in history:
        words = said_besides(turn.answer) if gist(turn.answer) != "unsure" else ""
        limit, own = limit_of(as_statement(turn.question)), figures(words)
        if limit and len(own) == 1 and relevance(limit, own[0], is_reply=True) == "same":
            # "40", said to "Are you over 18?", also settles "you are under 65".
            amount, clause = own[0]
            given = clause[amount.start : amount.end]
            unit = "" if amount.unit or limit.amount.is_age else limit.amount.unit
            given = f"{unit}{given}" if len(unit) == 1 else f"{given} {unit}".strip()
            told.append(
                in_first_person(f"{limit.clause[: limit.amount.start]}{given}{limit.clause[limit.amount.end :]}.")
            )
        elif len(words.split()) > 2:
            told.append(words.rstrip(".!") + ".")
    return told


def from_scenario(conditions: Sequence[Node], told: str, question: str, judge: Judge) -> dict[str, Verdict]:
    """What the person's own statements, and any amount in the question, make of each condition."""
    with_limits = [node.text for node in conditions if limit_of(node.text)]
    in_words = [node.text for node in conditions if not limit_of(node.text) and not _lacks_its_numbers(node.text, told)]
    verdicts = _by_amounts(with_limits, told, question, judge) | (_by_words(in_words, told, judge) if told else {})
    for node in conditions:
        # That a rule for employees is being read by one takes more to overturn than a hunch.
        if node.presumed and verdicts.get(node.text, OPEN).chance < _OVERTURNS and not terms(node.text) & terms(told):
            del verdicts[node.text]
    return verdicts


def _by_amounts(conditions: Sequence[str], told: str, question: str, judge: Judge) -> dict[str, Verdict]:
    given = [*figures(told), *figures(question)]
    if len(given) > _MOST_FIGURES:
        # No one can tell which of so many is meant, so the person is asked.
        return {}
    verdicts: dict[str, Verdict] = {}
    doubtful: dict[str, tuple[Claim, State]] = {}
    for text in conditions:
        limit = limit_of(text)
        assert limit
        compared = [(item, state) for item in (*given, *says_none(limit, told)) if (state := compare(limit, item))]
        same = [pair for pair in compared if relevance(limit, pair[0]) == "same"]
        candidates = same or [pair for pair in compared if relevance(limit, pair[0]) == "unsure"]
        # Amounts that disagree settle nothing, and the person is asked.
        if len({state for _, state in candidates}) != 1 or candidates[0][1] == "open":
            continue
        figure, state = candidates[0]
        if same and not _names_more(text, told, limit, state):
            verdicts[text] = Verdict(state)
        else:
            doubtful[text] = claim_of(as_if_met(limit, figure), text), state
    # The model says only whether the amount is of the right thing. The comparison stands as code made it.
    for text, verdict in zip(doubtful, judge([claim for claim, _ in doubtful.values()]), strict=True):
        if verdict.state == "met":
            verdicts[text] = verdict._replace(state=doubtful[text][1])
    return verdicts


def _by_words(conditions: Sequence[str], told: str, judge: Judge) -> dict[str, Verdict]:
    claims = [claim_of(told, text) for text in conditions]
    verdicts = dict(zip(conditions, judge(claims), strict=True))
    # Other facts distract the model, so what stays open is tried again on the clause that is most about it.
    clauses, closer = told_clauses(told), dict[str, Claim]()
    for text in conditions if len(clauses) > 1 else ():
        shared, clause = max((len(terms(clause) & terms(text)), clause) for clause in clauses)
        if verdicts[text].state == "open" and 2 * shared >= len(terms(text)) > 0:
            closer[text] = claim_of(as_sentence(clause), text)
    return verdicts | dict(zip(closer, judge(list(closer.values())), strict=True))


def claim_of(said: str, condition: str) -> Claim:
    """The condition is put in the first person, and without what it has in brackets."""
    statement = in_first_person(re.sub(r" ?\(.*?\)", "", condition))
    return Claim(in_words_of(condition, _most_relevant(said, condition)), statement)


def _lacks_its_numbers(condition: str, told: str) -> bool:
    """Whether a condition has numbers that code cannot compare, and that the person did not simply repeat."""
    wanted = re.findall(r"\d[\d,.]*\d|\d", re.sub(r"\(.*?\)", "", in_digits(condition)))
    return bool(wanted) and not set(wanted) <= set(re.findall(r"\d[\d,.]*\d|\d", in_digits(told)))


def _names_more(condition: str, told: str, limit: Figure, state: State) -> bool:
    """Whether a condition asks more than its amount: three years "in Scotland" are not any three years."""
    names = terms(" ".join(re.findall(r"(?<=\s)[A-Z]\w+", spelled_out(condition))))
    amount = terms(limit.clause[limit.amount.start : limit.amount.end])
    unsaid = terms(condition) - terms(told) - amount - terms("old age income cost weigh work live")
    return bool(names & unsaid) or (state == "met" and len(unsaid) > 2)


@lru_cache(maxsize=16)
def _sentences(told: str) -> list[str]:
    return list(dict.fromkeys(told[start:end][:_LONGEST_PREMISE] for start, end in sentence_spans(told)))


def _most_relevant(told: str, condition: str) -> str:
    """Of a long scenario, the sentences that share most with the condition, in their own order."""
    if len(told) <= _LONGEST_PREMISE:
        return told
    sentences = _sentences(told)
    kept, room = [], _LONGEST_PREMISE
    for place in sorted(range(len(sentences)), key=lambda i: -len(terms(sentences[i]) & terms(condition))):
        if len(sentences[place]) <= room:
            kept.append(place)
            room -= len(sentences[place])
    return " ".join(sentences[place] for place in sorted(kept))


def broken_caps(caps: Sequence[Node], told: str, question: str) -> list[Node]:
    """The caps, such as "you can request up to 240 hours", that an amount which the person wants goes over."""

    def breaks(figure: Figure, limit: Figure) -> bool:
        # To earn or to pay more than a grant's worth is no bar to getting it.
        is_wanted = _WANTS.search(figure.clause) or dimension(limit.amount.unit) not in ("money", "[time]")
        is_relevant = is_wanted and figure.amount.unit and relevance(limit, figure) != "other"
        return bool(is_relevant) and compare(limit, figure) == "failed" and math.isinf(limit.amount.low)

    given = (*figures(told), *figures(question))
    return [cap for cap in caps if (limit := limit_of(cap.text)) and any(breaks(figure, limit) for figure in given)]
