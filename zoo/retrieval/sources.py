"""Whatever a user calls their documents, as texts and files that can be told to have changed."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zoo.documents import SUFFIXES, LeftOut, name_of
from zoo.documents.folders import walk_folder
from zoo.errors import UserError


class Document(NamedTuple):
    name: str
    text: str
    title: str = ""
    page: int | None = None
    is_rule: bool = False
    """One rule of a rule set, which a model that looks up rules reads whole."""


Source = Document | Path
"""A text, a file or a folder."""
Documents = str | Path | Document | Mapping[str, str] | Iterable[str | Path | Document | Mapping[str, Any]]
"""A mapping by itself is of name to text. In a list it is one document, with the plain form's `text` and `title`."""

_KEYS = ("text", "title", "name", "page")


class Survey(NamedTuple):
    """The sources as they are now. Each text and each file has a key, and keys sort in the order of reading."""

    items: dict[str, Document | str]
    stamps: dict[str, str]
    """Changes when the file does."""
    left_out: list[LeftOut]
    file_bytes: int


def sources(documents: Documents) -> list[Source]:
    """A string is always text, so that text from a stranger can never open a file."""
    items = _as_list(documents)
    titles = Counter(_title(item) for item in items if isinstance(item, Mapping))
    found: list[Source] = []
    for place, item in enumerate(items):
        if isinstance(item, Mapping):
            item = _from_mapping(item, place, titles)
        elif isinstance(item, str):
            if item.strip() and os.path.exists(os.path.expanduser(item)):
                raise UserError(f"{item!r} could be text or a path; pass Path({item!r}) to read it, or {{name: text}}")
            item = Document(str(place), item)
        if isinstance(item, Path):
            found.append(_existing(item.expanduser()))
        elif not isinstance(item, Document):
            raise UserError(f"document {place} is a {type(item).__name__}; give a string, a Path or a mapping")
        elif not isinstance(item.text, str):
            raise UserError(f"document '{item.name}' is a {type(item.text).__name__}; give its text as a string")
        else:
            name, text, title = map(encodable, (str(item.name), item.text, item.title))
            found.append(item._replace(name=name, text=text, title=title))
    return list(dict.fromkeys(found))


def _as_list(documents: Documents) -> list[Any]:
    if isinstance(documents, str | Path | Document):
        return [documents]
    if not isinstance(documents, Mapping):
        return list(documents)
    if documents.keys() == {"text", "title"}:
        return [documents]
    return [Document(str(name), text, str(name)) for name, text in documents.items()]


def _from_mapping(item: Mapping[str, Any], place: int, titles: Counter[str]) -> Document:
    """With no name it goes by its title, unless that is shared, or else by its place: as in the plain form."""
    if unknown := [key for key in item if key not in _KEYS]:
        raise UserError(f"document {place} has the unknown key {unknown[0]!r}; the keys are {', '.join(_KEYS)}")
    if "text" not in item:
        raise UserError(f"document {place} has no 'text'")
    title, name, page = _title(item), item.get("name"), item.get("page")
    if not isinstance(page, int | None):
        raise UserError(f"document {place} has the page {page!r}; give a whole number")
    if name is None:
        name = title if title and titles[title] == 1 else str(place)
    return Document(name, item["text"], title, page)


def _title(item: Mapping[str, Any]) -> str:
    title = item.get("title")
    return "" if title is None else str(title)


def encodable(text: str) -> str:
    """Half a surrogate pair, which JSON and file names allow, becomes `?`. Offsets hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def title_of(name: str) -> str:
    return re.sub(r"[_\s]+", " ", Path(name).stem)


def survey(given: Iterable[Source]) -> Survey:
    items: dict[str, Document | str] = {}
    stamps: dict[str, str] = {}
    left_out: list[LeftOut] = []
    size, seen = 0, set[str]()
    for place, source in enumerate(given):
        prefix = _prefix(place)
        if isinstance(source, Document):
            items[prefix], stamps[prefix] = source, "text"
            continue
        start = len(_start(source))
        for path in _files(source, left_out):
            if path in seen:
                continue
            seen.add(path)
            try:
                stat = os.stat(path)
            except OSError as error:
                left_out.append(LeftOut(name_of(path), f"could not be read: {error.strerror}"))
                continue
            key = prefix + (path[start:] if path.isascii() else name_of(path[start:]))
            items[key], stamps[key] = path, f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            size += stat.st_size
    return Survey(items, stamps, left_out, size)


class FileNames:
    """A file is stored under its key and shown by its path as given, so that all spellings of a path share an index."""

    def __init__(self, given: Sequence[Source]) -> None:
        self._paths = {_prefix(place): item for place, item in enumerate(given) if isinstance(item, Path)}

    def name(self, key: str) -> str:
        prefix, _, rest = key.partition(" ")
        path = self._paths[f"{prefix} "]
        return name_of(_start(path)) + rest if rest else name_of(path)

    def keys(self, name: str) -> list[str]:
        """The keys that a file of this name could have."""
        found = []
        for prefix, path in self._paths.items():
            start = name_of(_start(path))
            if name == name_of(path) or name.startswith(start):
                found.append(prefix + name[len(start) :])
        return found


def _prefix(place: int) -> str:
    return f"{place:08} "


def _start(folder: Path) -> str:
    """What the paths in the folder begin with."""
    return "" if folder == Path() else os.path.join(folder, "")


def _existing(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"{name_of(path)}: no such file or folder")
    return path


def _files(path: Path, left_out: list[LeftOut]) -> list[str]:
    if not _existing(path).is_dir():
        return [str(path)]
    files, others = walk_folder(path)
    if not files:
        example = f" ({others[0]})" if others else ""
        raise UserError(f"{name_of(path)}: holds no {', '.join(sorted(SUFFIXES))} files{example}")
    left_out += others
    return files
