"""Drops what a PDF prints around its text: running headers and footers, page numbers, and the table of contents."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from zoo.documents.pdf_lines import Line

_MARGIN = 0.15
_MOST_LINES = 3
_PAGE_NUMBER = re.compile(r"(?:page )?[-– ]*(?:\d{1,4}|[ivx]{1,6})[-– ]*(?:(?:of|/) ?\d{1,4})?", re.IGNORECASE)
_FEWEST_ENTRIES, _MOST_NAMESAKES = 4, 20


def without_furniture(pages: list[list[Line]]) -> list[Line]:
    size = body_size([line for page in pages for line in page])
    candidates = [line for page in pages for line in _in_margins(page) if line.size < 1.15 * size and not line.rows]
    pages_with: dict[tuple[str, int], set[int]] = defaultdict(set)
    for line in candidates:
        for key in _keys(line):
            pages_with[key].add(line.page)
    repeated = {
        id(line)
        for line in candidates
        if _PAGE_NUMBER.fullmatch(line.text) or any(len(pages_with[key]) > 1 for key in _keys(line))
    }
    # A header that names the section differs from page to page, but keeps to the height of those that repeat.
    at_height = Counter(round(line.middle) for line in candidates)
    repeated_at_height = Counter(round(line.middle) for line in candidates if id(line) in repeated)
    all_at_height = Counter(round(line.middle) for page in pages for line in page)

    def is_running(line: Line) -> bool:
        heights = range(round(line.middle) - 2, round(line.middle) + 3)
        repeats, apart, total = (
            sum(count[y] for y in heights) for count in (repeated_at_height, at_height, all_at_height)
        )
        if id(line) in repeated:
            return repeats >= total / 5
        return repeats >= max(3, total / 5) and apart >= 0.9 * total

    running = {id(line) for line in candidates if is_running(line)}
    return _without_contents([[line for line in page if id(line) not in running] for page in pages], size)


def body_size(lines: list[Line]) -> float:
    """The size that most of the text is set in."""
    characters: Counter[float] = Counter()
    for line in lines:
        characters[line.size] += len(line.text)
    return characters.most_common(1)[0][0] if characters else 0.0


def _in_margins(page: list[Line]) -> list[Line]:
    """The few lines at the top and at the bottom that a gap parts from the rest."""
    ordered = sorted(page, key=lambda line: line.middle)
    found: list[Line] = []
    for lines in (ordered, ordered[::-1]):
        apart = 0
        for count, (line, inner) in enumerate(pairwise(lines[: _MOST_LINES + 1]), 1):
            if _MARGIN < line.middle / line.page_height < 1 - _MARGIN:
                break
            if not apart and abs(inner.middle - line.middle) > 1.8 * line.size:
                apart = count
        found += lines[:apart]
    # A page may be blank but for its header.
    if len(page) == 1 and not page[0].text.endswith("."):
        found += [line for line in page if not _MARGIN < line.middle / line.page_height < 1 - _MARGIN]
    return found


def _keys(line: Line) -> list[tuple[str, int]]:
    """What two pages' copies of a header have in common: all its text, or all but a number that counts the pages."""
    keys = [(line.text, 0)]
    for number in re.finditer(r"\d{1,4}", line.text[:200]):
        keys.append((f"{line.text[: number.start()]}#{line.text[number.end() :]}", int(number[0]) - line.page))
    return keys


def _without_contents(pages: list[list[Line]], size: float) -> list[Line]:
    """A table of contents repeats every heading, and so matches every question while answering none."""
    pages_with: dict[str, list[int]] = defaultdict(list)
    for line in (line for page in pages for line in page if line.is_bold or line.size > 1.1 * size):
        if opening := _opening(line.text):
            pages_with[opening].append(line.page)
    kept = []
    for page in pages:
        rows = [(index, text) for index, line in enumerate(page) for text in _row_texts(line)]
        entries = [(index, text) for index, text in rows if pages_with.get(_opening(text), [0])[-1] > page[0].page]
        # Page numbers are all off by the same number of opening pages. The prices of things named later are not.
        offsets: Counter[int] = Counter()
        for _, text in entries:
            if number := re.search(r"\d+$", text[-4:]):
                offsets.update({found - int(number[0]) for found in pages_with[_opening(text)][-_MOST_NAMESAKES:]})
        if max(offsets.values(), default=0) >= max(_FEWEST_ENTRIES, len(entries) / 3):
            first, last = entries[0][0], entries[-1][0]
            if len(entries) >= 0.6 * sum(first <= index <= last for index, _ in rows):
                page = page[:first] + page[last + 1 :]
        kept += page
    return kept


def _row_texts(line: Line) -> list[str]:
    return [" ".join(inner.text for cell in row for inner in cell) for row in line.rows] or [line.text]


def _opening(text: str) -> str:
    """The first letters, which a heading and its entry share however each is numbered and wrapped."""
    return re.sub(r"[\W\d]", "", text.lower())[:24]
