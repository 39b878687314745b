"""A user's passages, searchable by words and by title."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from zoo.retrieval.retrievers import BM25, Index
from zoo.tasks.types import Passage
from zoo.text.mentions import plain, title_phrase

_LONGEST_TITLE = 8


class PassageIndex:
    def __init__(self, passages: Sequence[Passage], cache: Path | None = None) -> None:
        self.passages, self.cache = list(passages), cache

    @cached_property
    def _index(self) -> Index:
        return BM25().index([f"{passage.title} {passage.text}" for passage in self.passages], self.cache)

    @cached_property
    def _by_title(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, passage in enumerate(self.passages):
            found[title_phrase(passage.title).strip()].append(number)
        return dict(found)

    def scores(self, query: str) -> np.ndarray:
        return self._index([query])[0]

    def named_in(self, text: str) -> np.ndarray:
        """For each passage, whether `text` holds its title."""
        words = plain(text).split()
        phrases = {" ".join(words[i : i + n]) for i in range(len(words)) for n in range(1, _LONGEST_TITLE + 1)}
        named = np.zeros(len(self.passages), bool)
        named[[number for phrase in phrases for number in self._by_title.get(phrase, ())]] = True
        return named
