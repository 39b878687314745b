"""Gathers a PDF's lines into headings, paragraphs, list items, code and notes, by their size and spacing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from zoo.documents.outline import FIELD, ITEM, LONGEST_HEADING, ends_sentence, is_unfinished, reads_like_title
from zoo.documents.pdf_furniture import body_size
from zoo.documents.pdf_lines import NOTE_MARK, Line
from zoo.documents.pdf_words import Joiner
from zoo.documents.tables import Cell, table_parts, text_cell
from zoo.documents.writing import Part
from zoo.text.sentences import sentence_spans

_CHAPTER = re.compile(r"(?:chapter|part|appendix) \w{1,5}", re.IGNORECASE)
_SECTION_NUMBER = re.compile(r"\d+(?:\.\d+)+\.? ")
_LONG_OR_PROSE = re.compile(r".{50}|[a-z]\. [A-Z]")
_NEIGHBOURS = 4


def parts_of(lines: list[Line]) -> Iterator[Part]:
    """In order of page. A page's footnotes follow its text, so that they interrupt no sentence."""
    layout = _Layout(lines)
    body, notes = _apart_from_notes(lines, layout.body_size)
    parts = list(layout.parts(body))
    parts += [part._replace(kind="note") for part in layout.parts(notes)]
    return iter(sorted(parts, key=lambda part: part.page or 0))


def _apart_from_notes(lines: list[Line], size: float) -> tuple[list[Line], list[Line]]:
    body: list[Line] = []
    notes: list[Line] = []
    for line in lines:
        is_low = line.middle > line.page_height * (0.5 if line.size < size else 0.8)
        last = notes[-1] if notes else None
        goes_on = last and last.page == line.page and 0 < line.middle - last.middle < 2.5 * size
        is_note = (is_low and NOTE_MARK.match(line.text)) or (last and goes_on and line.size <= last.size + 0.5)
        (notes if is_note else body).append(line)
    return body, notes


class _Layout:
    def __init__(self, lines: list[Line]) -> None:
        self.body_size = body_size(lines)
        self.joiner = Joiner([line.text for line in lines])
        # A typewritten document is monospaced throughout.
        self.has_code = sum(line.is_monospaced for line in lines) < 0.8 * len(lines)
        self.heading_sizes = sorted({line.size for line in lines if self._is_large(line)}, reverse=True)
        steps = defaultdict(list)
        for line, following in pairwise(lines):
            step = following.middle - line.middle
            if line.page == following.page and 0 < step < 3 * line.size and _is_mid_sentence(line, following):
                steps[line.size].append(step)
        self.leading = {size: median(found) for size, found in steps.items()}

    def parts(self, lines: list[Line]) -> Iterator[Part]:
        for group in self._groups(lines):
            first = group[0]
            if first.rows:
                yield from _table(group, self.joiner)
            elif self._is_code(group):
                for page, own in groupby(group, key=lambda line: line.page):
                    yield Part("code", "\n".join(line.text for line in own), page=page)
            else:
                yield from self._prose(group)

    def _groups(self, lines: list[Line]) -> Iterator[list[Line]]:
        start = 0
        for index in range(1, len(lines) + 1):
            if index == len(lines) or self._starts_block(lines, start, index):
                yield lines[start:index]
                start = index

    def _is_large(self, line: Line) -> bool:
        return line.size >= self.body_size * (1.05 if line.is_bold else 1.15)

    def _is_code(self, group: list[Line]) -> bool:
        return self.has_code and all(line.is_monospaced for line in group) and not self._is_large(group[0])

    def _starts_block(self, lines: list[Line], start: int, index: int) -> bool:
        """Whether line `index` starts a new block, after one that began at line `start`."""
        first, above, line = lines[start], lines[index - 1], lines[index]
        if above.rows or line.rows:
            return not _continues_table(above, line)
        if _CHAPTER.fullmatch(above.text) and self._is_large(above) and self._is_large(line):
            return above.page != line.page
        is_resized = abs(line.size - above.size) > 0.07 * above.size
        if is_resized and (self._is_large(above) or self._is_large(line)):
            return True
        step = line.middle - above.middle
        is_elsewhere = line.page != above.page or step < 0  # A new page, or a new column.
        leading = self.leading.get(above.size, 1.25 * above.size)
        is_spaced = not is_elsewhere and step > 1.3 * leading
        is_full = _is_full(lines, index)
        if self._is_code([first, above]) and self._is_code([line]):
            return not is_elsewhere and step > 2.5 * leading
        if self._is_code([first, above]) != self._is_code([line]) and (is_spaced or not is_full):
            return True
        if NOTE_MARK.match(line.text) or (ITEM.match(line.text) and not _is_stray_mark(first, above, line, is_full)):
            return True
        if (above.has_gap and line.has_gap) or (FIELD.match(above.text) and FIELD.match(line.text)):
            return True
        if _is_mid_sentence(above, line) or is_unfinished(above.text):
            return not is_elsewhere and (step > 1.7 * leading or (is_spaced and not is_full))
        if is_elsewhere:
            stands_alone = first is above and (ITEM.match(above.text) or not _LONG_OR_PROSE.search(above.text))
            return ends_sentence(above.text) or is_resized or line.is_bold or not is_full or bool(stands_alone)
        if is_spaced or (first.is_bold and not line.is_bold and not is_full):
            return True
        if self._is_large(line):
            return False
        is_indented = line.left - above.left > 0.8 * line.size and not (first is above and ITEM.match(first.text))
        is_title = reads_like_title(line.text) and index + 1 < len(lines) and not _is_full(lines, index + 1)
        return not is_full or (ends_sentence(above.text) and (is_indented or is_title))

    def _prose(self, group: list[Line]) -> Iterator[Part]:
        first = group[0]
        text = self.joiner.join([line.text for line in group])
        if level := self._heading_level(group, text):
            yield Part("heading", text, level, first.page)
            return
        # A sentence that runs over a page goes, whole, to the page that it starts on.
        page_ends = {line.page: count for count, line in enumerate(group, 1)}
        sentence_ends = [end for _, end in sentence_spans(text)] if len(page_ends) > 1 else [len(text)]
        start = length = done = 0
        for page, count in page_ends.items():
            length += len(self.joiner.join([line.text for line in group[done : count + 1]]))
            length -= len(group[count].text) if count < len(group) else 0
            end = next((end for end in sentence_ends if end >= length - 1), len(text))
            yield Part("item" if start == 0 and ITEM.match(text) else "paragraph", text[start:end], page=page)
            start, done = end, count

    def _heading_level(self, group: list[Line], text: str) -> int:
        last = group[-1]
        if len(group) > 4 or len(text) > LONGEST_HEADING or text.startswith("•") or not re.search(r"[^\W\d]{2}", text):
            return 0
        # Large type that ends in a full stop is an introduction or a slide's text, unless it is numbered.
        if self._is_large(last) and (not text.endswith(".") or (last.is_bold and text[0].isdigit())):
            return self.heading_sizes.index(last.size) + 1
        is_bold = all(line.is_bold for line in group) and last.size >= 0.95 * self.body_size
        is_title = reads_like_title(text) or text.endswith("?") or (_SECTION_NUMBER.match(text) and text[-1] != ".")
        return len(self.heading_sizes) + 1 if is_bold and is_title else 0


