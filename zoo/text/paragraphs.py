"""The marks that open a heading or a list item, and the trimming of spans."""

import re

HEADING = re.compile(r"#{1,6}[^\S\r\n]+(?=\S)")
BULLET = re.compile(r"(?:[*•‣◦–-]|\(?\d{1,2}[.)]|\(?[a-z]\))[^\S\r\n]+(?=\S)")


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without the white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())
