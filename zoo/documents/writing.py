"""Writes out the text of a format that has none of its own to cite, such as HTML, Word or PDF."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from zoo.documents.blocks import Kind, ParsedDocument
from zoo.documents.outline import Outline
from zoo.text.paragraphs import BULLET

_INDENT = "    "
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ROMAN = [(1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")]
_ROMAN += [(10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")]
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
# Soft hyphens, zero-width spaces and word joiners do not show, and would split a word for the search.
_PLAIN_LETTERS = str.maketrans({**_LIGATURES, **dict.fromkeys("\u00ad\u200b\u2060\ufeff\x00", "")})


class Part(NamedTuple):
    """A block that has no offsets yet."""

    kind: Kind
    text: str
    level: int = 0
    """A heading's, from 1."""
    page: int | None = None


def write(parts: Iterable[Part], page_count: int | None = None) -> ParsedDocument:
    """Headings and list items get their Markdown marks, which is how the models know them."""
    pages: list[list[str]] = [[] for _ in range(page_count or 1)]
    lengths = [0] * len(pages)
    outline = Outline()
    for part in parts:
        text = _written(part)
        if not text:
            continue
        index = (part.page or 1) - 1
        gap = ""
        if lengths[index]:
            gap = "\n" if part.kind == outline.blocks[-1].kind == "item" else "\n\n"
            # Indented, a shell comment is not taken for a heading.
            gap += _INDENT if part.kind == "code" else ""
        start = lengths[index] + len(gap)
        pages[index].append(gap + text)
        lengths[index] = start + len(text)
        outline.add(part.kind, text, part.page, start, lengths[index], part.level)
    texts = ["".join(page) for page in pages]
    return ParsedDocument.model_construct(pages=texts, blocks=outline.blocks, has_pages=page_count is not None)


def _written(part: Part) -> str:
    text = part.text.translate(_PLAIN_LETTERS)
    if part.kind == "code":
        return textwrap.indent(textwrap.dedent(text), _INDENT).strip()
    lines = [folded(line) for line in text.split("\n")]
    text = ("\n" if part.kind == "paragraph" else " ").join(filter(None, lines))
    if text and part.kind == "heading":
        return f"{'#' * min(max(part.level, 1), 6)} {text}"
    if text and part.kind == "item" and not BULLET.match(text):
        return f"* {text}"
    return text


def folded(text: str) -> str:
    """On one line, with single spaces."""
    return " ".join(text.split())


def superscript(text: str) -> str:
    """Keeps 10⁶ from becoming 106. Ordinals, signs and bracketed notes read well as they are."""
    core = text.strip()
    if re.fullmatch(r"[0-9+−,–-]+", core):
        return text.translate(_RAISED)
    if not core or not core[0].isalnum() or core.lower() in ("st", "nd", "rd", "th", "tm", "e", "er", "re"):
        return text
    return text.replace(core, f"^{core}" if core.isalnum() else f"^({core})")


def subscript(text: str, before: str) -> str:
    """CO2 is how people search for it, but 101₂ is not 1012."""
    return text.translate(_LOWERED) if before[-1:].isdigit() else text


def numeral(number: int, style: str) -> str:
    """A list's number in one of Word's styles, such as `lowerLetter` or `upperRoman`."""
    if style.endswith("Letter") and 0 < number < 4000:
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    else:
        text = f"{number:02}" if style == "decimalZero" else str(number)
    return text.upper() if style.startswith("upper") else text
