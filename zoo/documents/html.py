"""Reads the text that a browser would show of a page, without the site's furniture."""

import re
from collections import Counter
from typing import Any

from zoo.documents.blocks import MAX_NESTING, Kind, ParsedDocument, Unreadable
from zoo.documents.html_content import content_of
from zoo.documents.outline import LONGEST_HEADING
from zoo.documents.tables import Cell, table_parts
from zoo.documents.writing import Part, folded, numeral, subscript, superscript, write
from zoo.text.sentences import word_set

_BLOCKS = word_set(
    "address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu ol p section summary td th tr ul"
)
_BOXES = frozenset({"button", "img", "input", "label", "option", "select", "textarea"})
_SHOWN_AS_BLOCK = re.compile(r"display\s*:\s*(?:block|flex|grid|list-item|table)", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*+)[^<>]*+(?<!/)>")
_NEED_NO_END_TAG = word_set(
    "area base br col dd dt embed hr img input li link meta option p param source tbody td th tr track wbr"
)
_SELF_CLOSED = re.compile(r"<(?:script|style|title|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
_MOST_UNCLOSED = 10_000
_TOO_DEEP = f"its elements are nested more than {MAX_NESTING} deep"


def read_html(content: bytes) -> ParsedDocument:
    title, parts = html_parts(content)
    return write(parts).model_copy(update={"title": title})


def html_parts(content: bytes) -> tuple[str, list[Part]]:
    """The page's title and its blocks."""
    from selectolax.lexbor import LexborHTMLParser

    text = _decoded(content)
    _check_depth(text)
    # HTML has no <script/>, so XHTML's would swallow the rest of the page.
    page = LexborHTMLParser(_SELF_CLOSED.sub("", text))
    title = page.css_first("head > title")
    name = folded(title.text())[:LONGEST_HEADING] if title else ""
    roots, left_out = content_of(page)
    walker = _Walker(left_out)
    for root in roots:
        walker.walk(root, 0)
        walker.end_block()
    return name, walker.parts


def _check_depth(text: str) -> None:
    """Building the tree is quadratic in its depth, so a bottomless page is refused before that."""
    unclosed: Counter[str] = Counter()
    depth = 0
    for tag in _TAG.finditer(text):
        name = tag[2].lower()
        if name not in _NEED_NO_END_TAG:
            change = -min(unclosed[name], 1) if tag[1] else 1
            unclosed[name] += change
            depth += change
        if depth > _MOST_UNCLOSED:
            raise Unreadable(_TOO_DEEP)


def _decoded(content: bytes) -> str:
    """The HTML standard's order: a BOM, a declaration, UTF-8 if the bytes are that, and then windows-1252."""
    from w3lib.encoding import html_body_declared_encoding, read_bom, to_unicode

    is_utf8 = content.decode(errors="ignore").encode() == content
    encoding = read_bom(content)[0] or html_body_declared_encoding(content) or ("utf-8" if is_utf8 else "cp1252")
    return to_unicode(content, encoding).removeprefix("\ufeff")


class _Walker:
    def __init__(self, left_out: set[int]) -> None:
        self.left_out = left_out
        self.parts: list[Part] = []
        self.words: list[str] = []
        self.kind: Kind = "paragraph"
        self.level = 0
        self.marker = ""

    def walk(self, node: Any, depth: int) -> None:
        if node.is_text_node:
            self.words.append(re.sub(r"\s+", " ", node.text_content))
        elif not node.is_element_node or node.mem_id in self.left_out:
            return
        elif depth > MAX_NESTING:
            raise Unreadable(_TOO_DEEP)
        elif node.tag == "br":
            self.words.append("\n")
        elif node.tag in ("sup", "sub", "msup", "mfrac"):
            self._raised_or_lowered(node, depth)
        elif node.tag == "pre":
            self.end_block()
            self.parts.append(Part("code", self._verbatim(node, depth)))
        elif node.tag == "table":
            self.end_block()
            self._table(node, depth)
        elif node.tag in ("ol", "ul"):
            self._list(node, depth)
        elif node.tag in _BLOCKS or node.attrs.get("role") == "heading":
            self._block(node, depth)
        elif node.attrs.get("role") == "doc-noteref" or "footnote-ref" in (node.attrs.get("class") or ""):
            self.words.append(f"[{self._text_inside(node, depth).strip('[] ')}]")
        else:
            self._inline(node, depth)

    def _children(self, node: Any, depth: int) -> None:
        is_row_of_boxes = re.search(r"display\s*:\s*(?:inline-)?(?:flex|grid)", node.attrs.get("style") or "")
        for child in node.iter(include_text=True):
            self.walk(child, depth + 1)
            if is_row_of_boxes:
                self.words.append(" ")

    def _inline(self, node: Any, depth: int) -> None:
        # Links side by side are set apart by a style sheet, if not by a space.
        is_second_link = node.tag == "a" and node.prev is not None and node.prev.tag == "a"
        is_box = node.tag in _BOXES or _SHOWN_AS_BLOCK.search(node.attrs.get("style") or "")
        edge = '"' if node.tag == "q" else " " if is_box else ""
        self.words.append(" " if is_second_link else edge)
        if node.tag == "input" and node.attrs.get("type") in (None, "text", "number", "date", "email", "tel"):
            self.words.append(node.attrs.get("value") or "")
        self._children(node, depth)
        self.words.append(edge)

    def _block(self, node: Any, depth: int) -> None:
        level = _heading_level(node)
        if self.kind == "heading":
            self.words.append(" ")
            self._children(node, depth)
            return
        self.end_block()
        if level and not self.marker:
            self.kind, self.level = "heading", level
        self._children(node, depth)
        if node.tag == "dt" and not "".join(self.words).rstrip().endswith((":", "?", ".")):
            # The colon keeps a term with its definition.
            self.words = ["".join(self.words).rstrip(), ":"] if "".join(self.words).strip() else []
        self.end_block()
        if level:
            self.kind = "item" if self.marker else "paragraph"

    def _list(self, node: Any, depth: int) -> None:
        self.end_block()
        number = _integer(node, "start", 1)
        for child in node.iter(include_text=True):
            if child.tag == "li" and child.mem_id not in self.left_out:
                number = _integer(child, "value", number)
                style = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
                label = numeral(number, style.get(node.attrs.get("type") or "", "decimal"))
                self.kind, self.marker = "item", f"{label}. " if node.tag == "ol" else "* "
                number += 1
            self.walk(child, depth + 1)
            self.end_block()
            self.kind, self.marker = "paragraph", ""

    def _table(self, node: Any, depth: int) -> None:
        rows = []
        for child in self._shown_children(node):
            if child.tag == "caption":
                self.walk(child, depth + 1)
            for row in self._shown_children(child) if child.tag in ("thead", "tbody", "tfoot") else ():
                cells = (cell for cell in self._shown_children(row) if cell.tag in ("td", "th"))
                rows.append([self._cell(cell, child.tag == "thead", depth + 3) for cell in cells])
        if node.attrs.get("role") in ("presentation", "none"):
            self.parts += [part for row in rows for cell in row for part in cell.parts]
        else:
            self.parts += table_parts(rows)

    def _shown_children(self, node: Any) -> list[Any]:
        # A hidden cell is kept, and read as empty, so that the columns stay in line.
        return [child for child in node.iter() if child.mem_id not in self.left_out or child.tag in ("td", "th")]

    def _cell(self, node: Any, in_head: bool, depth: int) -> Cell:
        inner = _Walker(self.left_out)
        inner.walk(node, depth)
        columns, rows = (min(max(_integer(node, name, 1), 1), 100) for name in ("colspan", "rowspan"))
        return Cell(inner.parts, columns, rows, in_head or node.tag == "th")

    def _text_inside(self, node: Any, depth: int) -> str:
        inner = _Walker(self.left_out)
        inner._children(node, depth)
        return " ".join([*(part.text for part in inner.parts), "".join(inner.words)])

    def _raised_or_lowered(self, node: Any, depth: int) -> None:
        if node.tag in ("msup", "mfrac"):
            first, *rest = [self._text_inside(child, depth + 1) for child in node.iter()] or [""]
            self.words += [first, *(superscript(text) if node.tag == "msup" else f"/{text}" for text in rest)]
        elif node.tag == "sup":
            self.words.append(superscript(self._text_inside(node, depth)))
        else:
            before = next((word for word in self.words[:-9:-1] if word), "")
            self.words.append(subscript(self._text_inside(node, depth), before))

    def _verbatim(self, node: Any, depth: int) -> str:
        if node.is_text_node:
            return node.text_content
        if depth > MAX_NESTING:
            raise Unreadable(_TOO_DEEP)
        if node.mem_id in self.left_out:
            return ""
        text = "".join(self._verbatim(child, depth + 1) for child in node.iter(include_text=True))
        return f"{text}\n" if node.tag in ("br", "div") else superscript(text) if node.tag == "sup" else text

    def end_block(self) -> None:
        text, self.words = "".join(self.words), []
        # Two line breaks in a row are a paragraph break to the eye.
        for paragraph in re.split(r"\n ?\n", text):
            if paragraph.strip():
                self.parts.append(Part(self.kind, self.marker + paragraph.strip(), self.level))
                # What follows in the same item is an ordinary paragraph.
                self.kind, self.marker = "paragraph", ""


def _heading_level(node: Any) -> int:
    if re.fullmatch(r"h[1-6]", node.tag):
        return int(node.tag[1])
    return _integer(node, "aria-level", 2) if node.attrs.get("role") == "heading" else 0


def _integer(node: Any, attribute: str, default: int) -> int:
    found = re.match(r"\s*(\d{1,6})", node.attrs.get(attribute) or "")
    return int(found[1]) if found else default
