"""The store's vectors in memory, at two bytes a number, for exact search."""

import sqlite3

import numpy as np
import torch
from torch import Tensor

from zoo.retrieval.store import Store

_BLOCK = 16_384


def as_bytes(vector: Tensor) -> bytes:
    return vector.half().numpy().tobytes()


class Vectors:
    """Held in blocks, so that adding to a million never copies them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._blocks: list[Tensor] = []
        self._ids = np.empty(0, np.int64)
        self._is_removed = np.empty(0, bool)
        self._serial = 0

    def catch_up(self) -> int:
        """Loads the vectors that were stored since the last call. Gives the number held."""
        while rows := self.store.vectors_after(self._serial, _BLOCK):
            serials, keys, vectors = zip(*rows, strict=True)
            try:
                block = torch.frombuffer(bytearray().join(vectors), dtype=torch.half).view(len(rows), -1)
                if self._blocks and len(self._blocks[-1]) + len(block) <= _BLOCK:
                    block = torch.cat([self._blocks.pop(), block])
            except (TypeError, ValueError, RuntimeError) as error:
                raise sqlite3.DatabaseError("a vector is damaged") from error
            self._blocks.append(block)
            self._ids = np.concatenate([self._ids, keys])
            self._is_removed = np.concatenate([self._is_removed, np.zeros(len(keys), bool)])
            self._serial = serials[-1]
        return len(self._ids)

    def nearest(self, query: Tensor, count: int) -> dict[int, float]:
        """Passage ids with their cosines, the best first."""
        cosines = torch.cat([block.mv(query.half()) for block in self._blocks]).float().numpy()
        while True:
            cosines[self._is_removed] = -np.inf
            places = torch.from_numpy(cosines).topk(min(count, len(cosines))).indices.numpy()
            places = places[~self._is_removed[places]]
            # A removed passage's vector stays here until a search meets it.
            keys = self._ids[places].tolist()
            if len(kept := self.store.with_vectors(keys)) == len(keys):
                return dict(zip(keys, cosines[places].tolist(), strict=True))
            self._is_removed[places] = [key not in kept for key in keys]
