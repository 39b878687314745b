"""Finds the run of words that best stands for a free-form answer."""

from collections import Counter, defaultdict
from functools import lru_cache

import numpy as np

from zoo.text.normalising import answer_words

_LONG_ANSWER = 16


@lru_cache(maxsize=1 << 16)
def _normal(word: str) -> str:
    return "".join(answer_words(word))


class SpanFinder:
    """Picks the span with the best F1. Ties go to the span in or nearest the rationale, then to the shortest."""

    def __init__(self, story: str, starts: np.ndarray, ends: np.ndarray, longest: int) -> None:
        self.story, self.starts, self.ends, self.longest = story, starts.tolist(), ends.tolist(), longest
        # The metric splits at spaces only, so `don't` is one unit to it and two words here. Both readings are indexed.
        self._places: dict[str, set[tuple[int, int]]] = defaultdict(set)
        chunk_start = 0
        for index, (start, end) in enumerate(zip(self.starts, self.ends, strict=True)):
            if index and start > self.ends[index - 1]:
                chunk_start = index
            if _normal(story[start:end]):
                for first in range(max(chunk_start, index - 8), index + 1):
                    if first == index or story[self.starts[first]].isalnum():
                        self._places[_normal(story[self.starts[first] : end])].add((first, index))

    def find(self, answer: str, rationale: tuple[int, int] | None = None) -> tuple[int, int] | None:
        """The first and last word, or None if no span shares a word with the answer."""
        wanted = Counter(answer_words(answer))
        hits = sorted({place for word in wanted for place in self._places.get(word, ())})
        quoted = self.story.find(answer, *(rationale or ())) if wanted.total() >= _LONG_ANSWER else -1
        if quoted >= 0:
            # The search below is cubic in an answer's length, and a quote need not be looked for elsewhere.
            hits = [hit for hit in hits if quoted <= self.starts[hit[0]] < quoted + len(answer)] or hits
        best, found = (0.0, 0, 0), None
        for index, (first, _) in enumerate(hits):
            for later_first, last in hits[index : index + 4 * self.longest]:
                if later_first >= first + self.longest:
                    break
                if last < first + self.longest:
                    start, end = self.starts[first], self.ends[last]
                    words = answer_words(self.story[start:end])
                    f1 = 2 * (Counter(words) & wanted).total() / (len(words) + wanted.total())
                    outside = max(0, rationale[0] - start, end - rationale[1]) if rationale else 0
                    if f1 and (f1, -outside, first - last) > best:
                        best, found = (f1, -outside, first - last), (first, last)
        return found
