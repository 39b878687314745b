"""One split of one source, read, checked and featurised for a model."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import pyarrow as pa

from zoo.data.cache import FeatureTable, chunks_of, code_digest
from zoo.data.conversion import Converter, Item
from zoo.data.features import Preparation
from zoo.data.results import Result
from zoo.data.sources import Split
from zoo.data.trained_on import TrainedOn
from zoo.datasets.reading import read_records
from zoo.errors import UserError
from zoo.files import digest, file_digest, index_folder, optional_cache
from zoo.progress import progress
from zoo.retrieval.library import Library
from zoo.tasks.base import Record, Task
from zoo.tasks.types import Answer, Collection

log = logging.getLogger("zoo")

_MOST_HELD_OUT = 1_000

Purpose = Literal["training", "scoring", "predicting"]


class Preparer(Protocol):
    """What the data needs of a model's pipeline."""

    task: Task

    def preparation(self, collection: Collection, cache: Path | None = None) -> Preparation: ...


class PreparedSplit:
    def __init__(
        self,
        name: str,
        split: Split,
        purpose: Purpose,
        model: Preparer,
        collection: Collection,
        library: Library | None,
    ) -> None:
        self.name, self.split, self.dataset, self.purpose = name, split, split.dataset, purpose
        self.collection, self._library = collection, library
        self._convert = Converter(self.dataset, model.task, collection, library)
        texts = {key: passage.model_dump() for key, passage in collection.items()}
        self.preparation = model.preparation(collection, index_folder(digest(texts)) if collection else None)
        # Questions to predict are seldom seen twice. They stay in memory, so that no kill can leave them on disk.
        folder = None if purpose == "predicting" else optional_cache("features")
        path = folder / f"{self._key(texts)}.arrow" if folder else None
        self.table = FeatureTable.of(path, model.task.record_type, self._chunks())
        self.indices = np.arange(len(self.table))
        """The records in use."""

    def _key(self, collection: dict[str, Any]) -> str:
        retrieval, featuriser = self.preparation
        files = [*self.split.files, *filter(None, [self.split.companion])]
        return digest(
            code_digest(self.dataset, retrieval, featuriser),
            [file_digest(path) for path in files],
            [self.dataset.name, self.split.part, self.purpose, self._library.signature if self._library else None],
            collection,
            [type(featuriser).__qualname__, retrieval.key(), featuriser.key()],
        )

    def _chunks(self) -> Iterator[pa.RecordBatch]:
        training = self.purpose == "training"
        if training:
            self.preparation.retrieval.scan_training_set(record for item in self._items() for record in item.records)
        with progress(f"Preparing {self.split.files[0].name}", iterable=self._items(), unit=" records") as items:
            chunks = chunks_of(items, self.preparation, training)
            if (first := next(chunks, None)) is None:
                raise UserError(f"{self.split.files[0]}: no record's evidence was found in the documents")
            yield first
            yield from chunks

    def _items(self) -> Iterator[Item]:
        training, every, count = self.purpose == "training", self.dataset.hold_out_every, 0

        def is_in_part(number: int) -> bool:
            is_held = number % every == 2 and number < every * _MOST_HELD_OUT
            return self.split.part == "all" or is_held == (self.split.part == "held")

        def expect(golds: list[Record]) -> None:
            self._convert.expect([gold for number, gold in enumerate(golds, count + 1) if is_in_part(number)])

        def convert(gold: Record) -> Item | None:
            nonlocal count
            count += 1
            if not is_in_part(count):
                return None
            item = self._convert(gold, training)
            for record in item.records:
                record.check(self.collection, training)
            return item

        # A batch rounds a little differently, and a question that is scored must get what it would get alone.
        ahead = expect if training and self._library else None
        labelled = self.purpose != "predicting"
        yield from filter(None, read_records(self.dataset, self.split.files, labelled, convert, ahead))
        if self.split.part != "all" and count < 2:
            raise UserError(f"{self.split.files[0]}: one record is too few to train and validate on; give --data.dev")

    def hashes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table.numbers("hash"), self.table.numbers("format1_hash")

    def looks_up_text(self) -> bool:
        """Whether any record is answered from the collection."""
        return bool(self.collection) and any(self.table.record(int(i)).needs_collection() for i in self.indices)

    def leave_out(self, trained_on: TrainedOn) -> None:
        """Drops each gold record that the model has seen, in whole or in part."""
        items = self.table.numbers("item")
        seen = np.unique(items[trained_on.holds(*self.hashes())])
        self.indices = np.flatnonzero(~np.isin(items, seen))
        if not len(self.indices):
            raise UserError(
                f"the model was trained on all of the records of {self.name}; --data.keep_trained true scores them"
            )
        if len(seen):
            log.warning(
                f"Left out {len(seen):,} of {len(np.unique(items)):,} records that the model was trained on "
                "(--data.keep_trained true scores them)"
            )

    def keep_evenly(self, most: int) -> None:
        """Keeps about that many records, spread over the file, since neighbours are often about the same text."""
        items = self.table.numbers("item")
        numbers = np.unique(items)
        # A gold record, such as a conversation that is read turn by turn, stays whole.
        count = min(len(numbers), max(1, most * len(numbers) // len(items)))
        kept = numbers[np.linspace(0, len(numbers), count, endpoint=False).astype(int)]
        self.indices = np.flatnonzero(np.isin(items, kept))

    def records(self) -> list[Any]:
        """As the model reads them."""
        return [self.table.record(int(index)) for index in self.indices]

    @cached_property
    def _gold(self) -> list[Record]:
        firsts = np.unique(self.table.numbers("item")[self.indices], return_index=True)[1]
        return [self.table.gold(int(index), self.dataset.record_type) for index in self.indices[firsts]]

    def result(self, answers: Sequence[Answer]) -> Result:
        """The gold records that were answered in full, with their answers, in the order of the file."""
        by_id = {answer.id: answer for answer in answers}
        records = [record for record in self._gold if all(key in by_id for key in record.answer_ids())]
        return Result(self.name, self.dataset, records, [by_id[key] for item in records for key in item.answer_ids()])
