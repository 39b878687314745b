"""Reads a Word file as it would be with every tracked change accepted."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from zoo.documents.archives import main_part, open_archive, related_parts, xml_of
from zoo.documents.blocks import ParsedDocument, Unreadable
from zoo.documents.outline import reads_like_title
from zoo.documents.tables import Cell, table_parts
from zoo.documents.word_styles import Numbering, Styles, is_on, value
from zoo.documents.writing import Part, folded, subscript, superscript, write

# A `Fallback` repeats the `Choice` before it for older versions of Word, and `rt` is a pronunciation guide.
_UNSEEN = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"})
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_KINDS = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
_CODE_STYLES = frozenset({"code", "source code", "html preformatted", "preformatted text"})
# The Symbol font's signs that change what a number means, and Wingdings' ticks and boxes.
_SYMBOLS = {
    "Symbol": dict(zip("-abmDWp£³°±´¸¹»", "−αβμΔΩπ≤≥°±×÷≠≈", strict=True)),
    "Wingdings": dict(zip("o¨ûüýþ", "☐☐✗✓☒☑", strict=True)),
}
_BOLD_HEADING_LEVEL = 11
_DEEPEST_FIELD = 20


class _Run(NamedTuple):
    text: str
    position: str | None = None
    is_bold: bool = True


def read_word(content: bytes) -> ParsedDocument:
    with open_archive(content) as archive:
        main = main_part(archive)
        related = related_parts(archive, main).values()
        parts = {kind: xml_of(archive, name) for kind, name in related if kind in _Reader.PARTS}
        body = xml_of(archive, main).find("body")
    if body is None:
        raise Unreadable("could not be read: it is not a Word document")
    document = write(_Reader(parts).blocks(body))
    if body.find(".//altChunk") is not None:
        document.warnings.append("an embedded document was not read; open the file in Word and save it again")
    return document


def _inside(element: Any, *tags: str) -> Iterator[Any]:
    """The nearest elements with these tags, through any wrapper: an insertion, a link, a content control."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN and not _is_placeholder(child):
            yield from _inside(child, *tags)


def _is_placeholder(element: Any) -> bool:
    """Such as "Click here to enter text"."""
    return element.tag == "sdt" and is_on(value(element, "sdtPr/showingPlcHdr"))


