"""Which word pieces make up each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.text.pieces import Pieces
from zoo.text.words import END, START


class Bags(NamedTuple):
    """Groups of rows to average: group i is `rows[offsets[i]:offsets[i + 1]]`."""

    rows: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_words(cls, pieces: Pieces, words: np.ndarray) -> "Bags":
        """The pieces that each word overlaps."""
        first = np.searchsorted(pieces.ends, words[:, START], "right")
        counts = np.maximum(np.searchsorted(pieces.starts, words[:, END]) - first, 0) * (
            words[:, START] < words[:, END]
        )
        offsets = np.concatenate([[0], np.cumsum(counts)])
        return cls(np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts), offsets)

    def through(self, table: np.ndarray) -> "Bags":
        return Bags(table[self.rows], self.offsets)

    @classmethod
    def joined(cls, parts: Sequence["Bags"]) -> "Bags":
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([[0], np.cumsum(sizes)]))
