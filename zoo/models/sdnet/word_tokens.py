"""Which tokens make up each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.text.tokenizer import Tokens
from zoo.text.words import END, START


class WordTokens(NamedTuple):
    """The rows of each word's tokens: word i has `rows[offsets[i]:offsets[i + 1]]`."""

    rows: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_words(cls, tokens: Tokens, words: np.ndarray) -> "WordTokens":
        """The tokens that each word overlaps."""
        first = np.searchsorted(tokens.ends, words[:, START], "right")
        counts = np.maximum(np.searchsorted(tokens.starts, words[:, END]) - first, 0) * (
            words[:, START] < words[:, END]
        )
        offsets = np.concatenate([[0], np.cumsum(counts)])
        return cls(np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts), offsets)

    def through(self, table: np.ndarray) -> "WordTokens":
        return WordTokens(table[self.rows], self.offsets)

    @classmethod
    def joined(cls, parts: Sequence["WordTokens"]) -> "WordTokens":
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([[0], np.cumsum(sizes)]))
