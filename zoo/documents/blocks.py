"""What every reader gives: a document's text by page, and the typed blocks in it."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

MAX_DOCUMENT_CHARACTERS = 20_000_000
MAX_BLOCKS = 1_000_000
MAX_EDITS = 2_000_000
MAX_NESTING = 200

Kind = Literal["heading", "label", "paragraph", "item", "code", "row", "note"]
"""A `label` is a short line that reads like a heading but is not marked as one. A `note` is a footnote."""


class Edit(NamedTuple):
    """Characters `start:end` of the page are read as `text`."""

    start: int
    end: int
    text: str


class Block(NamedTuple):
    """Characters `start:end` of a page."""

    kind: Kind
    page: int | None
    start: int
    end: int
    headings: tuple[str, ...] = ()
    """The headings above the block, outermost first. A heading's path ends with itself."""
    edits: tuple[Edit, ...] = ()
    """Text and Markdown are cited as they were written, so their markup and wrapping are edited out for reading."""


class ParsedDocument(BaseModel):
    """`model_dump_json` and `model_validate_json` store and restore it."""

    pages: list[str]
    """A document without pages has one text."""
    blocks: list[Block]
    has_pages: bool = False
    title: str = ""
    """From front matter or HTML's `title`."""
    warnings: list[str] = []
    """What could not be read, such as scanned pages. They do not name the file."""

    def texts(self) -> dict[int | None, str]:
        """Text by page number for a document with pages, and otherwise under `None`."""
        return dict(enumerate(self.pages, 1)) if self.has_pages else {None: self.pages[0]}

    def text_of(self, page: int | None = None) -> str:
        """The text that offsets count in. Raises `KeyError` if there is no such page."""
        if page is None and not self.has_pages:
            return self.pages[0]
        if page is not None and self.has_pages and 1 <= page <= len(self.pages):
            return self.pages[page - 1]
        raise KeyError(page)

    def read(self, block: Block) -> str:
        """The block as a model reads it."""
        return edited(self.text_of(block.page), block.start, block.end, block.edits)


class Unreadable(Exception):
    """A reader's reason for refusing a document. The caller adds the document's name."""


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise Unreadable(f"more than {limit:,} {unit}; split it")


def edited(text: str, start: int, end: int, edits: tuple[Edit, ...]) -> str:
    """`text[start:end]` with the edits made."""
    parts = []
    for edit in edits:
        parts += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join(parts) + text[start:end]
