"""Finds where quoted text stands in passages."""

import re
from collections.abc import Iterable, Sequence

from zoo.tasks.types import Evidence, Passage
from zoo.text.tokenizer import is_boundary


def find_quotes(quotes: Iterable[str], passages: Sequence[Passage]) -> list[Evidence]:
    """Every whole-word occurrence, whatever its case, spacing and punctuation, which people seldom copy exactly."""
    found = []
    for quote in quotes:
        if words := re.findall(r"\w+", quote):
            pattern = re.compile(r"\W*".join(map(re.escape, words)), re.IGNORECASE)
            for passage in passages:
                for match in pattern.finditer(passage.text):
                    if all(is_boundary(passage.text, edge) for edge in match.span()):
                        found += passage.evidence_by_page(*match.span())
    return found


def holds(passage: Passage, evidence: Iterable[Evidence]) -> bool:
    return any(map(passage.span_of, evidence))
