"""Reads a table row by row, with each value after the head of its column."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from typing import NamedTuple

from zoo.documents.blocks import check_limit
from zoo.documents.outline import ends_sentence
from zoo.documents.writing import Part, folded

MAX_COLUMNS = 1_000
MAX_CELLS = 2_000_000
LONGEST_HEAD = 100
_LONGEST_CELL = 1_500
_NUMBER = re.compile(r"[^\w]{0,3}\d")
_YEAR = re.compile(r"(?:19|20)\d\d\b")


class Cell(NamedTuple):
    parts: list[Part]
    columns: int = 1
    rows: int = 1
    is_head: bool = False


def text_cell(text: str, is_head: bool = False) -> Cell:
    return Cell([Part("paragraph", text)], is_head=is_head)


class _Value(NamedTuple):
    """A cell on the grid. A merged cell is the same object in each place that it covers."""

    text: str
    is_head: bool


_Row = dict[int, _Value]


def table_parts(rows: Sequence[Sequence[Cell]]) -> Iterator[Part]:
    if _is_for_layout(rows):
        yield from (part for row in rows for cell in row for part in cell.parts)
        return
    grid = [row for row in _grid(rows) if any(value.text for value in row.values())]
    # A title may run across the top.
    while len(grid) > 1 and _is_title(grid[0], grid[1]):
        yield Part("paragraph", _row_text(grid.pop(0), {}))
    head_rows = _count_head_rows(grid)
    heads = _heads(grid[:head_rows])
    for row in grid[head_rows:]:
        yield Part("row", _row_text(row, heads))


def _is_for_layout(rows: Sequence[Sequence[Cell]]) -> bool:
    """Pages and forms use tables to place whole sections side by side."""
    if all(len(row) <= 1 for row in rows):
        return True
    cells = [cell for row in rows for cell in row]
    if any(cell.is_head for cell in rows[0]) and len(rows) > 1:
        return False
    holds_sections = any(part.kind == "heading" for cell in cells for part in cell.parts)
    return holds_sections or any(sum(len(part.text) for part in cell.parts) > _LONGEST_CELL for cell in cells)


def _grid(rows: Sequence[Sequence[Cell]]) -> list[_Row]:
    grid: list[_Row] = [{} for _ in rows]
    places = 0
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in grid[number]:
                column += 1
            columns = range(column, column + cell.columns)
            covered = grid[number : number + cell.rows]
            places += len(columns) * len(covered)
            check_limit(columns.stop, MAX_COLUMNS, "columns in a table")
            check_limit(places, MAX_CELLS, "cells in a table")
            value = _Value(_cell_text(cell), cell.is_head)
            for target in covered:
                target.update(dict.fromkeys(columns, value))
    return grid


def _cell_text(cell: Cell) -> str:
    texts = [text for part in cell.parts if (text := folded(part.text))]
    pieces = [text if ends_sentence(text) or text.endswith((",", ";")) else f"{text}," for text in texts[:-1]]
    return " ".join(pieces + texts[-1:])


def _filled(row: _Row) -> list[tuple[int, _Value]]:
    """The cells that hold text, each once, with the column that it starts in."""
    return [(column, value) for column, value in sorted(row.items()) if value.text and row.get(column - 1) is not value]


def _is_title(row: _Row, below: _Row) -> bool:
    cells = _filled(row)
    return len(cells) == 1 and cells[0][0] == 0 and len(_filled(below)) > 1


def _count_head_rows(grid: list[_Row]) -> int:
    marked = 0
    while marked < len(grid) and all(value.is_head for _, value in _filled(grid[marked])):
        marked += 1
    if 0 < marked < len(grid):
        return marked
    return 1 if len(grid) > 1 and _reads_like_heads(grid[0], grid[1:]) else 0


def _reads_like_heads(row: _Row, body: list[_Row]) -> bool:
    """Many authors do not mark the row of heads. It has short names, and no quantities."""
    cells = _filled(row)
    for _, value in cells:
        is_quantity = _NUMBER.match(value.text) and not _YEAR.match(value.text)
        if is_quantity or len(value.text) > LONGEST_HEAD or value.text.endswith((".", ":")):
            return False
    if cells[0][1].is_head and not cells[-1][1].is_head:
        return False  # The heads run down the side.
    if len(row) > 2:
        return True
    # Two columns are often names and values, as in a form. Only a word above a column of numbers is surely a head.
    return len(body) > 1 and any(
        not re.search(r"\d", value.text)
        and all(column in other and _NUMBER.match(other[column].text) for other in body)
        for column, value in cells
    )


def _heads(rows: list[_Row]) -> dict[int, str]:
    """Where heads are stacked, a column has them all: "2024 Price"."""
    stacks: dict[int, list[str]] = {}
    for row in rows:
        for column, value in row.items():
            stacks.setdefault(column, []).append(value.text)
    return {
        column: folded(" ".join(dict.fromkeys(stack))).rstrip(":")[:LONGEST_HEAD] for column, stack in stacks.items()
    }


def _row_text(row: _Row, heads: dict[int, str]) -> str:
    cells = _filled(row)
    is_across = len(cells) == 1 and len(row) > 1 and row.get(0) is row.get(len(row) - 1)
    if heads and not is_across:
        return "; ".join(_with_heads(value, column, row, heads) for column, value in cells)
    texts = [value.text for _, value in cells]
    if len(texts) == 2:
        return f"{texts[0].rstrip(':')}: {texts[1]}"
    return "; ".join(texts)


def _with_heads(value: _Value, column: int, row: _Row, heads: dict[int, str]) -> str:
    """A merged cell has the heads of all the columns that it covers."""
    covered = takewhile(lambda place: row.get(place) is value, count(column))
    names = ", ".join(dict.fromkeys(heads[place] for place in covered if heads.get(place)))
    return f"{names}: {value.text}" if names else value.text
