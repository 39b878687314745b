"""Paragraph boundaries as character offsets."""

import re
from itertools import pairwise

MAX_PARAGRAPH_CHARACTERS = 2_000

HEADING = re.compile(r"#{1,6}[^\S\r\n]+(?=\S)")
BULLET = re.compile(r"(?:[*•‣◦–-]|\(?\d{1,2}[.)]|\(?[a-z]\))[^\S\r\n]+(?=\S)")
_BLANK_LINE = re.compile(r"\n(?:[^\S\n]*\n)+|\r\r+")
# Where to cut a paragraph that is too long, best first.
_CUTS = [re.compile(pattern) for pattern in (r"[.!?]\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s")]


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without the white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def heading_of(text: str) -> str:
    """The Markdown heading that the text opens with, if any."""
    mark = HEADING.match(text)
    return text[mark.end() :].splitlines()[0].strip("# \t") if mark else ""


def paragraph_spans(text: str, merged: int = 0) -> list[tuple[int, int]]:
    """Splits at blank lines, then joins the paragraphs under one heading up to `merged` characters.

    A heading stays with what follows it, and a list with its lead-in.
    """
    edges = [0, *(gap.end() for gap in _BLANK_LINE.finditer(text)), len(text)]
    spans: list[tuple[int, int]] = []
    after_heading = False
    for start, end in (trimmed(text, *pair) for pair in pairwise(edges)):
        if start == end:
            continue
        is_heading = bool(HEADING.match(text, start))
        fits = spans and not is_heading and end - spans[-1][0] <= merged
        joins = after_heading or fits or (spans and BULLET.match(text, start))
        after_heading = is_heading and "\n" not in text[start:end]
        if joins and end - spans[-1][0] <= MAX_PARAGRAPH_CHARACTERS:
            start = spans.pop()[0]
        while end - start > MAX_PARAGRAPH_CHARACTERS:
            cut = _last_cut(text, start + MAX_PARAGRAPH_CHARACTERS // 4, start + MAX_PARAGRAPH_CHARACTERS)
            spans.append(trimmed(text, start, cut))
            while text[cut].isspace():
                cut += 1
            start = cut
        spans.append((start, end))
    return spans


def _last_cut(text: str, earliest: int, latest: int) -> int:
    for pattern in _CUTS:
        if matches := list(pattern.finditer(text, earliest, latest)):
            return matches[-1].end()
    return latest
