"""Reads Markdown and plain text. The text stays as it was written; blocks point into it and edit its markup out."""

import html
import re
from dataclasses import dataclass, field
from typing import Any

from zoo.documents.blocks import Edit, Kind, ParsedDocument, edited
from zoo.documents.outline import ITEM, LONGEST_HEADING, Outline
from zoo.documents.tables import LONGEST_HEAD
from zoo.documents.wrapping import line_end
from zoo.documents.writing import folded, subscript, superscript
from zoo.text.paragraphs import trimmed

_FRONT_MATTER = re.compile(
    r"(?:---[ \t]*\r?\n(?=(?:#.*\n|\s)*+[\w-]+:\s)|\+\+\+[ \t]*\r?\n)(?:.*\n){0,200}?(?:---|\.\.\.|\+\+\+)[ \t]*\r?$",
    re.MULTILINE,
)
_TITLE = re.compile(r"^title[ \t]*[:=](.*)", re.MULTILINE | re.IGNORECASE)
# Plain text and reStructuredText underline a title with any mark, and may overline it too.
_UNDERLINED = re.compile(
    r"""^(?P<over>([=~^"*+#-])\2{3,}+\r?\n)?(?P<title>[ ]*\w.{0,100}\n)(?P<under>([=~^"*+#-])\5{3,}+)\r?$""",
    re.MULTILINE,
)
_INLINE_MARKS = re.compile(r"[\[<\\&_]|(?<=[^\s`])`|(?<=\S)[*~]")
_MARKER = re.compile(r"[ \t]*(#{1,6}|[*+-]|\d+[.)])[ \t]+")
_LINE = re.compile(r"[^\r\n]*")
_PROSE = re.compile(r"[a-z]{2} [a-z]{2,}[.?!](?:\s|$)")
# Only HTML's own elements are markup: <your name> is text.
_TAG = re.compile(
    r"<!--.*?(?:-->|$)|<(?P<closes>/)?(?P<name>a|abbr|b|blockquote|br|center|code|dd|del|details|div|dl|dt|em|figcaption"
    r"|figure|font|h[1-6]|hr|i|iframe|img|ins|kbd|li|mark|ol|p|picture|pre|s|script|section|small|source|span|strike"
    r"|strong|style|sub|summary|sup|table|tbody|td|th|thead|tr|u|ul|video)(?:\s[^<>]*)?/?>",
    re.DOTALL | re.IGNORECASE,
)
_UNSEEN_TAGS = {"del", "s", "script", "strike", "style"}
_BLOCK_TAGS = {"blockquote", "dd", "details", "div", "dt", "li", "p", "summary", "table", "tr"}
_MANY_PIECES = 2_000
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}


def read_markdown(text: str, is_plain: bool = False) -> ParsedDocument:
    """In plain text, headings, lists, fences and tables count, but * and [ in a line are only characters."""
    import pyromark

    # The parser counts bytes. It is given one byte for each character, so that its offsets are the text's.
    shadow = re.sub(r"\r(?!\n)", "\n", text).encode("ascii", errors="replace").decode()
    title = ""
    if front := _FRONT_MATTER.match(shadow):
        if found := _TITLE.search(front[0]):
            title = folded(text[found.start(1) : found.end(1)]).strip("\"'")[:LONGEST_HEADING]
        shadow = "\n" * front.end() + shadow[front.end() :]
    if is_plain:
        shadow = _INLINE_MARKS.sub("?", _UNDERLINED.sub(_as_setext, shadow))
    options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
    options |= pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
    reader = _Reader(text, shadow)
    for event, place in pyromark.events_with_range(shadow, options=options):
        reader.take(event, place["start"], place["end"])
    return ParsedDocument.model_construct(pages=[text], blocks=reader.outline.blocks, title=title)


def _as_setext(match: re.Match[str]) -> str:
    if len(match["under"]) < len(match["title"].strip()):
        return match[0]
    overline = "\n" * len(match["over"] or "")
    underline = ("=" if match["under"][0] == "=" else "-") * len(match["under"])
    return (overline + match["title"] + underline).ljust(len(match[0]))


