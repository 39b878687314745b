"""What a Word file's styles and numbering make of a paragraph: a heading, an item, and its number."""

import re
from collections.abc import Iterator
from typing import Any

from zoo.documents.writing import numeral

_DEEPEST_STYLE = 20
_LEVELS = 9


def value(element: Any, path: str) -> str | None:
    """The `val` of the element at `path`."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "")


def is_on(setting: str | None) -> bool:
    """A switch is on if it is there and does not say otherwise."""
    return setting not in (None, "0", "false", "off")


class Styles:
    def __init__(self, root: Any) -> None:
        self._by_id = {} if root is None else {style.get("styleId"): style for style in root.iter("style")}
        self._known: dict[tuple[str | None, str], str | None] = {}

    def _lineage(self, style_id: str | None) -> Iterator[Any]:
        """The style and those that it is based on."""
        for _ in range(_DEEPEST_STYLE):
            if style_id is None or style_id not in self._by_id:
                return
            yield self._by_id[style_id]
            style_id = value(self._by_id[style_id], "basedOn")

    def inherited(self, style_id: str | None, path: str) -> str | None:
        if (style_id, path) not in self._known:
            settings = (value(style, path) for style in self._lineage(style_id))
            self._known[style_id, path] = next((found for found in settings if found is not None), None)
        return self._known[style_id, path]

    def of_paragraph(self, paragraph: Any, path: str) -> str | None:
        own = value(paragraph, f"pPr/{path}")
        return own if own is not None else self.inherited(value(paragraph, "pPr/pStyle"), f"pPr/{path}")

    def of_run(self, run: Any, paragraph: Any, path: str) -> str | None:
        setting = value(run, f"rPr/{path}")
        for style_id in (value(run, "rPr/rStyle"), value(paragraph, "pPr/pStyle")):
            setting = setting if setting is not None else self.inherited(style_id, f"rPr/{path}")
        return setting

    def name(self, paragraph: Any) -> str:
        """Built-in styles have English names in the file, whatever language Word shows them in."""
        style_id = value(paragraph, "pPr/pStyle")
        return (self.inherited(style_id, "name") or style_id or "").lower()

    def heading_level(self, paragraph: Any) -> int:
        """0 for body text. The title is 1, so that it stays above Heading 1."""
        name = self.name(paragraph)
        if name == "title":
            return 1
        if numbered := re.fullmatch(r"heading ?([1-9])", name):
            return int(numbered[1]) + 1
        outline = self.of_paragraph(paragraph, "outlineLvl")
        return int(outline) + 2 if outline and int(outline) < _LEVELS else 0


class Numbering:
    """Word stores no numbers: it counts the paragraphs of each list as it shows them."""

    def __init__(self, root: Any, styles: Styles) -> None:
        self._styles = styles
        self._lists = {} if root is None else {item.get("numId"): item for item in root.iter("num")}
        self._designs = {} if root is None else {item.get("abstractNumId"): item for item in root.iter("abstractNum")}
        self._counts: dict[str | None, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Any) -> str | None:
        """Such as "2.1", "(a)" or "*", and `None` for a paragraph that is in no list."""
        list_id = self._styles.of_paragraph(paragraph, "numPr/numId")
        if list_id is None or list_id == "0":
            return None
        depth = min(int(self._styles.of_paragraph(paragraph, "numPr/ilvl") or 0), _LEVELS - 1)
        level = self._level(list_id, depth)
        if level is None or value(level, "numFmt") == "bullet":
            return "*"
        # Lists of one design share their count, unless one of them says where it starts.
        counts = self._counts.setdefault(self._design_id(list_id), {})
        restart = value(self._lists[list_id], f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._started:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(value(level, "start") or 1)
        self._started.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def number(place: re.Match[str]) -> str:
            above = self._level(list_id, int(place[1]) - 1)
            style = "decimal" if is_on(value(level, "isLgl")) else value(above, "numFmt") or "decimal"
            count = counts.setdefault(int(place[1]) - 1, int(value(above, "start") or 1))
            return "" if style == "none" else numeral(count, style)

        return re.sub(r"%([1-9])", number, value(level, "lvlText") or "").strip() or None

    def _design_id(self, list_id: str) -> str | None:
        design_id = value(self._lists.get(list_id), "abstractNumId")
        # A design may only point to a list style, which points to the list that holds the levels.
        if style_id := value(self._designs.get(design_id), "numStyleLink"):
            return value(self._lists.get(self._styles.inherited(style_id, "pPr/numPr/numId")), "abstractNumId")
        return design_id

    def _level(self, list_id: str, depth: int) -> Any:
        for owner in (self._lists.get(list_id), self._designs.get(self._design_id(list_id))):
            if owner is not None and (level := owner.find(f".//lvl[@ilvl='{depth}']")) is not None:
                return level
        return None
