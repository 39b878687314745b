"""A data set's records as a model reads them: in its task's form, and searched where the text is too long."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

from zoo.datasets.base import DataSet
from zoo.retrieval.index import DocumentIndex, best, summed
from zoo.retrieval.library import Library
from zoo.retrieval.search import search_for
from zoo.retrieval.store import Hit
from zoo.tasks.base import Record, Task, TaskRecord
from zoo.tasks.example import Example
from zoo.tasks.quotes import find_quotes, holds
from zoo.tasks.types import Collection, Evidence, Passage, Query

# A text that was not written as a list of passages for this task, such as a whole paper, is searched beyond this many.
_MOST_PASSAGES = 32
_MOST_GOLD_PASSAGES = 2
_PASSAGES_SEARCHED_FOR_A_QUOTE = 50


class Item(NamedTuple):
    gold: Record
    """What the data set's metric scores."""
    records: list[TaskRecord]
    """What the model reads to answer it."""


class Converter:
    def __init__(self, dataset: DataSet, task: Task, collection: Collection, library: Library | None = None) -> None:
        self.dataset, self.task, self.collection, self.library = dataset, task, collection, library
        self._last: tuple[list[Passage], DocumentIndex] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __call__(self, gold: Record, training: bool = False) -> Item:
        """In training, a passage with the evidence is added wherever the search missed it."""
        if isinstance(gold, Example) and self.library:
            return self._from_folder(gold, self.library, training)
        if isinstance(gold, Example) and self.dataset.task:
            gold = self._from_plain(gold, self.dataset.task, training)
        if isinstance(gold, self.task.record_type) and not gold.is_too_long():
            records = [gold]
        elif isinstance(gold, Example):
            records = [self._from_plain(gold, self.task, training).answered_as(gold.id)]
        else:
            records = [self._converted(query, documents, training) for query, documents in gold.queries()]
        return Item(gold, records)

    def expect(self, golds: Sequence[Record]) -> None:
        """Says which records come next, so that their searches can share work."""
        if self.library:
            queries = [query for gold in golds if isinstance(gold, Example) for query, _ in gold.queries()]
            self.library.using(lambda index: index.expect(queries))

    def _from_plain(self, example: Example, task: Task, training: bool) -> TaskRecord:
        ((query, documents),) = example.queries()
        if not documents:
            raise ValueError("field 'documents': missing; or give the folder to answer from as --docs")
        passages = _split(task, documents)
        query = replace(query, support=find_quotes(example.evidence, passages))
        if not search_for(task).can_read(passages):
            query = replace(query, support=find_quotes(example.quotes(), passages))
            passages = self._searched(task, query, passages, training)
        return task.record_type.from_query(query, passages)

    def _converted(self, query: Query, documents: Sequence[Passage], training: bool) -> TaskRecord:
        passages = _split(self.task, documents)
        if len(passages) > _MOST_PASSAGES or not search_for(self.task).can_read(passages):
            passages = self._searched(self.task, query, passages, training)
        return self.task.record_type.from_query(query, passages).answered_as(query.id)

    def _from_folder(self, example: Example, library: Library, training: bool) -> Item:
        ((query, documents),) = example.queries()
        if documents:
            raise ValueError("field 'documents': a record that brings its own text cannot be answered from --docs")
        support, quoted = library.using(lambda index: _locate(example, index))
        query, passages, shortlist = library.find(replace(query, support=support), training)
        if training:
            passages = _with_gold(passages, query, [hit.passage for hit in quoted])
        record = self.task.record_type.from_query(query, passages).answered_as(query.id).as_searched()
        if self.task.uses_collection:
            gold_rule = quoted[0].name if quoted else None
            scores = {hit.name: hit.score for hit in shortlist}
            if training and gold_rule:
                scores.setdefault(gold_rule, min(scores.values()))
            record = record.model_copy(update={"gold_rule": gold_rule, "shortlist": scores})
            return Item(example, [] if training and gold_rule is None else [record])
        found = any(holds(passage, query.support) for passage in passages) if query.support else None
        return Item(example.model_copy(update={"found": found}), [record])

    def _searched(self, task: Task, query: Query, passages: list[Passage], training: bool) -> list[Passage]:
        """By words alone, which needs no model. Neighbouring questions are usually about the same text."""
        if self._last is None or self._last[0] != passages:
            self._last = passages, DocumentIndex.of(passages)
        found = search_for(task).find(query, self._last[1])
        return _with_gold(found, query, passages) if training else found


def _split(task: Task, documents: Sequence[Passage]) -> list[Passage]:
    passages = [passage for document in documents for passage in search_for(task).split(document)]
    return passages or [Passage(document=documents[0].document, text="")]


def _with_gold(found: list[Passage], query: Query, passages: Sequence[Passage]) -> list[Passage]:
    if not (found and query.support) or any(holds(passage, query.support) for passage in found):
        return found
    documents = {item.document for item in query.support}
    gold = [passage for passage in passages if passage.document in documents and holds(passage, query.support)]
    # In the documents' order, so that its place does not give the gold passage away.
    return sorted([*found, *gold[:_MOST_GOLD_PASSAGES]], key=lambda item: (item.document, item.page or 0, item.start))


def _locate(example: Example, index: DocumentIndex) -> tuple[list[Evidence], list[Hit]]:
    """Where the example's quotes stand in the folder, and the passages that hold them.

    A quote that runs over a passage's end is found by its sentences.
    """
    support: list[Evidence] = []
    quoted: dict[int, Hit] = {}
    for quote in example.quotes():
        scores = summed(index.by_words(quote), index.by_words(f"{example.question} {quote}"))
        hits = index.store.hits(best(scores, _PASSAGES_SEARCHED_FOR_A_QUOTE))
        if example.document:
            hits = [hit for hit in hits if _is_file(hit.passage.document, example.document)] or hits
        passages = [hit.passage for hit in hits]
        sentences = [text for text in re.split(r"(?<=[.!?:])\s", quote) if len(text.split()) > 3]
        support += find_quotes([quote], passages) or find_quotes(sentences, passages)
        quoted |= {hit.id: hit for hit in hits if holds(hit.passage, support)}
    return support, list(quoted.values())


def _is_file(path: str, name: str) -> bool:
    parts = PurePath(name).parts
    return PurePath(path).parts[-len(parts) :] == parts
