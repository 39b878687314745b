"""Groups a document's blocks into the passages that the models read."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zoo.documents.blocks import Block, ParsedDocument
from zoo.tasks.types import Passage
from zoo.text.paragraphs import trimmed
from zoo.text.sentences import sentence_spans

MAX_PARAGRAPH_CHARACTERS = 2_000
MAX_SECTION_CHARACTERS = 20_000
_TABLE_CHARACTERS = 1_000
_MERGED_CHARACTERS = 1_500
_LONGEST_RULE_WITHOUT_HEADING = 4_000
_LONGEST_UNSPLIT = 400
_LONGEST_GAP = 8
# Every passage costs memory and an embedding, so a flood of tiny paragraphs is joined.
_MANY_BLOCKS, _TINY_PASSAGE = 20_000, 200


class _Piece(NamedTuple):
    """A block, or a part of a long one, with the text that is read."""

    block: Block
    text: str


def paragraphs(document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
    """Paragraphs with their sentences. `title` serves where the document gives neither a heading nor a title."""
    merged = _TINY_PASSAGE if len(document.blocks) > _MANY_BLOCKS else 0
    groups = _grouped(_pieces(document, document.blocks, MAX_PARAGRAPH_CHARACTERS), merged, MAX_PARAGRAPH_CHARACTERS)
    return _passages(document, name, title, groups, with_sentences=True)


def merged_paragraphs(
    document: ParsedDocument, name: str, title: str = "", whole: int = 6_000, merged: int = _MERGED_CHARACTERS
) -> Iterator[Passage]:
    """A document of up to `whole` characters, or else the paragraphs under each heading, joined up to `merged`."""
    if sum(map(len, document.pages)) <= whole:
        pieces = list(_pieces(document, document.blocks, whole))
        # Column heads make a Markdown table longer than it was written.
        if sum(len(piece.text) for piece in pieces) <= whole:
            return _passages(document, name, title, [pieces] if pieces else [])
    groups = _grouped(_pieces(document, document.blocks, MAX_PARAGRAPH_CHARACTERS), merged, MAX_PARAGRAPH_CHARACTERS)
    return _passages(document, name, title, groups)


def sections(document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
    """Each heading with all the text up to the next, since a rule's exception may come last."""
    return _passages(document, name, title, _section_groups(document))


def _section_groups(document: ParsedDocument) -> Iterator[list[_Piece]]:
    for blocks in _by_section(document.blocks):
        has_heading = bool(blocks[0].headings)
        if has_heading or sum(block.end - block.start for block in blocks) <= _LONGEST_RULE_WITHOUT_HEADING:
            merged = longest = MAX_SECTION_CHARACTERS
        else:
            # Nothing shows where one rule ends in a long text without headings.
            merged, longest = _MERGED_CHARACTERS, MAX_PARAGRAPH_CHARACTERS
        yield from _grouped(_pieces(document, blocks, longest), merged, longest)


def _by_section(blocks: list[Block]) -> Iterator[list[Block]]:
    section: list[Block] = []
    for block in blocks:
        if section and _opens_section(block, section[-1]):
            yield section
            section = []
        section.append(block)
    if section:
        yield section


def _opens_section(block: Block, previous: Block) -> bool:
    """A heading that has only subheadings under it stays with the first of them."""
    if previous.kind == "heading":
        return block.kind == "heading" and len(block.headings) <= len(previous.headings)
    return block.kind == "heading" or block.headings != previous.headings


def _pieces(document: ParsedDocument, blocks: Iterable[Block], longest: int) -> Iterator[_Piece]:
    for block in blocks:
        text = document.read(block)
        if len(text) <= longest:
            yield _Piece(block, text)
            continue
        for part in _cut(block, document.text_of(block.page), longest):
            if (text := document.read(part)).strip():
                yield _Piece(part, text)


def _cut(block: Block, page: str, longest: int) -> Iterator[Block]:
    """Parts of at most `longest` of the page's characters, but for an edit that a cut would fall in."""
    start, done = block.start, 0
    while start < block.end:
        end = block.end if block.end - start <= longest else start + _best_cut(page[start : start + longest])
        upto = len(block.edits) if end == block.end else bisect_left(block.edits, end, key=lambda edit: edit.start)
        edits = block.edits[done:upto]
        end = max(end, edits[-1].end) if edits else end
        first, last = trimmed(page, start, end)
        # White space that is trimmed takes its edits with it.
        edits = tuple(edit for edit in edits if edit.text.strip() or (edit.end > first and edit.start < last))
        if edits:
            first, last = min(first, edits[0].start), max(last, edits[-1].end)
        yield block._replace(start=first, end=last, edits=edits)
        start, done = end, upto


