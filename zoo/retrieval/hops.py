"""Finds a multi-hop question's paragraphs among many."""

import numpy as np

from zoo.retrieval.index import PassageIndex
from zoo.retrieval.retrievers import best_first
from zoo.tasks.types import Passage
from zoo.text.mentions import find_mentions, plain
from zoo.text.pipelines import RULE_BASED

_FIRST_HOP = 6
_FOLLOWED = (5, 3, 2)
"""How many paragraphs are reached from each of the best three of the first hop."""
_TITLE_BONUS = 0.5


def two_hops(question: str, index: PassageIndex) -> list[Passage]:
    """The second paragraph often shares few words with the question, so it is sought by what the first mentions."""
    if len(index.passages) <= _FIRST_HOP + sum(_FOLLOWED):
        return index.passages
    direct = _scaled(index.scores(question))
    chosen = best_first(direct * (1 + _TITLE_BONUS * index.named_in(question)), _FIRST_HOP).tolist()
    for first, count in zip(chosen[: len(_FOLLOWED)], _FOLLOWED, strict=True):
        text = index.passages[first].text
        (mentions,) = find_mentions(RULE_BASED, [text], [()])
        unmet = " ".join(word for word in plain(question).split() if f" {word} " not in mentions.words)
        scores = _scaled(index.scores(unmet)) + _scaled(index.scores(" ".join(sorted(mentions.phrases))))
        scores += _TITLE_BONUS * index.named_in(text)
        scores[chosen] = -1
        chosen += best_first(scores, count).tolist()
    return [index.passages[number] for number in sorted(chosen)]


def _scaled(scores: np.ndarray) -> np.ndarray:
    return scores / max(scores.max(), 1e-6)
