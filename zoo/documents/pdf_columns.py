"""Puts a page's text items in reading order: down each column, where the page has columns."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

_GUTTERS_TRIED = 8
_NARROWEST_GUTTER = 6
_SAME_LINE = 4

_Band = list[list[Any]]
"""A stretch of the page's height, as one list of items or as two columns."""


def in_reading_order(items: list[Any]) -> list[Any]:
    """`items` have `x`, `y`, `width` and `text`, and come line by line from the top of the page."""
    edges = Counter(round(item.x) - 1 for item in items).most_common(_GUTTERS_TRIED)
    splits = [list(_bands(items, edge)) for edge, _ in edges]
    best = max(splits, key=_items_in_columns, default=[])
    if not _items_in_columns(best):
        return items
    # A column may have columns of its own.
    return [item for band in best for part in band for item in in_reading_order(part)]


def _items_in_columns(bands: list[_Band]) -> int:
    return sum(len(column) for band in bands if len(band) > 1 for column in band)


def _bands(items: list[Any], edge: float) -> Iterator[_Band]:
    """What reaches over the gutter, such as a title, parts the columns above it from those below."""
    for crosses, found in groupby(items, key=lambda item: edge - _NARROWEST_GUTTER - item.width < item.x < edge):
        band = list(found)
        left, right = [item for item in band if item.x < edge], [item for item in band if item.x >= edge]
        yield [left, right] if not crosses and _are_columns(left, right) else [band]


def _are_columns(left: list[Any], right: list[Any]) -> bool:
    """Both sides are running text, unlike a term beside its definition or a label beside its value."""
    left_lines, right_lines = _line_texts(left), _line_texts(right)
    # Beside a long run of prose, the second column may be only a list.
    running_on = sum(line[0].islower() and line.count(" ") >= 3 for line in left_lines)
    if running_on >= max(5, len(left_lines) / 3) and len(right_lines) >= len(left_lines) / 2:
        return True
    for lines in (left_lines, right_lines):
        if sum(line.count(" ") >= 3 for line in lines) < max(2, 0.4 * len(lines)):
            return False
    if any(line[0].islower() for line in left_lines[1:]):
        return True
    # Names can start every line. Then some lines must stop in mid-sentence, and others end one.
    return 0 < sum(line.endswith(".") for line in left_lines) < len(left_lines)


def _line_texts(items: list[Any]) -> list[str]:
    lines: list[str] = []
    top = None
    for item in items:
        if top is not None and abs(item.y - top) < _SAME_LINE:
            lines[-1] += f" {item.text}"
        else:
            lines.append(item.text)
            top = item.y
    return lines