def _is_mid_sentence(line: Line, following: Line) -> bool:
    return following.text[0].islower() and not ends_sentence(line.text) and not ITEM.match(following.text)


def _is_full(lines: list[Line], index: int) -> bool:
    """Whether the line before `index` was ended by the margin: the next word would not have fitted on it."""
    above, line = lines[index - 1], lines[index]
    near = lines[max(0, index - 1 - _NEIGHBOURS) : index + _NEIGHBOURS]
    margin = max(other.right for other in near if abs(other.left - above.left) < 6 * above.size)
    word = (len(line.text.partition(" ")[0]) + 1) * (line.right - line.left) / len(line.text)
    return above.right + word + above.size >= margin


def _is_stray_mark(first: Line, above: Line, line: Line, is_full: bool) -> bool:
    """A wrapped line can start with "65. " or "- " by chance."""
    goes_on = is_full and not ends_sentence(above.text) and not above.text.endswith((";", ",", " and", " or"))
    return goes_on and line.text[0] != "•" and not ITEM.match(first.text) and abs(line.left - above.left) < 1


def _continues_table(above: Line, line: Line) -> bool:
    """Over a page, where the rest has the same columns and no heads of its own."""
    if not (above.rows and line.rows) or len(above.rows[0]) != len(line.rows[0]) or line.page != above.page + 1:
        return False
    return not any(cell and cell[0].is_bold for cell in line.rows[0][1:])


def _table(group: list[Line], joiner: Joiner) -> Iterator[Part]:
    def cell_of(lines: list[Line]) -> Cell:
        text = joiner.join([line.text for line in lines] or [""])
        return text_cell(text, is_head=bool(lines) and all(line.is_bold for line in lines))

    heads: list[list[Cell]] = []
    for line in group:
        rows = [[cell_of(lines) for lines in row] for row in line.rows]
        rows = rows if rows[:1] == heads else heads + rows
        parts = list(table_parts(rows))
        # If the first row was not read as heads, it must not be said again on the next page.
        heads = rows[:1] if len(parts) < len(rows) else []
        yield from (part._replace(page=line.page) for part in parts)
