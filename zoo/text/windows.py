"""Lays text out as encoder inputs, reading long text through overlapping windows."""

from typing import NamedTuple

import numpy as np

from zoo.errors import UserError
from zoo.text.tokenizer import Tokenizer

MIN_ROOM = 16


class Window(NamedTuple):
    """Reads `start:end`, and answers for `own_start:own_end`, where it has more context than its neighbours."""

    start: int
    end: int
    own_start: int
    own_end: int


def windows(length: int, room: int) -> list[Window]:
    """The fewest windows of at most `room` tokens that overlap by a quarter of it. Each token has one owner."""
    if length <= room:
        return [Window(0, length, 0, length)]
    overlap = room // 4
    count = -(-(length - overlap) // (room - overlap))
    starts = [i * (length - overlap) // count for i in range(count + 1)]
    cuts = [0, *(start + overlap // 2 for start in starts[1:-1]), length]
    return [Window(starts[i], starts[i + 1] + overlap, cuts[i], cuts[i + 1]) for i in range(count)]


class Placed(NamedTuple):
    """Row numbers in the concatenation of all sequences."""

    firsts: np.ndarray
    """The first token of each window."""
    body: np.ndarray
    """Each body token, in the window that owns it."""
    prefix: np.ndarray
    suffix: np.ndarray
    """The prefix and the suffix, in the first window."""


class Sequences:
    """Token sequences of any lengths, with no padding."""

    def __init__(self) -> None:
        self.ids: list[np.ndarray] = []
        self.types: list[np.ndarray] = []
        self.total = 0

    def add(self, prefix: np.ndarray, body: np.ndarray, suffix: np.ndarray, limit: int, body_type: int = 0) -> Placed:
        """Adds `prefix + window + suffix` for each window of `body`."""
        firsts, owned, spans = [], [], windows(len(body), limit - len(prefix) - len(suffix))
        for window in spans:
            ids = np.concatenate([prefix, body[window.start : window.end], suffix])
            types = np.zeros_like(ids)
            types[len(prefix) :] = body_type
            self.ids.append(ids)
            self.types.append(types)
            firsts.append(self.total)
            owned.append(np.arange(window.own_start, window.own_end) + (self.total + len(prefix) - window.start))
            self.total += len(ids)
        suffix_start = firsts[0] + len(prefix) + spans[0].end
        return Placed(
            np.array(firsts),
            np.concatenate(owned),
            firsts[0] + np.arange(len(prefix)),
            suffix_start + np.arange(len(suffix)),
        )

    def add_whole(self, ids: np.ndarray) -> None:
        self.ids.append(ids)
        self.types.append(np.zeros_like(ids))
        self.total += len(ids)

    def add_single(self, tokenizer: Tokenizer, text: np.ndarray, limit: int) -> Placed:
        return self.add(tokenizer.opening, text, tokenizer.closing, limit)

    def add_pair(self, tokenizer: Tokenizer, question: np.ndarray, text: np.ndarray, limit: int) -> Placed:
        prefix = np.concatenate([tokenizer.opening, question, tokenizer.middle])
        return self.add(prefix, text, tokenizer.closing, limit, tokenizer.second_type)


def check_question(record_id: str, tokenizer: Tokenizer, length: int, limit: int) -> None:
    """A question is repeated in each window and never cut, so it must leave room for text."""
    most = limit - MIN_ROOM - len(tokenizer.opening) - len(tokenizer.middle) - len(tokenizer.closing)
    if length > most:
        raise UserError(f"record '{record_id}', field 'question': {length} tokens, and this model takes {most}")
