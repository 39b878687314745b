"""The one index of a user's documents. It finds passages by words and by meaning, and reranks the best."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, zip_longest
from pathlib import Path

import numpy as np
from torch import Tensor

from zoo.progress import progress
from zoo.retrieval.encoders import SearchModels
from zoo.retrieval.sources import encodable
from zoo.retrieval.store import Contents, Hit, Store, searched_text
from zoo.retrieval.vectors import Vectors, as_bytes
from zoo.tasks.types import Passage, Query
from zoo.text.mentions import plain
from zoo.text.terms import index_terms

SHORTLIST = 16
_CANDIDATES = 200
# A passage's score is its BM25 as a share of the best, plus its cosine and the reranker's log-odds at these weights.
_MEANING_WEIGHT, _RERANKER_WEIGHT = 3.0, 0.25
_STANDS_ALONE = 2.0
"""A question that finds a passage of this score needs no history."""
_TITLE_BONUS = 0.5
_LONGEST_TITLE = 8
_TURNS_SEARCHED = 2
_QUERY_CHARACTERS = 4_000
_EXCERPT_CHARACTERS = 1_000
# Scoring takes time for each passage that matches, so a huge index leaves a query's commonest words out.
_MOST_SCORED = 50_000
_MOST_TERMS = 200
# A search waits for this much text to be embedded, which is a few seconds on a CPU, and for no more.
_PASSAGES_WAITED_FOR = 2_500
_CHARACTERS_ON_DISK, _CHARACTERS_IN_MEMORY = 500_000, 200_000
_EMBEDDED_AT_ONCE = 64

Scores = dict[int, float]
"""By passage id."""


class DocumentIndex:
    """Kept in the file at `path`, or else in memory. Without `models` it searches by words alone."""

    def __init__(
        self, path: Path | None = None, models: SearchModels | None = None, shown: Callable[[str], str] = str
    ) -> None:
        self.store, self.models = Store(path, shown), models
        self._vectors = Vectors(self.store)
        self._expected: dict[str, Tensor] = {}
        # Work that is kept is worth a longer wait.
        self._characters_waited_for = _CHARACTERS_ON_DISK if path else _CHARACTERS_IN_MEMORY

    @classmethod
    def of(cls, passages: Sequence[Passage]) -> "DocumentIndex":
        """A few passages, to be searched by words."""
        index = cls()
        index.add({"": Contents(passages)})
        return index

    def add(self, contents: Mapping[str, Contents]) -> None:
        """Each source, such as a file, replaces what it gave before. Its words can be found at once."""
        self.store.add(contents)

    def remove(self, sources: Iterable[str]) -> None:
        self.store.remove(sources)

    def search(self, query: Query | str, count: int = 5, reranked: int = SHORTLIST) -> list[Hit]:
        """The best passages first, after the reranker has read `reranked` of them.

        A question in a conversation may follow on or change the topic. So it is searched both alone and after the
        last turns, and the two rankings take turns, which keeps either from drowning the other.
        """
        query = Query("", query) if isinstance(query, str) else query
        self._embed_if_quick()
        with self.store.transaction():
            readings = _readings(query)
            if len(readings) == 1:
                return self._ranked(readings[0], count, reranked)
            rankings = [self._ranked(text, count, reranked * 2 // 3) for text in readings]
        if rankings[1] and rankings[1][0].score > _STANDS_ALONE:
            rankings.reverse()
        merged: dict[int, Hit] = {}
        for hit in filter(None, chain.from_iterable(zip_longest(*rankings))):
            merged.setdefault(hit.id, hit)
        return list(merged.values())[:count]

    def expect(self, queries: Sequence[Query]) -> None:
        """Embeds the queries of the next searches together, which is several times as fast as one by one."""
        if queries and self.models and self._vectors.catch_up():
            texts = [text for query in queries for text in _readings(query)]
            self._expected = dict(zip(texts, self.models.embedder.embed(texts), strict=True))

    def stands_alone(self, query: Query) -> bool:
        """Whether the question finds a convincing passage without its history."""
        hits = self.search(replace(query, history=()), 1, SHORTLIST // 2) if self.models else []
        return any(hit.score > _STANDS_ALONE for hit in hits)

    def by_words(self, text: str, count: int = _CANDIDATES) -> Scores:
        """BM25 as a share of the best passage's."""
        frequencies = {term: self.store.frequency(term) for term in sorted(set(index_terms([text])[0]))}
        rarest = sorted(filter(frequencies.get, frequencies), key=frequencies.__getitem__)[:_MOST_TERMS]
        if not rarest:
            return {}
        affordable = sum(total <= _MOST_SCORED for total in accumulate(frequencies[term] for term in rarest))
        scores = self.store.bm25(rarest[: max(1, affordable)], count, _MOST_SCORED)
        most = max([1e-9, *scores.values()])
        return {key: score / most for key, score in scores.items()}

    def by_title(self, text: str) -> Scores:
        """A bonus for each passage whose title the text holds."""
        words = plain(text).split()
        phrases = {" ".join(words[i : i + n]) for i in range(len(words)) for n in range(1, _LONGEST_TITLE + 1)}
        return dict.fromkeys(sorted(self.store.titled(phrases)), _TITLE_BONUS)

    def by_meaning(self, text: str, count: int = _CANDIDATES) -> Scores:
        """Cosines, among the passages that are embedded so far."""
        if not self.models or not self._vectors.catch_up():
            return {}
        vector = self._expected[text] if text in self._expected else self.models.embedder.embed([text])[0]
        return self._vectors.nearest(vector, count)

    def embed(self, most: int = _EMBEDDED_AT_ONCE) -> int:
        """Embeds some of the passages that have no vector yet, and gives their number."""
        hits = self.store.hits(list(self.store.unembedded(most)))
        if not (hits and self.models):
            return 0
        vectors = self.models.embedder.embed([searched_text(hit.passage) for hit in hits])
        self.store.add_vectors({hit.id: as_bytes(vector) for hit, vector in zip(hits, vectors, strict=True)})
        return len(hits)

    def embed_all(self) -> None:
        with progress("Embedding", total=self.store.count_unembedded(), unit=" passages") as bar:
            while done := self.embed():
                bar.update(done)

    def is_behind(self) -> bool:
        """Whether more is left to embed than a search will wait for."""
        lengths = self.store.unembedded(_PASSAGES_WAITED_FOR + 1).values()
        return len(lengths) > _PASSAGES_WAITED_FOR or sum(lengths) > self._characters_waited_for

    def _embed_if_quick(self) -> None:
        if self.models and self.store.unembedded(1) and not self.is_behind():
            self.embed_all()

    def _ranked(self, text: str, count: int, reranked: int) -> list[Hit]:
        hits = self._candidates(text, max(count, reranked))
        if not (self.models and reranked and len(hits) > 1):
            return hits[:count]
        terms = set(index_terms([text])[0])
        odds = self.models.reranker.score(text, [_excerpt(hit.passage, terms) for hit in hits]).tolist()
        hits = [hit._replace(score=hit.score + _RERANKER_WEIGHT * own) for hit, own in zip(hits, odds, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:count]

    def _candidates(self, text: str, count: int) -> list[Hit]:
        named = self.by_title(text)
        words = {key: score * (1 + named.get(key, 0)) for key, score in self.by_words(text).items()}
        cosines = self.by_meaning(text)
        # Any other passage is at most as near as the last of these.
        floor = min(cosines.values(), default=0)
        scores = summed(words, {key: _MEANING_WEIGHT * (cosine - floor) for key, cosine in cosines.items()})
        hits = [hit._replace(score=scores[hit.id]) for hit in self.store.hits(best(scores, count))]
        if len(hits) < count:
            # A model is always given something to read, and it may then decline.
            hits += [hit for hit in self.store.first(count) if hit.id not in scores]
        return hits[:count]


def _readings(query: Query) -> list[str]:
    """What is searched for: the question after its last turns if there are any, and the question alone."""
    alone = encodable(f"{query.scenario} {query.question}".strip()[-_QUERY_CHARACTERS:])
    return [query.in_context(_TURNS_SEARCHED), alone] if query.history else [alone]


def summed(*parts: Scores) -> Scores:
    total: Counter[int] = Counter()
    for part in parts:
        total.update(part)
    return dict(total)


def best(scores: Scores, count: int) -> list[int]:
    return sorted(scores, key=lambda key: (-scores[key], key))[:count]


def in_reading_order(hits: Iterable[Hit]) -> list[Passage]:
    return [hit.passage for hit in sorted(hits, key=lambda hit: (hit.source, hit.id))]


def _excerpt(passage: Passage, terms: set[str]) -> str:
    """The reranker reads one window, so of a long passage it gets the stretch with most of the query's words."""
    if len(passage.text) <= _EXCERPT_CHARACTERS:
        return searched_text(passage)
    step = _EXCERPT_CHARACTERS // 4
    starts = range(0, len(passage.text) - _EXCERPT_CHARACTERS + step, step)
    stretches = [passage.text[start : start + _EXCERPT_CHARACTERS] for start in starts]
    matches = [len(terms.intersection(own)) for own in index_terms(stretches)]
    return searched_text(passage.model_copy(update={"text": stretches[int(np.argmax(matches))]}))
