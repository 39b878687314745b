"""Whatever a user calls their documents, as named texts and then passages."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from zoo.documents import (
    SUFFIXES,
    TEXT_SUFFIXES,
    LeftOut,
    ParsedDocument,
    UnreadableDocument,
    list_folder,
    name_of,
    read_file,
)
from zoo.errors import UserError
from zoo.files import cached, digest, index_folder
from zoo.retrieval.index import PassageIndex
from zoo.retrieval.rule_files import read_rules
from zoo.retrieval.search import Search
from zoo.tasks.types import Collection, Passage

MAX_PASSAGES = 1_000_000
_WORTH_CACHING = 200


class Document(NamedTuple):
    name: str
    text: str
    title: str = ""
    page: int | None = None
    is_rule: bool = False
    """One rule of a rule set, which a model that looks up rules reads whole."""


Source = Document | Path | LeftOut
Documents = str | Path | Document | Mapping[str, str] | Iterable[str | Path | Document]


def sources(documents: Documents) -> list[Source]:
    """Texts and files. A string is always text, so that text from a stranger can never open a file."""
    if isinstance(documents, Mapping):
        return [Document(str(name), text, str(name)) for name, text in documents.items()]
    found: list[Source] = []
    for place, item in enumerate([documents] if isinstance(documents, str | Path | Document) else documents):
        if isinstance(item, str):
            if item.strip() and os.path.exists(os.path.expanduser(item)):
                raise UserError(f"{item!r} could be text or a path; pass Path({item!r}) to read it, or {{name: text}}")
            found.append(Document(str(place), item))
        elif isinstance(item, Path):
            found += _files(item.expanduser())
        elif isinstance(item, Document):
            found.append(item)
        else:
            raise UserError(f"document {place} is a {type(item).__name__}; give a string, a Path or a Document")
    return list(dict.fromkeys(found))


def _files(path: Path) -> list[Source]:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    files, left_out = list_folder(path) if path.is_dir() else ([path], [])
    if not files:
        raise UserError(f"{path}: holds no {', '.join(sorted(SUFFIXES))} files")
    return [*files, *left_out]


def signature(items: Iterable[Source]) -> str:
    """Changes when any text or file does."""
    return digest([_stamp(item) if isinstance(item, Path) else item for item in items])


def _stamp(path: Path) -> list[str | int]:
    stat = path.stat()
    return [str(path), stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def title_of(name: str) -> str:
    return re.sub(r"[_\s]+", " ", Path(name).stem)


def _parsed(path: Path, cache: Path | None) -> ParsedDocument:
    stored = cache / f"blocks-{digest(_stamp(path))}.json" if cache and _is_slow_to_read(path) else None
    return cached(
        stored,
        read=lambda file: ParsedDocument.model_validate_json(file.read_bytes()),
        build=lambda: read_file(path),
        write=lambda document, file: file.write_text(document.model_dump_json(), encoding="utf-8"),
    )


def _is_slow_to_read(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES - TEXT_SUFFIXES


class Library:
    """Documents split for one task. Files and rule sets are indexed on disk; text given directly stays in memory."""

    def __init__(self, search: Search, items: list[Source]) -> None:
        files = [item for item in items if isinstance(item, Path)]
        on_disk = all(not isinstance(item, Document) or item.is_rule for item in items)
        cache = index_folder(signature(items)) if any(map(_is_slow_to_read, files)) else None
        self.left_out: list[LeftOut] = []
        self._texts: dict[tuple[str, int | None], str] = {}
        passages = [passage for item in items for passage in self._read(search, item, cache)]
        if not passages:
            raise UserError(str(self.left_out[0]) if self.left_out else "the documents hold no text")
        for item in self.left_out:
            logging.getLogger("zoo").warning(f"left out {item}")
        if len(passages) > MAX_PASSAGES:
            raise UserError(f"the documents hold more than {MAX_PASSAGES:,} passages")
        self.cache = index_folder(signature(items)) if on_disk and len(passages) >= _WORTH_CACHING else None
        self.index = PassageIndex(passages, self.cache)
        self.signature = signature(items)
        self.collection = _numbered(passages)

    def text_of(self, document: str, page: int | None = None) -> str:
        """The text that a piece of evidence's offsets count in."""
        return self._texts[document, page]

    def _read(self, search: Search, item: Source, cache: Path | None) -> Iterator[Passage]:
        if isinstance(item, LeftOut):
            self.left_out.append(item)
        elif isinstance(item, Document):
            # Half a surrogate pair becomes one other character, so offsets hold.
            text = item.text.encode(errors="replace").decode()
            self._keep(item.name, item.page, text)
            whole = Passage(document=item.name, text=text, title=item.title, page=item.page)
            yield from [whole] if item.is_rule and search.keeps_rules_whole else search.split(whole)
        elif item.suffix.lower() == ".json":
            for key, rule in read_rules(item).items():
                yield from self._read(search, Document(key, rule.text, is_rule=True), cache)
        else:
            name = name_of(item)
            try:
                document = _parsed(item, cache)
            except UnreadableDocument as error:
                self.left_out.append(LeftOut(name, error.reason))
                return
            self.left_out += [LeftOut(name, warning) for warning in document.warnings]
            for page, text in document.texts().items():
                self._keep(name, page, text)
            yield from search.passages(document, name, title_of(name))

    def _keep(self, name: str, page: int | None, text: str) -> None:
        if (name, page) in self._texts:
            raise UserError(f"two documents are named '{name}'")
        self._texts[name, page] = text


def _numbered(passages: list[Passage]) -> Collection:
    """A document's first passage has its name, and later ones `name#2` and so on."""
    collection: Collection = {}
    counts: dict[str, int] = {}
    for passage in passages:
        name = passage.document
        while name in collection:
            counts[passage.document] = counts.get(passage.document, 1) + 1
            name = f"{passage.document}#{counts[passage.document]}"
        collection[name] = passage
    return collection
