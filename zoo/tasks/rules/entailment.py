"""Noisy labels for the state of each EDU, from the follow-up questions that were answered."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import ratio
from rapidfuzz.process import cdist

from zoo.tasks.rules.edus import Span
from zoo.tasks.rules.records import State, yes_or_no
from zoo.tasks.types import Exchange

STATES: tuple[State, ...] = ("open", "met", "failed")

_WORD = re.compile(r"\w+(?:['’.,]\w+)*")
_SLACK, _LONGEST = 4, 40
_AUXILIARIES = {"do", "does", "did", "is", "are", "am", "was", "were", "have", "will", "would"}


def edu_states(rule: str, edus: Sequence[Span], exchanges: Iterable[Exchange]) -> list[State]:
    """EDUs that overlap a question's closest span take its answer. Yes wins over no."""
    states: list[State] = ["open"] * len(edus)
    for exchange in exchanges:
        start, end = closest_span(rule, exchange.question)
        for index, (first, last) in enumerate(edus):
            if first < end and start < last and states[index] != "met" and (said := yes_or_no(exchange.answer)):
                states[index] = "met" if said == "yes" else "failed"
    return states


@lru_cache(maxsize=16384)
def closest_span(rule: str, question: str) -> Span:
    """The run of the rule's words at the least edit distance from the question without its auxiliary verbs."""
    asked = [word for word in _WORD.findall(question.lower()) if word not in _AUXILIARIES]
    found = list(_WORD.finditer(rule))
    words = [match[0].lower() for match in found]
    if not (asked and words):
        return 0, 0
    longest = min(len(asked) + _SLACK, _LONGEST)
    runs = [(i, j) for i in range(len(words)) for j in range(i + 1, min(len(words), i + longest) + 1)]
    distances = cdist([asked], [words[i:j] for i, j in runs], scorer=Levenshtein.distance)[0]
    closest = (runs[index] for index in np.flatnonzero(distances == distances.min()))
    # Among equals, the shortest run is the least likely to spill into a neighbouring EDU.
    first, last = min(closest, key=lambda run: (run[1] - run[0], -ratio(" ".join(asked), " ".join(words[slice(*run)]))))
    return found[first].start(), found[last - 1].end()
