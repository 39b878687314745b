"""A rule's text as sentences, each with the list that it leads into."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from zoo.tasks.rules.logic import Span
from zoo.text.paragraphs import BULLET, HEADING, trimmed
from zoo.text.sentences import sentence_spans

_LINE = re.compile(r"[^\r\n]+")
# A full stop that both shortens a word and ends the sentence.
_AFTER_A_FIRM = re.compile(r"\b(?:Inc|Ltd|Corp|etc)\.(?= [A-Z][a-z]+ [a-z])")
_DEEPEST = 6


@dataclass
class Line:
    """A heading, a sentence, or a list item without its bullet."""

    span: Span
    is_heading: bool = False
    items: list["Line"] = field(default_factory=list)


def outline(text: str) -> list[Line]:
    lines = [piece for block in _blocks(text) for piece in _as_sentences(text, block)]
    return [_with_inline_list(text, line) for line in lines]


def _blocks(text: str) -> list[Line]:
    """Paragraphs and headings. A list hangs from the block before it, and a deeper item from the item before it."""
    blocks: list[Line] = []
    open_items: list[tuple[tuple[int, bool], Line]] = []
    last: Line | None = None
    for match in _LINE.finditer(text):
        start, end = trimmed(text, *match.span())
        if start == end:
            continue
        if bullet := BULLET.match(text, start):
            # A level is known by its indent and by whether it is numbered, since some documents do not indent.
            level = (start - match.start(), bullet[0].strip("( ")[0].isdigit())
            if not blocks:
                blocks.append(Line((start, start)))
            while open_items and _closes(level, open_items):
                open_items.pop()
            last = Line((bullet.end(), end))
            (open_items[-1][1] if open_items else blocks[-1]).items.append(last)
            open_items.append((level, last))
        elif heading := HEADING.match(text, start):
            blocks.append(last := Line((heading.end(), end), is_heading=True))
            open_items = []
        elif last and _runs_on(text, last, start, bool(open_items)):
            last.span = (last.span[0], end)
        else:
            blocks.append(last := Line((start, end)))
            open_items = []
    return blocks


def _closes(level: tuple[int, bool], open_items: list[tuple[tuple[int, bool], Line]]) -> bool:
    indent = open_items[-1][0][0]
    return level[0] < indent or len(open_items) >= _DEEPEST or any(level == other for other, _ in open_items)


def _runs_on(text: str, last: Line, start: int, in_list: bool) -> bool:
    """Whether a line only continues a wrapped one."""
    gap = text[last.span[1] : start]
    is_next_line = gap.count("\n") == 1 and not last.is_heading
    return is_next_line and (not in_list or text[start].islower() or gap.endswith((" ", "\t")))


def sentences(text: str, span: Span) -> list[Span]:
    start, end = span
    found = []
    for first, last in sentence_spans(text[start:end]):
        cuts = [cut.end() for cut in _AFTER_A_FIRM.finditer(text, start + first, start + last)]
        found += [trimmed(text, *pair) for pair in pairwise([start + first, *cuts, start + last])]
    return found


def _as_sentences(text: str, block: Line) -> list[Line]:
    if block.is_heading or block.span[0] == block.span[1]:
        return [block]
    lines = [Line(span) for span in sentences(text, block.span)]
    lines[-1].items = block.items
    return lines


def _with_inline_list(text: str, line: Line) -> Line:
    """ "You need: (a) a ticket; (b) a pass" is a list too, and so are items without bullets that semicolons part."""
    start, end = line.span
    colon = text.find(": ", start, end)
    first = re.compile(r"\((?:a|i|1)\) ").search(text, start, end)
    if line.items or line.is_heading or not (first or (colon > 0 and ";" in text[colon:end])):
        return line
    opening = first.start() if first else colon + 2
    marks = re.compile(r"\((?:[a-z]|[ivx]+|\d)\) " if first else r"(?<=;) (?:(?:and|or) )?").finditer(
        text, opening, end
    )
    cuts = [(opening, opening), *(mark.span() for mark in marks), (end, end)]
    # "and" or "or" stays at the end of the item before it, where a bulleted list has it.
    spans = [trimmed(text, left[1], right[0] if first else right[1]) for left, right in pairwise(cuts)]
    items = [Line(span) for span in spans if span[0] < span[1]]
    return Line(trimmed(text, start, opening), items=items) if len(items) > 1 else line
