"""A PDF page as lines of text and tables, in reading order."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from zoo.documents.pdf_columns import in_reading_order
from zoo.documents.pdf_forms import with_form_values
from zoo.documents.pdf_tables import cells_of
from zoo.documents.writing import superscript

NOTE_MARK = re.compile(r"[⁰¹²³⁴-⁹]++ ?\S")
_BOLD = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx", re.IGNORECASE)
_MONOSPACED = re.compile(r"mono|courier|consol|menlo|nimbusmon|cmtt|cmsltt|sftt|txtt|typewriter", re.IGNORECASE)
_RAISED = re.compile(r"<sup>([^<]{1,40})</sup>")
_MARKUP = re.compile(r"</?(?:u|sub|sup)>|[\\*`~]")
# Word's bullets are private characters of the Symbol and Wingdings fonts.
_BULLET = re.compile(r"^[\ue000-\uf8ff●○■□▪▫►▸➢➤·∙⁃] *")


@dataclass
class Line:
    """Lengths are in points from the top left of the page. A table is one `Line` with `rows`, at its lowest line."""

    text: str
    page: int
    page_height: float
    left: float
    right: float
    middle: float
    size: float
    is_bold: bool = False
    is_monospaced: bool = False
    has_gap: bool = False
    """Whether a wide space parts it, as between a label and its value."""
    rows: list[list[list["Line"]]] = field(default_factory=list)
    """The lines of each cell of each row."""


class _Table(NamedTuple):
    """Stands among the page's text items in place of those in its cells."""

    x: float
    y: float
    width: float
    line: Line
    text: str = "table"


def lines_of(page: Any) -> list[Line]:
    for block in page.blocks:
        _restore_superscripts(block, page.text_items)
    lines: list[Line] = []
    for is_table, run in groupby(in_reading_order(_with_tables(page)), key=lambda item: isinstance(item, _Table)):
        items = list(run)
        lines += [table.line for table in items] if is_table else _lines(items, page)
    return _with_tables_mended(lines)


def _with_tables(page: Any) -> list[Any]:
    # Text that runs up the margin, such as an archive's stamp, comes last so that it interrupts no line.
    ordered = sorted(with_form_values(page), key=_is_sideways)
    items = {id(item): item for item in ordered if item.text.strip()}
    for block in page.blocks:
        if block.kind != "table":
            continue
        grid = cells_of(block, [item for item in _items_of(block, page.text_items) if items.get(id(item)) is item])
        if inside := [item for row in grid for cell in row for item in cell]:
            line = _line([max(inside, key=_middle)], page)
            line.rows = [[_lines(cell, page) for cell in row] for row in grid]
            left, right = min(item.x for item in inside), max(item.x + item.width for item in inside)
            items[id(inside[0])] = _Table(left, inside[0].y, right - left, line)
            for item in inside[1:]:
                del items[id(item)]
    return list(items.values())


def _lines(items: list[Any], page: Any) -> list[Line]:
    runs: list[list[Any]] = []
    for item in items:
        if runs and _continues_line(runs[-1][-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    return [_line(run, page) for run in runs]


def _with_tables_mended(lines: list[Line]) -> list[Line]:
    """LiteParse ends a table without rules at a cell of many lines, and starts another after it."""
    mended: list[Line] = []
    is_broken_off = False
    for line in lines:
        table = mended[-1] if mended and mended[-1].rows else None
        if table and line.rows and is_broken_off and len(line.rows[0]) == len(table.rows[0]):
            table.rows += line.rows
            table.middle, is_broken_off = line.middle, False
        elif table and not line.rows and (cell := _cell_above(table, line)):
            cell.append(line)
            table.middle, is_broken_off = line.middle, True
        else:
            mended.append(line)
            is_broken_off = False
    return mended


def _cell_above(table: Line, line: Line) -> list[Line] | None:
    """The cell of the last row, after the first, that the line goes on with."""
    if not 0 < line.middle - table.middle < 1.5 * line.size:
        return None
    return next((cell for cell in table.rows[-1][1:] if cell and abs(cell[0].left - line.left) < 2), None)


def _middle(box: Any) -> float:
    return box.y + box.height / 2


def _is_sideways(item: Any) -> bool:
    return round(item.rotation / 90) % 2 == 1


def _size(item: Any) -> float:
    height = item.width if _is_sideways(item) else item.height
    # Some programs set type at size 1 and scale it.
    size = item.font_size if item.font_size and height < 3 * item.font_size else max(height, 1.0)
    # An item has the size of its first character, and a footnote's mark is smaller than its text.
    return size * 4 / 3 if NOTE_MARK.match(item.text) else size


def _holds(box: Any, item: Any) -> bool:
    return box.x <= item.x + item.width / 2 <= box.x + box.width and box.y <= _middle(item) <= box.y + box.height


def _items_of(block: Any, items: list[Any]) -> list[Any]:
    """LiteParse does not list the items of every block."""
    if block.text_item_indices or block.bbox is None:
        return [items[index] for index in block.text_item_indices]
    return [item for item in items if _holds(block.bbox, item)]


def _restore_superscripts(block: Any, items: list[Any]) -> None:
    """An item says 2503 where its block says 250<sup>3</sup>."""
    cells = [cell for row in [block.header or [], *(block.rows or [])] for cell in row]
    text = " ".join([block.text or "", *(block.lines or []), *(cell.text for cell in cells)])
    marks = list(_RAISED.finditer(text))
    own = _items_of(block, items) if marks else []
    for mark in marks:
        raised = _MARKUP.sub("", mark[1])
        before = _RAISED.sub(lambda earlier: superscript(earlier[1]), text[: mark.start()])
        words = _MARKUP.sub("", before).split()
        # The more words before it match, the surer the place; but they may be on another line.
        for context in (" ".join(words[-3:]), " ".join(words[-1:])):
            item = next((item for item in own if context + raised in item.text), None)
            if item:
                item.text = item.text.replace(context + raised, context + superscript(raised), 1)
                break


def _continues_line(last: Any, item: Any) -> bool:
    size = max(_size(last), _size(item))
    return abs(_middle(item) - _middle(last)) < 0.6 * size and item.x > last.x - size


def _line(run: list[Any], page: Any) -> Line:
    main = max(run, key=lambda item: len(item.text))
    size = _size(main)
    text, right = "", run[0].x
    for item in run:
        is_raised = _size(item) < 0.8 * size and _middle(item) < _middle(main) - 0.1 * size
        text += " " if text and item.x - right > 0.12 * size else ""
        text += superscript(item.text) if is_raised else item.text
        right = item.x + item.width
    # An item has the font of its first word, so its width must bear out that all of it is monospaced.
    is_wide = main.width >= 0.49 * size * len(main.text)
    return Line(
        text=_BULLET.sub("• ", text.strip()),
        page=page.page_num,
        page_height=page.height,
        left=run[0].x,
        right=right,
        middle=_middle(main),
        size=round(size, 1),
        is_bold=all(_BOLD.search(item.font_name or "") for item in run),
        has_gap=any(item.x - last.x - last.width > 3 * size for last, item in pairwise(run)),
        is_monospaced=is_wide and all(_MONOSPACED.search(item.font_name or "") for item in run),
    )
