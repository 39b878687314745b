"""Whatever a user calls their documents, as named texts and then passages."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from zoo.errors import UserError
from zoo.files import cached, digest, index_folder
from zoo.retrieval.index import PassageIndex
from zoo.retrieval.rule_files import read_rules
from zoo.retrieval.search import Search
from zoo.tasks.types import Collection, Passage
from zoo.text.documents import SUFFIXES, TEXT_SUFFIXES, files_in, read_document

MAX_PASSAGES = 1_000_000
_WORTH_CACHING = 200


class Document(NamedTuple):
    name: str
    text: str
    title: str = ""
    page: int | None = None
    is_rule: bool = False
    """One rule of a rule set, which a model that looks up rules reads whole."""


Documents = str | Path | Document | Mapping[str, str] | Iterable[str | Path | Document]


def sources(documents: Documents) -> list[Document | Path]:
    """Texts and files. A string is always text, so that text from a stranger can never open a file."""
    if isinstance(documents, Mapping):
        return [Document(str(name), text, str(name)) for name, text in documents.items()]
    found: list[Document | Path] = []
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


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    files = files_in(path, SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path}: holds no {', '.join(sorted(SUFFIXES))} files")
    return files


def signature(items: Iterable[Document | Path]) -> str:
    """Changes when any text or file does."""
    return digest([_stamp(item) if isinstance(item, Path) else item for item in items])


def _stamp(path: Path) -> list[str | int]:
    stat = path.stat()
    return [str(path), stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def file_documents(path: Path, name: str, cache: Path | None = None) -> list[Document]:
    """One for each page of a PDF, each entry of a JSON object of id to text, or else one for the file."""
    if path.suffix.lower() == ".json":
        return [Document(key, rule.text, is_rule=True) for key, rule in read_rules(path).items()]
    stored = cache / f"text-{digest(_stamp(path))}.json" if cache and _is_slow_to_read(path) else None
    pages = cached(
        stored,
        read=lambda file: json.loads(file.read_bytes()),
        build=lambda: list(read_document(path).items()),
        write=lambda value, file: file.write_text(json.dumps(value)),
    )
    return [Document(name, text, re.sub(r"[_\s]+", " ", Path(name).stem), page) for page, text in pages]


def _is_slow_to_read(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES - TEXT_SUFFIXES


class Library:
    """Documents split for one task. Files and rule sets are indexed on disk; text given directly stays in memory."""

    def __init__(self, search: Search, items: list[Document | Path]) -> None:
        files = [item for item in items if isinstance(item, Path)]
        on_disk = all(isinstance(item, Path) or item.is_rule for item in items)
        cache = index_folder(signature(items)) if any(map(_is_slow_to_read, files)) else None
        self.documents = list(_read(items, cache))
        passages = [passage for item in self.documents for passage in _passages(search, item)]
        if not passages:
            raise UserError("the documents hold no text; a scanned PDF needs OCR first")
        if len(passages) > MAX_PASSAGES:
            raise UserError(f"the documents hold more than {MAX_PASSAGES:,} passages")
        self.cache = index_folder(signature(items)) if on_disk and len(passages) >= _WORTH_CACHING else None
        self.index = PassageIndex(passages, self.cache)
        self.signature = signature(items)
        self.collection = _numbered(passages)

    def text_of(self, document: str, page: int | None = None) -> str:
        """The text that a piece of evidence's offsets count in."""
        return {(item.name, item.page): item.text for item in self.documents}[document, page]


def _passages(search: Search, document: Document) -> list[Passage]:
    if document.is_rule and search.keeps_rules_whole:
        return [Passage(document=document.name, text=document.text)]
    return search.split(Passage(document=document.name, text=document.text, title=document.title, page=document.page))


def _read(items: Iterable[Document | Path], cache: Path | None) -> Iterator[Document]:
    names = set()
    for item in items:
        for document in file_documents(item, str(item), cache) if isinstance(item, Path) else [item]:
            if (document.name, document.page) in names:
                raise UserError(f"two documents are named '{document.name}'")
            names.add((document.name, document.page))
            # Half a surrogate pair becomes one other character, so offsets hold.
            yield document._replace(text=document.text.encode(errors="replace").decode())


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
