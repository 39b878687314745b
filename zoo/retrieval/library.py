"""A user's documents, with an index that follows their files."""

import logging
import os
import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from zoo.documents import LeftOut
from zoo.errors import UserError
from zoo.files import digest, file_digest, index_folder, remove
from zoo.progress import progress
from zoo.retrieval.contents import read_contents
from zoo.retrieval.encoders import SearchModels
from zoo.retrieval.index import DocumentIndex
from zoo.retrieval.search import Found, Search
from zoo.retrieval.sources import Document, FileNames, Source, Survey, sources, survey
from zoo.retrieval.store import FORMAT, Contents
from zoo.tasks.types import Collection, Passage, Query

__all__ = ["Document", "Library", "sources"]

log = logging.getLogger("zoo")

MAX_PASSAGES = 2_000_000
# Only a few indexes are kept, and a small one must not push out one that took an hour.
_BYTES_WORTH_KEEPING = 10_000
_PASSAGES_AT_ONCE = 2_000
_MOST_NAMED = 10


class Library:
    """Documents split for one task. Files are indexed on disk; with any text given directly, all stays in memory."""

    def __init__(self, search: Search, items: Sequence[Source], models: SearchModels | None = None) -> None:
        if not items:
            raise UserError("there are no documents to answer from; give some (--docs on the command line)")
        self._search, self._items, self._models = search, list(items), models or SearchModels()
        self._places, self._names = _places(items), FileNames(items)
        self._lock = threading.RLock()
        self.left_out: list[LeftOut] = []
        """The files and pages that were not read, each with the reason."""
        self._survey = survey(items)
        self._file = self._index_file()
        self._index: DocumentIndex | None = None
        self._inode: int | None = None
        self._in_step: Any = None
        """The state of the files and of the store when they last agreed."""
        self._has_said_behind = False
        self.using(self._update)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process opens the index again.
        return Library, (self._search, self._items, self._models)

    def is_of(self, items: Sequence[Source]) -> bool:
        return list(items) == self._items and _places(items) == self._places

    def refresh(self) -> None:
        """Reads the files that are new or changed, and forgets those that are gone."""
        with self._lock:
            self._survey = survey(self._items)
            self.using(self._update)
            if self._file:
                # The cache keeps the indexes that were used last.
                with suppress(OSError):
                    os.utime(self._file.parent)

    def search(self, question: Query | str, count: int = 5) -> list[Passage]:
        """The best passages first."""
        return [hit.passage for hit in self.using(lambda index: index.search(question, count))]

    def find(self, query: Query, training: bool = False) -> Found:
        """What a model is to read."""
        found = self.using(partial(self._search.run_in_training if training else self._search.run, query))
        if not (found.passages or found.shortlist):
            raise UserError("the documents hold no text")
        if not self._has_said_behind and self.using(DocumentIndex.is_behind):
            self._has_said_behind = True
            remedy = "zoo index" if self._file else "library.embed()"
            log.warning(f"{self.unembedded:,} passages are found by words alone until embedded; `{remedy}` does that")
        return found

    def embed(self, most: int | None = None) -> int:
        """Embeds the passages that a search would not wait for, or `most` of them. Gives their number."""
        if most is not None:
            return self.using(lambda index: index.embed(most))
        count = self.unembedded
        self.using(DocumentIndex.embed_all)
        return count

    def text_of(self, document: str, page: int | None = None) -> str:
        """The text that a piece of evidence's offsets count in."""
        with self._lock:
            for stored in (*self._names.keys(document), document):
                if (text := self.using(partial(_text_of, stored, page))) is not None:
                    return text
        raise KeyError((document, page))

    def names(self) -> list[str]:
        """The documents that were read, as evidence names them."""
        return self.using(lambda index: index.store.names())

    def pages_of(self, document: str) -> list[int | None]:
        """`[None]` for a document without pages, and nothing for a name that no document has."""
        for stored in (*self._names.keys(document), document):
            if pages := self.using(partial(_pages_of, stored)):
                return pages
        return []

    @property
    def size(self) -> int:
        """The number of passages."""
        return self.using(lambda index: index.store.count())

    @property
    def unembedded(self) -> int:
        return self.using(lambda index: index.store.count_unembedded())

    @property
    def is_on_disk(self) -> bool:
        return self._file is not None

    @property
    def collection(self) -> Collection:
        """Every passage by name, all in memory."""
        return {hit.name: hit.passage for hit in self.using(lambda index: index.store.first())}

    @property
    def signature(self) -> str:
        """Changes when a search's results could."""
        missing = self.unembedded if self.using(DocumentIndex.is_behind) else 0
        return digest(
            self._places, self._survey.items, self._survey.stamps, self._models.keys(), self._models.in_onnx, missing
        )

    def using[T](self, work: Callable[[DocumentIndex], T]) -> T:
        """Does `work` with the index. A damaged one is built again, and in memory if the disk fails twice."""
        with self._lock:
            for is_retry in (False, True):
                try:
                    return work(self._opened())
                # A damaged page can make SQLite's own message undecodable.
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    if self._file is None:
                        raise
                    self._discard(error, is_retry)
            return work(self._opened())

    def _opened(self) -> DocumentIndex:
        if self._index and self._file and _inode(self._file) != self._inode:
            # The cache was cleared, or another process has built the index again.
            self._index.store.close()
            self._index, self._file = None, self._index_file()
        if self._index is None:
            self._index, self._in_step = DocumentIndex(self._file, self._models, self._names.name), None
            self._inode = _inode(self._file) if self._file else None
            self._update(self._index)
        return self._index

    def _discard(self, error: Exception, is_retry: bool) -> None:
        assert self._file
        if self._index:
            self._index.store.close()
        self._index = None
        code = getattr(error, "sqlite_errorcode", 0)
        # An index that is only locked, or that another process has replaced, is sound.
        if code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY_DBMOVED):
            remove(self._file.parent)
        self._file = None if is_retry or code == sqlite3.SQLITE_BUSY else self._index_file()
        log.warning(f"the index could not be used ({error}), and is built again{'' if self._file else ' in memory'}")

    def _index_file(self) -> Path | None:
        if any(isinstance(item, Document) for item in self._items) or self._survey.file_bytes < _BYTES_WORTH_KEEPING:
            return None
        cutter = type(self._search).__qualname__
        folder = index_folder(digest(FORMAT, _reading_key(), cutter, self._places, self._models.keys()[0]))
        return folder / "index.sqlite" if folder else None

    def _update(self, index: DocumentIndex) -> None:
        now, store = self._survey, index.store
        if self._in_step == (now.stamps, now.left_out, store.version()):
            return
        kept = store.stamps()
        if stale := [key for key, stamp in kept.items() if now.stamps.get(key) != stamp]:
            index.remove(stale)
        self._add(index, now, [key for key, stamp in now.stamps.items() if kept.get(key) != stamp])
        left_out = sorted([*now.left_out, *store.left_out()])
        if not store.count(1):
            self.left_out = left_out
            reasons = [item for item in left_out if item not in now.left_out]
            raise UserError("; ".join(summary(reasons)) or "the documents hold no text")
        for line in summary(sorted(set(left_out) - set(self.left_out))):
            log.warning(f"left out {line}")
        self.left_out = left_out
        self._in_step = now.stamps, now.left_out, store.version()

    def _add(self, index: DocumentIndex, now: Survey, keys: list[str]) -> None:
        """In batches, so that memory stays flat and an interrupted reading is not lost."""
        total, batch, size = index.store.count(), dict[str, Contents](), 0
        with progress("Reading", iterable=keys, unit=" files") as counted:
            for key in counted:
                batch[key] = read_contents(self._search, key, now.items[key], now.stamps[key])
                size += len(batch[key].passages)
                if total + size > MAX_PASSAGES:
                    raise UserError(f"the documents hold more than {MAX_PASSAGES:,} passages")
                if size >= _PASSAGES_AT_ONCE or key == keys[-1]:
                    index.add(batch)
                    total, batch, size = total + size, {}, 0


