"""Checks a yes against the history, where a rule's own words say that several conditions must all hold."""

import re
from collections.abc import Iterator
from itertools import groupby

from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import edu_states
from zoo.tasks.rules.records import Decision, RuleTurn
from zoo.text.paragraphs import BULLET
from zoo.text.terms import search_terms

_ALL = re.compile(r"\b(?:all|both|each)(?: of)? (?:the following|these)\b|\bmeet all\b")
_NEGATION = re.compile(r"n['’]t\b|\b(?:no|not|non|none|never|cannot|unless|except|without|but|ineligible|exempt\w*)\b")
_FILLERS = {"you", "your", "i", "my", "have", "has", "do", "can"}


def required_together(edus: list[str]) -> Iterator[list[int]]:
    """The items of a list with "all of the following" or "and", and the clauses of "if ... and ..."."""
    for is_list, run in groupby(range(len(edus)), lambda i: bool(BULLET.match(edus[i]))):
        members = list(run)
        if is_list:
            opening = " ".join(edus[max(0, members[0] - 2) : members[0]])
            endings = {word for i in members for word in re.findall(r"\b(and|or)\W*$", edus[i])}
            if endings == {"and"} or (_ALL.search(opening) and not endings):
                yield members
            continue
        starts = {i: edus[i].split()[0] for i in members}
        for first in (i for i in members if starts[i] == "if"):
            end = next(i for i in range(first + 1, len(edus) + 1) if starts.get(i) != "and")
            if end > first + 1 and starts.get(end) != "or":
                yield list(range(first, end))


def checked_yes(rule: str, turn: RuleTurn) -> Decision:
    """No if one such condition has failed, inquire if nothing has been said of one, and otherwise yes."""
    spans = edu_spans(rule)
    edus = [rule[start:end].lower() for start, end in spans]
    states, groups = edu_states(rule, spans, turn.history), list(required_together(edus))
    # A negation may turn the meaning of an answer, and a second group may be another way to qualify.
    is_plain = len(groups) == 1 and not _NEGATION.search(f"{rule} {turn.query(with_history=True)}".lower())
    for members in groups:
        known = {states[i] for i in members}
        if is_plain and "failed" in known:
            return "no"
        if known == {"met", "open"}:
            told, *unasked = search_terms([turn.scenario, *(edus[i] for i in members if states[i] == "open")])
            if any(not (set(terms) - _FILLERS) & set(told) for terms in unasked):
                return "inquire"
    return "yes"
