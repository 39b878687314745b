"""Records and their features in one Arrow table: a memory-mapped file in the cache, or else in memory."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock

from zoo.data.conversion import Item
from zoo.data.features import Features, Preparation
from zoo.data.trained_on import text_hash
from zoo.files import atomic, file_digest, remove
from zoo.tasks.base import Record, TaskRecord

_CHUNK = 256
_PACKAGE = Path(__file__).parents[1]
_TEXT_COLUMNS = ("record", "gold")


class FeatureTable:
    def __init__(self, source: Path | pa.Table, record_type: type[TaskRecord]) -> None:
        self.source, self.record_type = source, record_type
        self._table = pa.ipc.open_file(pa.memory_map(str(source))).read_all() if isinstance(source, Path) else source

    @classmethod
    def of(cls, path: Path | None, record_type: type[TaskRecord], chunks: Iterator[pa.RecordBatch]) -> "FeatureTable":
        """Opens the file at `path`. Only if no process has built it, or it is damaged, are the `chunks` made."""
        if path is None:
            return cls(pa.Table.from_batches(list(chunks)), record_type)
        with FileLock(path.with_suffix(".lock")):
            with suppress(OSError, pa.ArrowException):
                return cls(path, record_type)
            remove(path)
            _write(path, chunks)
        return cls(path, record_type)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process maps the file again and does not receive a copy.
        return FeatureTable, (self.source, self.record_type)

    def __len__(self) -> int:
        return len(self._table)

    def record(self, index: int) -> Any:
        return self.record_type.model_validate_json(self._table["record"][index].as_py())

    def gold(self, index: int, gold_type: type[Record]) -> Any:
        """What the metric scores, for the first record of an item."""
        text = self._table["gold"][index].as_py()
        return self.record(index) if text is None else gold_type.model_validate_json(text)

    def features(self, index: int) -> Features:
        names = (name for name in self._table.column_names if name not in _TEXT_COLUMNS)
        # Copies, since torch cannot take a view of a read-only file.
        return {name: self._table[name][index].values.to_numpy().copy() for name in names}

    def numbers(self, name: str) -> np.ndarray:
        """A feature that has one number per record. `item` is the number of the gold record that it serves."""
        return np.concatenate([chunk.flatten().to_numpy() for chunk in self._table[name].chunks])


def code_digest(*makers: object) -> list[str]:
    """Features outlive an upgrade only if the code that made them is unchanged."""
    folders = [_PACKAGE / name for name in ("text", "tasks", "documents", "retrieval", "datasets", "data")]
    paths = {path for folder in folders for path in folder.rglob("*.py")} | {_PACKAGE / "rows.py"}
    digests = []
    for cls in (cls for maker in makers for cls in type(maker).__mro__):
        try:
            file = Path(inspect.getfile(cls))
        except (TypeError, OSError):
            # A class typed into a notebook has no file, and its methods' bytecode stands in.
            methods = (value.__code__ for value in vars(cls).values() if inspect.isfunction(value))
            digests += [f"{code.co_code.hex()} {code.co_consts} {code.co_names}" for code in methods]
            continue
        paths |= set(file.parent.glob("*.py")) if file.is_relative_to(_PACKAGE / "models") else {file}
    return [*digests, *(file_digest(path) for path in sorted(paths) if path.is_file())]


def chunks_of(items: Iterable[Item], preparation: Preparation, training: bool) -> Iterator[pa.RecordBatch]:
    """Runs retrieval and the featuriser over the items' records. Training needs no gold records."""
    remaining = (
        (number, item.gold if place == 0 and not training else None, record)
        for number, item in enumerate(items)
        for place, record in enumerate(item.records)
    )
    for chunk in batched(remaining, _CHUNK):
        numbers, golds, given = zip(*chunk, strict=True)
        records = tuple(preparation.retrieval(given, training))
        rows = preparation.featuriser.prepare(records, training)
        golds = tuple(None if gold is record else gold for gold, record in zip(golds, records, strict=True))
        columns = {
            "record": pa.array(map(_as_json, records), pa.large_string()),
            "gold": pa.array(map(_as_json, golds), pa.large_string()),
            "item": pa.array([[number] for number in numbers]),
            "hash": pa.array([[text_hash(record.identity())] for record in given]),
            "format1_hash": pa.array([[text_hash(record.format1_identity())] for record in given]),
        }
        for name in rows[0]:
            offsets = np.cumsum([0, *(len(row[name]) for row in rows)])
            columns[name] = pa.LargeListArray.from_arrays(offsets, np.concatenate([row[name] for row in rows]))
        yield pa.record_batch(columns)


def _as_json(record: Record | None) -> str | None:
    return None if record is None else record.model_dump_json(exclude_defaults=True)


def _write(path: Path, chunks: Iterator[pa.RecordBatch]) -> None:
    # What an earlier process left when it was killed. The lock shows that nobody is still writing it.
    for leftover in path.parent.glob(f".{path.name}.*.partial"):
        remove(leftover)
    first = next(chunks)
    with atomic(path) as scratch, pa.OSFile(str(scratch), "wb") as sink, pa.ipc.new_file(sink, first.schema) as writer:
        for chunk in chain([first], chunks):
            writer.write_batch(chunk)