class _Reader:
    PARTS = ("styles", "numbering", "footnotes", "endnotes")

    def __init__(self, parts: dict[str, Any]) -> None:
        self.styles = Styles(parts.get("styles"))
        self.numbering = Numbering(parts.get("numbering"), self.styles)
        self.notes = {
            (note.tag, note.get("id")): note for kind in ("footnotes", "endnotes") for note in parts.get(kind, ())
        }
        self.note_numbers: dict[tuple[str, str], int] = {}
        self.open_fields: list[bool] = []  # For each, whether its code has ended and its result begun.

    def blocks(self, container: Any, in_cell: bool = False) -> Iterator[Part]:
        runs: list[_Run] = []
        asides: list[Part] = []
        elements = list(_inside(container, "p", "tbl"))
        for element, following in zip(elements, [*elements[1:], None], strict=False):
            if element.tag == "tbl":
                yield from self._table(element)
                continue
            runs += self._runs(element, element, asides)
            # A field whose end was hidden or deleted must not swallow the rest of the document.
            self.open_fields = [True] * min(len(self.open_fields), _DEEPEST_FIELD)
            is_joined = any(element.find(f"pPr/rPr/{change}") is not None for change in ("del", "moveFrom"))
            # Deleting a paragraph's mark joins it to the next.
            if is_joined and (not runs or (following is not None and following.tag == "p")):
                continue
            yield from self._paragraph(element, runs, in_cell)
            yield from asides
            runs, asides = [], []

    def _paragraph(self, paragraph: Any, runs: list[_Run], in_cell: bool) -> Iterator[Part]:
        text = ""
        # Word splits a run wherever it likes, even inside an exponent.
        for position, same in groupby(runs, key=lambda run: run.position):
            words = "".join(run.text for run in same)
            if position == "superscript":
                words = superscript(words)
            text += subscript(words, text) if position == "subscript" else words
        label = self.numbering.next_label(paragraph)
        style = self.styles.name(paragraph)
        if not text.strip() or style.startswith("toc "):
            return
        level = self.styles.heading_level(paragraph)
        # Many authors make a heading by setting a short line in bold.
        is_bold = all(run.is_bold for run in runs if run.text.strip())
        if not level and is_bold and not in_cell and label != "*" and reads_like_title(text.strip()):
            level = _BOLD_HEADING_LEVEL
        if level:
            yield Part("heading", f"{label} {text}" if label and label != "*" else text, level)
        elif label:
            yield Part("item", f"{label} {text.strip()}")
        else:
            yield Part("code" if style in _CODE_STYLES else "paragraph", text)

    def _runs(self, container: Any, paragraph: Any, asides: list[Part]) -> Iterator[_Run]:
        """Text boxes and notes are added to `asides`, to follow the paragraph."""
        for run in _inside(container, "r", "sup", "den"):
            if run.tag != "r":  # An equation's exponent or denominator.
                text = "".join(inner.text for inner in self._runs(run, paragraph, asides))
                yield _Run(superscript(text) if run.tag == "sup" else f"/{text}")
                continue
            if any(is_on(self.styles.of_run(run, paragraph, effect)) for effect in ("vanish", "strike", "dstrike")):
                continue
            position = self.styles.of_run(run, paragraph, "vertAlign")
            is_bold = is_on(self.styles.of_run(run, paragraph, "b"))
            for item in _inside(run, "t", "sym", "fldChar", "txbxContent", *_CHARACTERS, *_NOTE_KINDS):
                if item.tag == "fldChar":
                    yield _Run(self._field(item))
                elif not all(self.open_fields):
                    continue
                elif item.tag == "txbxContent":
                    asides += self.blocks(item)
                elif item.tag in _NOTE_KINDS:
                    yield _Run(self._note(item, asides))
                else:
                    yield _Run(_characters(item), position, is_bold)

    def _field(self, mark: Any) -> str:
        """Only a field's result is shown. A form's tick boxes and menus keep theirs in the opening mark."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self.open_fields.append(False)
        elif self.open_fields:
            self.open_fields[-1:] = [True] if kind == "separate" else []
        if (box := mark.find("ffData/checkBox")) is not None:
            state = value(box, "checked")
            return "☑" if is_on(value(box, "default") if state is None else state) else "☐"
        choices = [entry.get("val") for entry in mark.iterfind("ffData/ddList/listEntry")]
        return "".join(choices[int(value(mark, "ffData/ddList/result") or 0) :][:1])

    def _note(self, reference: Any, asides: list[Part]) -> str:
        key = (_NOTE_KINDS[reference.tag], reference.get("id"))
        is_new = key not in self.note_numbers
        mark = f"[{self.note_numbers.setdefault(key, len(self.note_numbers) + 1)}]"
        if is_new and key in self.notes:
            text = folded(" ".join(part.text for part in self.blocks(self.notes[key], in_cell=True)))
            asides.append(Part("note", f"{mark} {text}"))
        return mark

    def _table(self, table: Any) -> Iterator[Part]:
        rows: list[list[Cell]] = []
        above: dict[int, tuple[list[Cell], int]] = {}  # By column, the row and place of the last cell to start there.
        for row in _inside(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            column = int(value(row, "trPr/gridBefore") or 0)
            cells = [Cell([], column)] if column else []
            for cell in _inside(row, "tc"):
                width = int(value(cell, "tcPr/gridSpan") or 1)
                if value(cell, "tcPr/vMerge") in ("", "continue") and column in above:
                    owner, place = above[column]
                    owner[place] = owner[place]._replace(rows=owner[place].rows + 1)
                else:
                    above[column] = cells, len(cells)
                    is_head = is_on(value(row, "trPr/tblHeader")) or self._is_bold(cell)
                    cells.append(Cell(list(self.blocks(cell, in_cell=True)), width, is_head=is_head))
                column += width
            rows.append(cells)
        return table_parts(rows)

    def _is_bold(self, cell: Any) -> bool:
        runs = [(run, paragraph) for paragraph in cell.iterfind("p") for run in paragraph.iterfind("r[t]")]
        return bool(runs) and all(is_on(self.styles.of_run(run, paragraph, "b")) for run, paragraph in runs)


def _characters(item: Any) -> str:
    if item.tag == "sym":
        # The last byte of the code is the sign's place in its font.
        return _SYMBOLS.get(item.get("font"), {}).get(chr(int(item.get("char", "0")[-2:], 16)), "\ufffd")
    return (item.text or "") if item.tag == "t" else _CHARACTERS[item.tag]
