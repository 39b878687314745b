"""Chooses which other candidate answers are worth showing."""

from collections.abc import Iterable

from zoo.tasks.types import Alternative
from zoo.text.normalising import answer_words

_MOST = 3
_LEAST_SHARE = 0.02


def distinct_alternatives(text: str, score: float, candidates: Iterable[Alternative]) -> list[Alternative]:
    """The best few that say something else than the answer `text`, and that are not hopeless beside its `score`."""
    seen, kept = [answer_words(text), []], []
    for candidate in sorted(candidates, key=lambda item: -item.score):
        if candidate.score >= _LEAST_SHARE * score and answer_words(candidate.text) not in seen:
            seen.append(answer_words(candidate.text))
            kept.append(candidate)
    return kept[:_MOST]
