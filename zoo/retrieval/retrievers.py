"""The Retriever protocol, BM25, and a weighted hybrid of retrievers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from zoo.files import cached, digest
from zoo.text.terms import search_terms

Index = Callable[[Sequence[str]], np.ndarray]
"""Maps queries to a (queries, texts) matrix of scores; higher is better."""


@runtime_checkable
class Retriever(Protocol):
    def index(self, texts: Sequence[str], cache: Path | None = None) -> Index:
        """Prepares `texts` for search, keeping the result in the folder `cache` if one is given."""


class BM25:
    """BM25 over stemmed words."""

    def index(self, texts: Sequence[str], cache: Path | None = None) -> Index:
        import bm25s

        def build() -> bm25s.BM25:
            engine = bm25s.BM25()
            # The filler matches no query, and keeps a text of stop words from having length zero.
            engine.index([terms or ["_"] for terms in search_terms(texts)], show_progress=False)
            return engine

        stored = cache / f"bm25-{digest(bm25s.__version__, list(texts))}" if cache else None
        engine = cached(stored, bm25s.BM25.load, build, bm25s.BM25.save)

        def search(queries: Sequence[str]) -> np.ndarray:
            terms = search_terms(queries)
            return np.stack([engine.get_scores_from_ids(engine.get_tokens_ids(own)) for own in terms])

        return search


class Hybrid:
    """A weighted sum of each retriever's scores, standardised per query."""

    def __init__(self, parts: Sequence[tuple[float, Retriever]]) -> None:
        self.parts = [(weight, retriever) for weight, retriever in parts if weight > 0]

    def index(self, texts: Sequence[str], cache: Path | None = None) -> Index:
        if len(texts) == 1:
            # A lone score is its own mean, so no retriever need run.
            return lambda queries: np.zeros((len(queries), 1), np.float32)
        indexes = [(weight, retriever.index(texts, cache)) for weight, retriever in self.parts]
        return lambda queries: np.sum([weight * standardised(index(queries)) for weight, index in indexes], axis=0)


def standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-6)


def best_first(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:count]
