"""Documents, their passages, words and vectors in one SQLite database, which processes may share."""

import json
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from zoo.documents import LeftOut
from zoo.errors import UserError
from zoo.tasks.types import Passage
from zoo.text.mentions import title_phrase
from zoo.text.terms import index_terms

FORMAT = 1
"""Part of an index's key. Raise it when the tables change."""

_TABLES = (
    "TABLE sources (source TEXT PRIMARY KEY, stamp TEXT, left_out TEXT) WITHOUT ROWID",
    "TABLE pages (source TEXT, document TEXT, page INTEGER, text TEXT)",
    "TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT, number INTEGER, title TEXT, passage TEXT)",
    "TABLE unembedded (id INTEGER PRIMARY KEY, characters INTEGER)",
    "TABLE vectors (serial INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER UNIQUE, vector BLOB)",
    # The words come stemmed and folded, so the tokenizer only has to split at spaces.
    "VIRTUAL TABLE words USING fts5(terms, tokenize=ascii)",
    "VIRTUAL TABLE vocabulary USING fts5vocab(words, row)",
    "UNIQUE INDEX page_by_name ON pages (document, page)",
    "INDEX page_by_source ON pages (source)",
    "INDEX passage_by_source ON passages (source, number)",
    "INDEX passage_by_title ON passages (title)",
)
_NO_PAGE = -1
_SECONDS_TO_WAIT = 120
_MOST_OF_ONE_TITLE = 100
_LISTED = "(SELECT value FROM json_each(?))"


class Contents(NamedTuple):
    """What one file or text gives."""

    passages: Sequence[Passage] = ()
    texts: Mapping[tuple[str, int | None], str] = {}
    """By document and page."""
    left_out: Sequence[LeftOut] = ()
    stamp: str = ""


class Hit(NamedTuple):
    id: int
    source: str
    number: int
    """Its place among its document's passages, from 0."""
    passage: Passage
    score: float = 0.0

    @property
    def name(self) -> str:
        """A document's first passage has its name, and later ones `name#2` and so on."""
        document = self.passage.document
        return f"{document}#{self.number + 1}" if self.number else document


def searched_text(passage: Passage) -> str:
    """A passage often says what it is about only in the headings above it."""
    path = passage.heading_path()
    return f"{path}: {passage.text}" if path else passage.text