def summary(left_out: Sequence[LeftOut], most: int = _MOST_NAMED) -> list[str]:
    """A line for each, or if they are many a line for each reason. Rare reasons come first, being the most telling."""
    if len(left_out) <= most:
        return list(map(str, left_out))
    counts = Counter(item.reason for item in left_out)
    reasons = sorted(counts, key=counts.__getitem__)
    lines = []
    for reason in reasons[:most]:
        names = [item.name for item in left_out if item.reason == reason]
        others = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        lines.append(f"{', '.join(names[:3])}{others}: {reason}")
    if rest := sum(counts[reason] for reason in reasons[most:]):
        lines.append(f"{rest:,} more, for other reasons")
    return lines


def _text_of(document: str, page: int | None, index: DocumentIndex) -> str | None:
    return index.store.text_of(document, page)


def _pages_of(document: str, index: DocumentIndex) -> list[int | None]:
    return index.store.pages_of(document)


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _places(items: Sequence[Source]) -> list[str]:
    return [os.path.realpath(item) for item in items if isinstance(item, Path)]


@cache
def _reading_key() -> str:
    """An index outlives an upgrade only if the code that read and cut the files is unchanged."""
    package = Path(__file__).parents[1]
    names = [f"text/{name}.py" for name in ("terms", "sentences", "paragraphs")]
    names += [f"retrieval/{name}.py" for name in ("contents", "search", "store")]
    files = [*sorted(package.glob("documents/*.py")), *(package / name for name in names)]
    return digest([file_digest(file) for file in files if file.is_file()], unicodedata.unidata_version)