def _best_cut(window: str) -> int:
    """Before the last sentence, or failing that at a line end or a space."""
    last_sentence = max((start for start, _ in sentence_spans(window)), default=0)
    for cut in (last_sentence, window.rfind("\n"), window.rfind(" ")):
        if cut >= len(window) // 4 and cut > 0:
            return cut
    return len(window)


def _grouped(pieces: Iterable[_Piece], merged: int, longest: int) -> Iterator[list[_Piece]]:
    group: list[_Piece] = []
    size = 0
    for piece in pieces:
        if group:
            gap = piece.block.start - group[-1].block.end
            size += gap if 2 < gap <= _LONGEST_GAP else 2
            if size + len(piece.text) > _room(group[-1], piece, merged, longest):
                yield group
                group, size = [], 0
        group.append(piece)
        size += len(piece.text)
    if group:
        yield group


def _room(previous: _Piece, piece: _Piece, merged: int, longest: int) -> int:
    """How long a passage may grow by taking `piece` in."""
    if _opens_section(piece.block, previous.block):
        return 0
    is_lead_in = previous.block.kind in ("heading", "label") or previous.text.endswith(":")
    if is_lead_in or piece.block.kind in ("item", "code", "note"):
        return longest
    if piece.block.kind == "row":
        return max(merged, _TABLE_CHARACTERS)
    return merged


def _passages(
    document: ParsedDocument, name: str, title: str, groups: Iterable[list[_Piece]], with_sentences: bool = False
) -> Iterator[Passage]:
    root = (document.title,) if document.title else ()
    title = document.title or title
    for group in groups:
        opening = next((piece.block for piece in group if piece.block.kind != "heading"), group[-1].block)
        if group[0].block.kind == "heading":
            title = opening.headings[-1]
        joined = _Joined(document)
        starts = [joined.add(piece) for piece in group]
        yield Passage(
            document=name,
            text="".join(joined.read),
            title=title,
            start=group[0].block.start,
            page=group[0].block.page,
            headings=opening.headings if opening.headings[:1] == root else root + opening.headings,
            sentences=_sentences(group, starts) if with_sentences else (),
            source="".join(joined.source) if joined.edits else None,
            edits=tuple(joined.edits),
            page_breaks=tuple(joined.page_breaks),
        )


def _sentences(group: list[_Piece], starts: list[int]) -> list[tuple[int, int]]:
    """A heading is the passage's title and not one of its sentences, unless there is nothing else."""
    has_body = any(piece.block.kind != "heading" for piece in group)
    spans = []
    for (block, text), offset in zip(group, starts, strict=True):
        if block.kind == "heading" and has_body:
            continue
        is_one = block.kind in ("heading", "label", "code", "row") and len(text) <= _LONGEST_UNSPLIT
        own = [trimmed(text, 0, len(text))] if is_one else sentence_spans(text)
        spans += [(offset + start, offset + end) for start, end in own]
    return spans


class _Joined:
    """Pieces end to end, both as they are read and as the document has them."""

    def __init__(self, document: ParsedDocument) -> None:
        self.document = document
        self.read: list[str] = []
        self.source: list[str] = []
        self.edits: list[tuple[int, int, int, int]] = []
        self.page_breaks: list[tuple[int, int]] = []
        self._read_length = self._source_length = 0
        self._previous: Block | None = None

    def add(self, piece: _Piece) -> int:
        """Gives where the piece starts in the text that is read."""
        block = piece.block
        page = self.document.text_of(block.page)
        if self._previous:
            self._add_gap(self._previous, block, page)
        self._previous = block
        offset, position = self._read_length, block.start
        for edit in block.edits:
            self._append(page[position : edit.start])
            self._append(page[edit.start : edit.end], edit.text)
            position = edit.end
        self._append(page[position : block.end])
        return offset

    def _add_gap(self, previous: Block, block: Block, page: str) -> None:
        usual = "\n" if previous.kind == block.kind == "item" else "\n\n"
        if block.page is not None and block.page != previous.page:
            self._append(usual)
            self.page_breaks.append((self._source_length, block.page))
            return
        gap = page[previous.end : block.start]
        lines = gap.replace("\r\n", "\n").rstrip(" \t")
        # One line end is enough where the next line's mark, or the last line's, shows that a sentence ends.
        is_marked = block.kind in ("heading", "item") or previous.kind == "heading"
        is_clear = lines == "\n\n" or (lines == "\n" and is_marked)
        self._append(gap, None if is_clear and len(gap) <= _LONGEST_GAP else usual)

    def _append(self, source: str, read: str | None = None) -> None:
        read = source if read is None else read
        read_end, source_end = self._read_length + len(read), self._source_length + len(source)
        if read != source:
            self.edits.append((self._read_length, read_end, self._source_length, source_end))
        self.read.append(read)
        self.source.append(source)
        self._read_length, self._source_length = read_end, source_end
