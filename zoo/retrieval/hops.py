"""Finds a multi-hop question's paragraphs among many."""

from zoo.retrieval.index import DocumentIndex, best, in_reading_order, summed
from zoo.tasks.types import Passage, Query
from zoo.text.mentions import PATTERN, find_mentions, plain

_FIRST_HOP = 10
_FOLLOWED = (2, 1)
"""How many paragraphs are reached from the best two of the first hop. More add time, and hardly any evidence."""
MOST_READ = _FIRST_HOP + sum(_FOLLOWED)
_CANDIDATES = 1_000


def two_hops(query: Query, index: DocumentIndex) -> list[Passage]:
    """The second paragraph often shares few words with the question, so it is sought by what the first mentions."""
    if index.store.count(MOST_READ + 1) <= MOST_READ:
        return in_reading_order(index.store.first())
    # The model ranks what it is given with a cross-encoder of its own.
    chosen = index.search(query, _FIRST_HOP, reranked=0)
    for first, count in zip(chosen[: len(_FOLLOWED)], _FOLLOWED, strict=False):
        text = first.passage.text
        (mentions,) = find_mentions(PATTERN, [text], [()])
        unmet = " ".join(word for word in plain(query.in_context(1)).split() if f" {word} " not in mentions.words)
        scores = summed(
            index.by_words(unmet, _CANDIDATES),
            index.by_words(" ".join(mentions.phrases), _CANDIDATES),
            index.by_title(text),
        )
        for hit in chosen:
            scores.pop(hit.id, None)
        chosen += index.store.hits(best(scores, count))
    return in_reading_order(chosen)