@dataclass(slots=True)
class _Draft:
    """The block being read."""

    kind: Kind = "paragraph"
    level: int = 0
    start: int | None = None
    end: int = 0
    pieces: list[Edit] = field(default_factory=list)
    """What is read. Whatever lies between two pieces is markup."""
    waiting: Edit | None = None
    """A bullet or a column's head, which is read only if some text follows it."""
    line_start: int = 0
    """The first piece of the current line."""


class _Reader:
    """Turns the parser's events into blocks."""

    def __init__(self, text: str, shadow: str) -> None:
        self.text, self.shadow = text, shadow
        self.outline = Outline()
        self.draft = _Draft()
        self.unseen = 0  # How many images and struck-out spans are open.
        self.open_tag = ""  # The HTML element whose text is dropped, raised or lowered.
        self.is_taken = False  # Whether the open block was read whole at its start.
        self.heads: list[str] = []
        self.column = 0

    def take(self, event: Any, start: int, end: int) -> None:
        name, value = _unpacked(event)
        if name == "Start":
            self._open(*_unpacked(value), start, end)
        elif name == "End":
            self._close(_unpacked(value)[0], start, end)
        elif self.is_taken or self.unseen:
            return
        elif name == "Text":
            is_entity = self.shadow[start] == "&" and value != self.shadow[start:end]
            self._add(start, end, value if is_entity else self.text[start:end])
        elif name == "Code":
            ticks = end - start - len(self.shadow[start:end].lstrip("`"))
            first, last = trimmed(self.text, start + ticks, end - ticks)
            self._cover(start, end)
            self._add(first, last, folded(self.text[first:last]))
        elif name == "FootnoteReference":
            self._add(start, end, f"[{self.text[start + 2 : end - 1]}]")
        elif name == "InlineHtml":
            self._html(start, end)
        elif name in ("SoftBreak", "HardBreak"):
            self._line_end(start, end)

    def _open(self, tag: str, details: Any, start: int, end: int) -> None:
        if tag in _INLINE:
            self._inline(tag, start, end, opens=True)
        elif tag == "TableCell":
            self._cell(start)
        elif tag == "Paragraph" and not self.draft.pieces:
            pass  # The first paragraph of an item or a note is that item or note.
        else:
            self._finish()
            if tag == "Heading":
                self._heading(int(details["level"][1]), start, end)
            elif tag == "Item":
                self._item(start)
            elif tag == "FootnoteDefinition":
                label_end = self.shadow.index("]:", start)
                self.draft = _Draft(
                    "note", waiting=Edit(start, label_end + 2, f"[{self.text[start + 2 : label_end]}] ")
                )
            elif tag in ("TableHead", "TableRow"):
                self.draft, self.column = _Draft("row"), 0
                self.heads = [] if tag == "TableHead" else self.heads
                self._cover(start, start)
            elif tag == "CodeBlock":
                self._code(details != "Indented", start, end)
            elif tag == "HtmlBlock":
                self._html(start, end)
            self.is_taken = tag in ("CodeBlock", "HtmlBlock")

    def _close(self, tag: str, start: int, end: int) -> None:
        if tag in _INLINE:
            self._inline(tag, start, end, opens=False)
        elif tag == "TableCell":
            if self.column > len(self.heads):
                words = [piece.text for piece in self.draft.pieces[self.draft.line_start + 1 :]]
                self.heads.append(folded("".join(words)).rstrip(":")[:LONGEST_HEAD])
        else:
            if tag in ("Heading", "TableHead", "TableRow") and self.draft.pieces:
                self._cover(self.draft.pieces[0].start, trimmed(self.text, start, end)[1])
            self._finish()
            self.is_taken, self.open_tag = False, ""

    def _inline(self, tag: str, start: int, end: int, opens: bool) -> None:
        if tag == "Image" or self.shadow.startswith("~~", start):
            self.unseen += 1 if opens else -1
        elif tag == "Strikethrough" or (tag != "Link" and self._is_inside_word(start, end)):
            # The marks of 2*3*4 and __init__.py are the author's characters.
            width = 2 if tag == "Strong" else 1
            first = start if opens else end - width
            if not self.unseen:
                self._add(first, first + width, self.text[first : first + width])
        elif opens:
            self._cover(start, start)
        elif self.draft.pieces:
            self._cover(end, end)

    def _is_inside_word(self, start: int, end: int) -> bool:
        if self.shadow[start] == "_":
            return bool(re.match(r"\.\w|\(", self.shadow[end : end + 2]))
        return self.shadow[start - 1 : start].isalnum() and self.shadow[end : end + 1].isalnum()

    def _heading(self, level: int, start: int, end: int) -> None:
        start, end = trimmed(self.text, start, end)
        marker = _MARKER.match(self.shadow, start, end) if self.shadow.startswith("#", start) else None
        lines = self.shadow[start:end].splitlines()
        if not marker and (len(lines) > 2 or self.shadow[start:end].partition("\n")[0].rstrip().endswith(".")):
            return  # A rule under a paragraph does not make a heading of it.
        self.draft = _Draft("heading", level, waiting=Edit(start, marker.end() if marker else start, "#" * level + " "))

    def _item(self, start: int) -> None:
        self.draft = _Draft("item")
        if marker := _MARKER.match(self.shadow, start):
            self.draft.waiting = Edit(marker.start(1), marker.end(), marker[1].replace("+", "*") + " ")

    def _cell(self, start: int) -> None:
        draft = self.draft
        head = self.heads[self.column] if self.column < len(self.heads) else ""
        lead = ("; " if draft.pieces else "") + (f"{head}: " if head else "")
        draft.waiting = Edit(draft.pieces[-1].end if draft.pieces else start, start, lead)
        draft.line_start = len(draft.pieces)
        self.column += 1

    def _code(self, is_fenced: bool, start: int, end: int) -> None:
        if is_fenced:
            body = self.shadow[start:end].rstrip()
            last_line = body.rpartition("\n")[2]
            is_closed = "\n" in body and last_line.lstrip("> \t").startswith(body[:3])
            end = start + len(body) - (len(last_line) if is_closed else 0)
            start += len(body.partition("\n")[0])
        elif _PROSE.search(self.shadow, start, end):
            self._lines(start, end)  # People indent prose too.
            return
        start, end = trimmed(self.text, start, end)
        self.draft = _Draft("code")
        self._add(start, end, self.text[start:end])

    def _lines(self, start: int, end: int) -> None:
        """Paragraphs of text that the parser has not looked into."""
        previous_end = None
        for line in re.compile(r"\S[^\r\n]*").finditer(self.shadow, start, end):
            first, last = trimmed(self.text, *line.span())
            if previous_end is not None and self.shadow.count("\n", previous_end, first) > 1:
                self._finish()
            elif previous_end is not None:
                self._line_end(previous_end, first)
            self._add(first, last, self.text[first:last])
            previous_end = last

    def _html(self, start: int, end: int) -> None:
        for tag in _TAG.finditer(self.shadow, start, end):
            self._between_tags(start, tag.start())
            start = tag.end()
            name = (tag["name"] or "").lower()
            if name in _UNSEEN_TAGS or name in ("sub", "sup"):
                self.open_tag = "" if tag["closes"] else name
            elif name in _BLOCK_TAGS and self.draft.kind != "row":
                self._finish()
            elif re.fullmatch(r"h\d", name) and self.draft.kind != "row":
                self._finish()
                if not tag["closes"]:
                    level = int(name[1])
                    self.draft = _Draft("heading", level, waiting=Edit(*tag.span(), "#" * level + " "))
            elif name in ("td", "th") and self.draft.pieces and not tag["closes"]:
                self.draft.waiting = Edit(*tag.span(), "; ")
            elif (name == "br" or name in _BLOCK_TAGS) and self.draft.pieces:
                self.draft.waiting = self.draft.waiting or Edit(*tag.span(), " ")
        self._between_tags(start, end)

    def _between_tags(self, start: int, end: int) -> None:
        first, last = trimmed(self.text, start, end)
        if first < last:
            if first > start and self.draft.pieces and not self.draft.waiting:
                self.draft.waiting = Edit(start, first, " ")
            self._add(first, last, folded(html.unescape(self.text[first:last])))
        if (last < end or first == last) and start < end and self.draft.pieces and not self.draft.waiting:
            self.draft.waiting = Edit(min(last, end - 1), end, " ")

    def _line_end(self, start: int, end: int) -> None:
        draft = self.draft
        if not draft.pieces:
            return
        line = "".join(piece.text for piece in draft.pieces[draft.line_start :]).strip()
        following = _LINE.match(self.text, end)
        next_line = following[0].lstrip("> \t") if following else ""
        meaning = line_end(line, next_line, is_first=draft.line_start == 0, in_list=draft.kind == "item")
        if meaning == "item" or (meaning == "title" and draft.kind == "paragraph"):
            self._finish()
            return
        own = self.text[start:end]
        kept = own if own in ("\n", "\r\n") else "\n"
        draft.waiting = Edit(start, end, {"wrap": " ", "sentence": "\n\n"}.get(meaning, kept))
        draft.line_start = len(draft.pieces)

    def _cover(self, start: int, end: int) -> None:
        """Widens the block to hold markup at its edges."""
        draft = self.draft
        draft.start = start if draft.start is None else min(draft.start, start)
        draft.end = max(draft.end, end)

    def _add(self, start: int, end: int, text: str) -> None:
        if self.open_tag in _UNSEEN_TAGS:
            return
        # Ending an endless paragraph keeps memory small. The end of a sentence is the best place.
        pieces = self.draft.pieces
        if len(pieces) > _MANY_PIECES and (len(pieces) > 2 * _MANY_PIECES or pieces[-1].text.endswith(".")):
            self._finish()
        draft = self.draft
        before = draft.pieces[-1].text if draft.pieces else ""
        if self.open_tag:
            text = superscript(text) if self.open_tag == "sup" else subscript(text, before)
        if draft.waiting or not before or before[-1] == " ":
            # What was dropped may have stood between two spaces.
            spaces = len(text) - len(text.lstrip())
            start, text = min(start + spaces, end), text[spaces:]
        if not text:
            return
        if draft.waiting:
            draft.pieces.append(draft.waiting)
            draft.waiting = None
        draft.pieces.append(Edit(start, end, text))

    def _finish(self) -> None:
        draft = self.draft
        self.draft = _Draft()
        if not draft.pieces:
            return
        last = draft.pieces[-1]
        if last.text[-1].isspace():
            kept = last.text.rstrip()
            draft.pieces[-1] = Edit(last.start, max(last.start, last.end - len(last.text) + len(kept)), kept)
        start = draft.pieces[0].start if draft.start is None else min(draft.start, draft.pieces[0].start)
        end = max(draft.end, draft.pieces[-1].end)
        edits = self._edits(start, end, draft.pieces)
        text = edited(self.text, start, end, edits)
        kind = "item" if draft.kind == "paragraph" and ITEM.match(text) else draft.kind
        self.outline.add(kind, text, None, start, end, draft.level, edits)

    def _edits(self, start: int, end: int, pieces: list[Edit]) -> tuple[Edit, ...]:
        edits = []
        for piece in pieces:
            if start < piece.start:
                edits.append(Edit(start, piece.start, ""))
            if piece.text != self.text[piece.start : piece.end]:
                edits.append(piece)
            start = piece.end
        if start < end:
            edits.append(Edit(start, end, ""))
        return tuple(edits)


def _unpacked(value: Any) -> tuple[str, Any]:
    """The parser gives a name, or a dictionary from one name to its details."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))
