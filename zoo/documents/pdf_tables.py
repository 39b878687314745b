"""Checks a table that LiteParse proposes, and sorts the page's text items into its cells."""

import re
from bisect import bisect_right
from itertools import pairwise
from typing import Any

_LONGEST_CELL = 1_000


def cells_of(block: Any, items: list[Any]) -> list[list[list[Any]]]:
    """The items of each cell of each row. There are no rows if the table is prose that happens to line up."""
    rows = [row for row in [block.header or [], *block.rows] if any(cell.bbox for cell in row)]
    tops = [min(cell.bbox.y for cell in row if cell.bbox) for row in rows]
    if not rows or tops != sorted(tops):
        return []
    grid: list[list[list[Any]]] = [[[] for _ in row] for row in rows]
    is_cut = [False] * len(rows)
    for item in items:
        number = bisect_right(tops, item.y + item.height / 2) - 1
        if number >= 0:
            column, is_whole = _column(item, rows[number])
            grid[number][column].append(item)
            is_cut[number] |= not is_whole
    # The columns of a false table cut through lines. A true one may have caught a line above or below it.
    is_true = [not cut and sum(map(bool, row)) > 1 for row, cut in zip(grid, is_cut, strict=True)]
    if sum(is_true) < max(2, 0.6 * len(rows)):
        return []
    if any(len(cell.text) > _LONGEST_CELL for row in rows for cell in row) or _is_columns_of_prose(grid):
        return []
    first, end = is_cut.index(False), len(rows) - is_cut[::-1].index(False)
    return [row for row in grid[first:end] if any(row)]


def _is_columns_of_prose(grid: list[list[list[Any]]]) -> bool:
    """The first column of a table does not run on from one row to the next."""
    texts = [" ".join(item.text for item in row[0]) for row in grid if row[0]]
    runs_on = [above.count(" ") > 2 and text.count(" ") > 2 and text[0].islower() for above, text in pairwise(texts)]
    return sum(runs_on) >= max(1, len(runs_on) / 3)


def _column(item: Any, row: list[Any]) -> tuple[int, bool]:
    """The cell that the item is in, and whether all of it is."""
    letters = _letters(item.text)
    holders = [column for column, cell in enumerate(row) if letters in _letters(cell.text)]

    def distance(column: int) -> float:
        box = row[column].bbox
        return max(box.x - item.x, item.x - box.x - box.width) if box else float("inf")

    return min(holders or range(len(row)), key=distance), bool(holders)


def _letters(text: str) -> str:
    return re.sub(r"</?(?:u|sub|sup)>|[^A-Za-z]", "", text)
