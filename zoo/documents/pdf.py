"""Reads a PDF. LiteParse finds the text and proposes tables; the `pdf_` modules recover the layout."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from zoo.documents.blocks import ParsedDocument, Unreadable, check_limit
from zoo.documents.pdf_furniture import without_furniture
from zoo.documents.pdf_lines import lines_of
from zoo.documents.pdf_paragraphs import parts_of
from zoo.documents.writing import write

MAX_PAGES = 3_000
_CAPTION_CHARACTERS = 100
_NARROW_WORD = 4
"""Up to this many letters can be taller than they are wide, and still upright."""
_SETTINGS: dict[str, Any] = {
    "ocr_enabled": False,
    "quiet": True,
    "max_pages": MAX_PAGES,
    "continue_on_page_error": True,
    "extract_blocks": True,
    "extract_form_fields": True,
    "extract_links": False,
    "include_complexity": True,
    "keep_headers_footers": True,
    "skip_diagonal_text": True,
}


def read_pdf(content: bytes) -> ParsedDocument:
    pages, failed, page_count = _parse(content)
    document = write(parts_of(without_furniture([lines_of(page) for page in pages])), page_count)
    for numbers, problem in (
        ([page.page_num for page in pages if _is_picture(page)], "a scan or a picture, whose text needs OCR first"),
        (_garbled(pages), "a font does not say what its letters are"),
        (failed, "damaged, and left out"),
    ):
        if numbers:
            document.warnings.append(f"page{'s' * (len(numbers) > 1)} {', '.join(_ranges(numbers))}: {problem}")
    return document


def _parse(content: bytes) -> tuple[list[Any], list[int], int]:
    """The pages, the numbers of those that failed, and how many there are."""
    from liteparse import LiteParse, ParseError

    # LiteParse would hand any other type of file to an office suite to convert.
    start = content.find(b"%PDF-", 0, 1024)
    if start < 0:
        raise Unreadable("could not be read: it is not a PDF")
    content = content[start:]
    try:
        page_count = LiteParse(ocr_enabled=False, quiet=True, max_pages=1).parse(content).total_pages
        check_limit(page_count, MAX_PAGES, "pages")
        result = LiteParse(**_SETTINGS).parse(content)
        if turned := [(page.page_num, angle) for page in result.pages if (angle := _angle(page))]:
            result = LiteParse(**_SETTINGS, page_orientation_corrections=turned).parse(content)
    except ParseError as error:
        if "password" in str(error).lower():
            raise Unreadable("it needs a password; save a copy without one") from error
        raise
    return result.pages, sorted(error.page_num for error in result.page_errors), page_count


def _angle(page: Any) -> int:
    """How far most of the page's text is turned clockwise, as a wide table's often is."""
    characters: Counter[int] = Counter()
    for item, following in zip_longest(page.text_items, page.text_items[1:]):
        if item.rotation:
            characters[round(item.rotation / 90) % 4 * 90] += len(item.text)
        elif following:
            characters[_angle_of_step(item, following)] += len(item.text)
    return characters.most_common(1)[0][0] if characters else 0


def _angle_of_step(item: Any, following: Any) -> int:
    """On a page that the file itself turns, LiteParse reports no rotation. Where the next text lies then shows it."""
    right, down = following.x - item.x, following.y - item.y
    if len(item.text) > _NARROW_WORD and item.height > item.width:
        is_clockwise = right < 0 if abs(right) > item.width / 2 else down > 0
        return 90 if is_clockwise else 270
    is_upright = down > 0 if abs(down) > item.height / 2 else right >= 0
    return 0 if is_upright else 180


def _is_picture(page: Any) -> bool:
    """A scan may have a stamp or a page number on it as text."""
    facts = page.complexity
    if facts.text_length == 0:
        return facts.full_page_image or facts.image_block_count > 0 or bool(facts.uncovered_vector_area)
    return facts.text_length < _CAPTION_CHARACTERS and (facts.full_page_image or facts.image_coverage > 0.5)


def _garbled(pages: list[Any]) -> list[int]:
    """LiteParse takes the odd page of code for garbled text, but a bad font spoils much of a document."""
    numbers = [page.page_num for page in pages if page.complexity.is_garbled]
    return numbers if len(numbers) > len(pages) / 10 else []


def _ranges(numbers: list[int]) -> Iterator[str]:
    known = set(numbers)
    firsts = [number for number in numbers if number - 1 not in known]
    lasts = [number for number in numbers if number + 1 not in known]
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first}-{last}"
