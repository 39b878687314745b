"""Hashes of the records that a model was trained on, so that they can be left out of its scores."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import xxhash

_nothing = partial(np.empty, 0, np.int64)


def text_hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


@dataclass(frozen=True)
class TrainedOn:
    hashes: np.ndarray = field(default_factory=_nothing)
    format1_hashes: np.ndarray = field(default_factory=_nothing)
    """Of each record's `format1_identity`. The records are gone, so these cannot be brought up to date."""

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        return TrainedOn(np.union1d(self.hashes, other.hashes), np.union1d(self.format1_hashes, other.format1_hashes))

    def holds(self, hashes: np.ndarray, format1_hashes: np.ndarray) -> np.ndarray:
        return np.isin(hashes, self.hashes) | np.isin(format1_hashes, self.format1_hashes)
