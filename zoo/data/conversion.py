"""A data set's records as a model reads them: in its task's form, and searched where the text is too long."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from zoo.datasets.base import DataSet
from zoo.retrieval.index import PassageIndex
from zoo.retrieval.library import Library
from zoo.retrieval.retrievers import best_first
from zoo.retrieval.search import search_for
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
        self._last_index = PassageIndex([])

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

    def _from_plain(self, example: Example, task: Task, training: bool) -> TaskRecord:
        ((query, documents),) = example.queries()
        if not documents:
            raise ValueError("field 'documents': missing; or give the folder to answer from as --docs")
        passages = _split(task, documents)
        query = replace(query, support=find_quotes(example.evidence, passages))
        if not search_for(task).can_read(passages):
            query = replace(query, support=find_quotes(example.quotes(), passages))
            passages = _searched(task, query, self._index(passages), training)
        return task.record_type.from_query(query, passages)

    def _converted(self, query: Query, documents: Sequence[Passage], training: bool) -> TaskRecord:
        passages = _split(self.task, documents)
        if len(passages) > _MOST_PASSAGES or not search_for(self.task).can_read(passages):
            passages = _searched(self.task, query, self._index(passages), training)
        return self.task.record_type.from_query(query, passages).answered_as(query.id)

    def _from_folder(self, example: Example, library: Library, training: bool) -> Item:
        ((query, documents),) = example.queries()
        if documents:
            raise ValueError("field 'documents': a record that brings its own text cannot be answered from --docs")
        query = replace(query, support=_locate(example, library.index))
        passages = _searched(self.task, query, library.index, training)
        record = self.task.record_type.from_query(query, passages).answered_as(query.id)
        if self.task.uses_collection:
            quoted = (name for name, rule in library.collection.items() if holds(rule, query.support))
            gold_rule = next(quoted, None) if query.support else None
            record = record.model_copy(update={"gold_rule": gold_rule})
            return Item(example, [] if training and gold_rule is None else [record])
        found = any(holds(passage, query.support) for passage in passages) if query.support else None
        return Item(example.model_copy(update={"found": found}), [record])

    def _index(self, passages: list[Passage]) -> PassageIndex:
        """Neighbouring questions are usually about the same text."""
        if passages != self._last_index.passages:
            self._last_index = PassageIndex(passages)
        return self._last_index


def _split(task: Task, documents: Sequence[Passage]) -> list[Passage]:
    passages = [passage for document in documents for passage in search_for(task).split(document)]
    return passages or [Passage(document=documents[0].document, text="")]


def _searched(task: Task, query: Query, index: PassageIndex, training: bool) -> list[Passage]:
    found = search_for(task).find(query, index)
    if training and found and query.support and not any(holds(passage, query.support) for passage in found):
        documents = {item.document for item in query.support}
        gold = [
            passage for passage in index.passages if passage.document in documents and holds(passage, query.support)
        ]
        # In the documents' order, so that its place does not give the gold passage away.
        found = sorted(
            [*found, *gold[:_MOST_GOLD_PASSAGES]], key=lambda item: (item.document, item.page or 0, item.start)
        )
    return found


def _locate(example: Example, index: PassageIndex) -> list[Evidence]:
    """Where the example's quotes stand in the folder. One that runs over a passage's end is found by its sentences."""
    support = []
    for quote in example.quotes():
        ranked = best_first(index.scores(f"{example.question} {quote} {quote}"), _PASSAGES_SEARCHED_FOR_A_QUOTE)
        passages = [index.passages[number] for number in ranked]
        if example.document:
            passages = [item for item in passages if _is_file(item.document, example.document)] or passages
        sentences = [text for text in re.split(r"(?<=[.!?:])\s", quote) if len(text.split()) > 3]
        support += find_quotes([quote], passages) or find_quotes(sentences, passages)
    return support


def _is_file(path: str, name: str) -> bool:
    parts = PurePath(name).parts
    return PurePath(path).parts[-len(parts) :] == parts