class Store:
    """With no path it is in memory. Damage shows as `sqlite3.DatabaseError`.

    A document that is stored under its source's key is given back under `shown(key)`.
    """

    def __init__(self, path: Path | None = None, shown: Callable[[str], str] = str) -> None:
        self._shown = shown
        self._db = sqlite3.connect(
            path or ":memory:", timeout=_SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
        )
        self.close = weakref.finalize(self, self._db.close)
        # It can be built again, so nothing waits for the disk. Sorting must not put text in the system's temp folder.
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -100000")
        if not self._value("PRAGMA user_version"):
            with self.transaction(writing=True):
                if not self._value("PRAGMA user_version"):
                    for table in _TABLES:
                        self._db.execute(f"CREATE {table}")
                    self._db.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        """No other process's change shows within the block, and ours show all together or not at all."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        with self._db:
            yield

    def version(self) -> tuple[int, int]:
        """Changes when this process or another writes."""
        return self._value("PRAGMA data_version"), self._db.total_changes

    def add(self, contents: Mapping[str, Contents]) -> None:
        """Replaces whatever these sources gave before."""
        texts = [searched_text(passage) for item in contents.values() for passage in item.passages]
        words = zip(index_terms(texts), map(len, texts), strict=True)
        with self.transaction(writing=True):
            self.remove(contents)
            for source, item in contents.items():
                left_out = json.dumps(item.left_out) if item.left_out else None
                self._db.execute("INSERT INTO sources VALUES (?, ?, ?)", (source, item.stamp, left_out))
                self._add_pages(source, item.texts)
                self._add_passages(source, item.passages, words)

    def _add_pages(self, source: str, texts: Mapping[tuple[str, int | None], str]) -> None:
        for (name, page), text in texts.items():
            try:
                self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?)", (source, name, _page_key(page), text))
            except sqlite3.IntegrityError as error:
                raise UserError(f"two documents are named '{name}'") from error

    def _add_passages(self, source: str, passages: Sequence[Passage], words: Iterator[tuple[list[str], int]]) -> None:
        numbers: dict[str, int] = {}
        for passage, (terms, characters) in zip(passages, words, strict=False):
            number = numbers[passage.document] = numbers.get(passage.document, -1) + 1
            row = source, number, title_phrase(passage.title).strip(), passage.model_dump_json(exclude_defaults=True)
            key = self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            self._db.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (key, " ".join(terms)))
            self._db.execute("INSERT INTO unembedded VALUES (?, ?)", (key, characters))

    def remove(self, sources: Iterable[str]) -> None:
        listed = [json.dumps(list(sources))]
        with self.transaction(writing=True):
            keys = self._db.execute(f"SELECT id FROM passages WHERE source IN {_LISTED}", listed).fetchall()
            for table, column in (("words", "rowid"), ("unembedded", "id"), ("vectors", "id")):
                self._db.executemany(f"DELETE FROM {table} WHERE {column} = ?", keys)
            for table in ("passages", "pages", "sources"):
                self._db.execute(f"DELETE FROM {table} WHERE source IN {_LISTED}", listed)

    def stamps(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT source, stamp FROM sources"))

    def left_out(self) -> list[LeftOut]:
        rows = self._db.execute(
            "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM sources, json_each(left_out)"
        )
        return [LeftOut(self._shown(name), reason) for name, reason in rows]

    def text_of(self, document: str, page: int | None) -> str | None:
        return self._value("SELECT text FROM pages WHERE document = ? AND page = ?", document, _page_key(page))

    def names(self) -> list[str]:
        """Each document once, in the order of reading."""
        rows = self._db.execute("SELECT source, document FROM pages ORDER BY source, rowid")
        return [self._shown(source) if name == source else name for source, name in dict.fromkeys(rows)]

    def pages_of(self, document: str) -> list[int | None]:
        rows = self._db.execute("SELECT page FROM pages WHERE document = ? ORDER BY page", [document])
        return [None if page == _NO_PAGE else page for (page,) in rows]

    def count(self, most: int = -1) -> int:
        """The number of passages, counted no further than `most`."""
        return self._value("SELECT count(*) FROM (SELECT 1 FROM passages INDEXED BY passage_by_title LIMIT ?)", most)

    def first(self, count: int = -1) -> list[Hit]:
        """In the order of reading."""
        return self._hits("ORDER BY source, id LIMIT ?", count)

    def hits(self, keys: Sequence[int]) -> list[Hit]:
        found = {hit.id: hit for hit in self._hits(f"WHERE id IN {_LISTED}", json.dumps(keys))}
        return [found[key] for key in keys if key in found]

    def _hits(self, clause: str, value: Any) -> list[Hit]:
        rows = self._db.execute(f"SELECT id, source, number, passage FROM passages {clause}", [value]).fetchall()
        return [Hit(key, source, number, self._passage(source, text)) for key, source, number, text in rows]

    def _passage(self, source: str, text: str) -> Passage:
        try:
            passage = Passage.model_validate_json(text)
        except ValidationError as error:
            raise sqlite3.DatabaseError("a passage is damaged") from error
        return passage.model_copy(update={"document": self._shown(source)}) if passage.document == source else passage

    def titled(self, phrases: Iterable[str]) -> set[int]:
        """The passages whose title is one of the phrases."""
        query = f"SELECT value FROM {_LISTED} WHERE value IN (SELECT title FROM passages)"
        titles = self._db.execute(query, [json.dumps(list(phrases))]).fetchall()
        query = f"SELECT id FROM passages WHERE title = ? LIMIT {_MOST_OF_ONE_TITLE}"
        return {key for title in titles for (key,) in self._db.execute(query, title)}

    def frequency(self, term: str) -> int:
        """How many passages hold the term."""
        return self._value("SELECT doc FROM vocabulary WHERE term = ?", term) or 0

    def bm25(self, terms: Sequence[str], count: int, most_scored: int) -> dict[int, float]:
        """The best passages that hold any of the terms."""
        matches = "SELECT rowid, -bm25(words) AS score FROM words WHERE words MATCH ? LIMIT ?"
        query = " OR ".join(f'"{term}"' for term in terms)
        ranked = f"SELECT * FROM ({matches}) ORDER BY score DESC LIMIT ?"
        return dict(self._db.execute(ranked, (query, most_scored, count)))

    def unembedded(self, most: int) -> dict[int, int]:
        """The lengths of the passages that have no vector yet, the newest first."""
        return dict(self._db.execute("SELECT id, characters FROM unembedded ORDER BY id DESC LIMIT ?", [most]))

    def count_unembedded(self) -> int:
        return self._value("SELECT count(*) FROM unembedded")

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        with self.transaction(writing=True):
            for key, vector in vectors.items():
                # Another process may have embedded or removed the passage meanwhile.
                if self._db.execute("DELETE FROM unembedded WHERE id = ?", [key]).rowcount:
                    self._db.execute("INSERT INTO vectors VALUES (NULL, ?, ?)", (key, vector))

    def vectors_after(self, serial: int, count: int) -> list[tuple[int, int, bytes]]:
        """Serial numbers, passage ids and vectors, in the order that they were added."""
        return self._db.execute("SELECT * FROM vectors WHERE serial > ? ORDER BY 1 LIMIT ?", (serial, count)).fetchall()

    def with_vectors(self, keys: Sequence[int]) -> set[int]:
        return {key for (key,) in self._db.execute(f"SELECT id FROM vectors WHERE id IN {_LISTED}", [json.dumps(keys)])}

    def _value(self, query: str, *values: Any) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None


def _page_key(page: int | None) -> int:
    """NULLs would all count as different pages."""
    return _NO_PAGE if page is None else page
