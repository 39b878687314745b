"""Finds a multi-hop question's paragraphs among many."""

import numpy as np

from zoo.tasks.shelf import Shelf
from zoo.tasks.types import Passage
from zoo.text.mentions import find_mentions, plain
from zoo.text.pipelines import RULES
from zoo.text.retrieval import best_first

_FIRST_HOP = 6
_FOLLOWED = (5, 3, 2)
"""How many paragraphs are reached from each of the best three of the first hop."""
_TITLE_BONUS = 0.5


def two_hops(question: str, shelf: Shelf) -> list[Passage]:
    """The second paragraph often shares few words with the question, so it is sought by what the first mentions."""
    if len(shelf.passages) <= _FIRST_HOP + sum(_FOLLOWED):
        return shelf.passages
    direct = _scaled(shelf.scores(question))
    chosen = best_first(direct * (1 + _TITLE_BONUS * shelf.named_in(question)), _FIRST_HOP).tolist()
    for first, count in zip(chosen[: len(_FOLLOWED)], _FOLLOWED, strict=True):
        text = shelf.passages[first].text
        (mentions,) = find_mentions(RULES, [text], [()])
        unmet = " ".join(word for word in plain(question).split() if f" {word} " not in mentions.words)
        scores = _scaled(shelf.scores(unmet)) + _scaled(shelf.scores(" ".join(sorted(mentions.phrases))))
        scores += _TITLE_BONUS * shelf.named_in(text)
        scores[chosen] = -1
        chosen += best_first(scores, count).tolist()
    return [shelf.passages[number] for number in sorted(chosen)]


def _scaled(scores: np.ndarray) -> np.ndarray:
    return scores / max(scores.max(), 1e-6)
