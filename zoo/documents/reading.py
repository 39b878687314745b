"""Chooses the reader for a file, and words whatever goes wrong as one line that names it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.documents.blocks import MAX_DOCUMENT_CHARACTERS, ParsedDocument, Unreadable, check_limit
from zoo.documents.epub import read_epub
from zoo.documents.html import read_html
from zoo.documents.markdown import read_markdown
from zoo.documents.pdf import read_pdf
from zoo.documents.word import read_word
from zoo.documents.writing import folded
from zoo.errors import UserError

MAX_FILE_BYTES = 100_000_000
_MARKDOWN_SUFFIXES = frozenset({".md", ".markdown"})
TEXT_SUFFIXES = _MARKDOWN_SUFFIXES | {".txt", ".text", ".rst"}
_READERS: dict[str, Callable[[bytes], ParsedDocument]] = {
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".docx": read_word,
    ".epub": read_epub,
    ".pdf": read_pdf,
}
SUFFIXES = TEXT_SUFFIXES | set(_READERS)


class UnreadableDocument(UserError):
    """One document cannot be read, which need not stop the reading of others."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


def name_of(path: Path | str) -> str:
    """A path as text that can be printed and saved: a byte that is not UTF-8 is written as `\\xe9`."""
    return os.fsencode(path).decode(errors="backslashreplace")


def read_file(path: Path) -> ParsedDocument:
    """A file of a type that has no reader is taken for plain text."""
    return read_bytes(_contents(path), name_of(path))


def read_bytes(content: bytes, name: str) -> ParsedDocument:
    """The contents of a file, whose type is told by `name`. Raises `UnreadableDocument` if they hold no text."""
    suffix = os.path.splitext(name)[1].lower()
    with _blaming(name):
        check_limit(len(content), MAX_FILE_BYTES, "bytes")
        if suffix in _READERS:
            document = _READERS[suffix](content)
        else:
            document = read_markdown(_decoded(content), is_plain=suffix not in _MARKDOWN_SUFFIXES)
        if not document.blocks:
            raise Unreadable("; ".join(document.warnings) or "it holds no text")
    return document


def read_string(text: str, name: str = "the text") -> ParsedDocument:
    """Text or Markdown, which may be empty. Half a surrogate pair becomes `?`, so that offsets hold."""
    with _blaming(name):
        check_limit(len(text), MAX_DOCUMENT_CHARACTERS, "characters")
        return read_markdown(text.encode(errors="replace").decode())


def read_text(path: Path) -> str:
    """A text file as decoded: a BOM is dropped and line ends are kept."""
    content = _contents(path)
    with _blaming(name_of(path)):
        return _decoded(content)


def _contents(path: Path) -> bytes:
    with _blaming(name_of(path)):
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        return path.read_bytes()


def _decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unreadable("not UTF-8 text; save it as UTF-8") from error
    check_limit(len(text), MAX_DOCUMENT_CHARACTERS, "characters")
    return text


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise UnreadableDocument(name, str(error)) from error
    except ImportError as error:
        raise UnreadableDocument(name, 'reading it needs the extra: pip install ".[documents]"') from error
    except OSError as error:
        raise UnreadableDocument(name, f"could not be read: {error.strerror or error}") from error
    except Exception as error:
        # Parsers raise errors of many classes on a damaged file.
        raise UnreadableDocument(name, f"could not be read: {folded(str(error))[:200]}") from error
