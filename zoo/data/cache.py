"""Records and their features in one memory-mapped Arrow file."""

import inspect
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from filelock import FileLock

from zoo.data.features import Features, Featuriser
from zoo.data.sources import Split
from zoo.files import atomic, digest, file_digest
from zoo.progress import progress
from zoo.tasks.base import Task
from zoo.tasks.types import Collection, Record

_CHUNK = 256
_SOURCE_FOLDER = Path(__file__).parents[1]


def record_hash(record: Record) -> int:
    return xxhash.xxh3_64_intdigest(record.identity().encode()) >> 1


class FeatureFile:
    def __init__(self, path: Path, record_type: type[Record]) -> None:
        self.path, self.record_type = path, record_type

    @classmethod
    def of(
        cls,
        folder: Path,
        task: Task,
        split: Split,
        collection: Collection,
        featuriser: Featuriser,
        training: bool,
        labelled: bool,
    ) -> "FeatureFile":
        """Opens the cached file, building it first if no process has."""
        key = digest(
            _code_digest(featuriser),
            [file_digest(path) for path in split.files],
            [split.part, training, labelled],
            {name: passage.model_dump() for name, passage in collection.items()},
            [type(featuriser).__qualname__, featuriser.key()],
        )
        path = folder / f"{key}.arrow"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                if training:
                    featuriser.survey(split.records(task, collection, labelled, training))
                records = split.records(task, collection, labelled, training)
                with progress(f"Preparing {split.files[0].name}", iterable=records, unit=" records") as counted:
                    _write(path, _chunks(counted, featuriser, training))
        return cls(path, task.record_type)

    @cached_property
    def _table(self) -> pa.Table:
        return pa.ipc.open_file(pa.memory_map(str(self.path))).read_all()

    def __getstate__(self) -> dict[str, Any]:
        # A worker process maps the file again and does not receive a copy.
        return {"path": self.path, "record_type": self.record_type}

    def __len__(self) -> int:
        return len(self._table)

    def record(self, index: int) -> Any:
        return self.record_type.model_validate_json(self._table["record"][index].as_py())

    def features(self, index: int) -> Features:
        return {name: self._table[name][index].values.to_numpy() for name in self._table.column_names[1:]}

    def numbers(self, name: str) -> np.ndarray:
        """A feature that has one number per record."""
        return np.concatenate([chunk.flatten().to_numpy() for chunk in self._table[name].chunks])


def _code_digest(featuriser: Featuriser) -> list[str]:
    """Features outlive an upgrade only if the code that made them is unchanged."""
    folders = [
        *(_SOURCE_FOLDER / name for name in ("text", "tasks", "data")),
        Path(inspect.getfile(type(featuriser))).parent,
    ]
    return [file_digest(path) for folder in folders for path in sorted(folder.rglob("*.py"))]


def _chunks(records: Iterable[Record], featuriser: Featuriser, training: bool) -> Iterator[pa.RecordBatch]:
    remaining = iter(records)
    while chunk := list(islice(remaining, _CHUNK)):
        rows = featuriser.prepare(chunk, training)
        columns = {
            "record": pa.array([record.model_dump_json(exclude_defaults=True) for record in chunk], pa.large_string()),
            "hash": pa.array([[record_hash(record)] for record in chunk]),
        }
        for name in rows[0]:
            offsets = np.cumsum([0, *(len(row[name]) for row in rows)])
            columns[name] = pa.LargeListArray.from_arrays(offsets, np.concatenate([row[name] for row in rows]))
        yield pa.record_batch(columns)


def _write(path: Path, chunks: Iterator[pa.RecordBatch]) -> None:
    first = next(chunks)
    with atomic(path) as scratch, pa.OSFile(str(scratch), "wb") as sink, pa.ipc.new_file(sink, first.schema) as writer:
        for chunk in chain([first], chunks):
            writer.write_batch(chunk)
