"""Collects blocks in order, and gives each the path of headings above it."""

import re

from zoo.documents.blocks import MAX_BLOCKS, MAX_DOCUMENT_CHARACTERS, MAX_EDITS, Block, Edit, Kind, check_limit
from zoo.text.paragraphs import BULLET, HEADING

ITEM = re.compile(rf"{BULLET.pattern}|(?:[a-h]\.|\(?[ivx]{{2,4}}[.)]|\([A-Z]\)) +(?=\S)")
"""What opens an item of a list that was typed by hand."""
FIELD = re.compile(r"[*_]*[A-Z][\w -]{0,30}[*_]*:[*_]* ")
"""What opens a line such as "Date: 4 June"."""
LONGEST_HEADING = 300
_LONGEST_TITLE, _MOST_TITLE_WORDS = 80, 10
# These head a box inside a section, which goes on after it.
_ASIDE = re.compile(r"[# ]*(?:caution|important|note|tip|warning)[:!]?", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"(?:[,&/(–-]|\b(?:a|about|after|an|and|are|as|at|be|before|between|but|by|for|from|has|have|her|his|if|in|into"
    r"|is|its|not|of|on|or|our|over|than|that|the|their|to|under|unless|was|were|when|which|with|your))$"
)
_ENDS_SENTENCE = re.compile(r"""[.!?:。！？]["'”’)\]]*(?:\[\d+\]|[⁰¹²³⁴-⁹])*$""")


def is_unfinished(text: str) -> bool:
    """Whether the text stops where no sentence or title could, as after "the"."""
    return bool(_UNFINISHED.search(text[-12:]))


def ends_sentence(text: str) -> bool:
    return bool(_ENDS_SENTENCE.search(text[-24:]))


def reads_like_title(text: str) -> bool:
    if len(text) > _LONGEST_TITLE or not (text[-1:].isalnum() or text.endswith((")", "?"))):
        return False
    starts_well = text[0].isupper() or text[0].isdigit()
    is_one_phrase = not any(mark in text for mark in ("\n", ": ", "; "))
    return starts_well and is_one_phrase and len(text.split()) <= _MOST_TITLE_WORDS and not is_unfinished(text)


class Outline:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._levels: list[int] = []
        self._path: tuple[str, ...] = ()
        self._last_text = ""
        self._characters = self._edits = 0

    def add(
        self, kind: Kind, text: str, page: int | None, start: int, end: int, level: int, edits: tuple[Edit, ...] = ()
    ) -> None:
        """`text` is the block as it is read, and `level` is a heading's."""
        self._characters += len(text)
        self._edits += len(edits)
        check_limit(self._edits, MAX_EDITS, "wrapped lines and marks of formatting")
        check_limit(self._characters, MAX_DOCUMENT_CHARACTERS, "characters")
        check_limit(len(self.blocks) + 1, MAX_BLOCKS, "paragraphs")
        if kind == "heading" and len(text) > LONGEST_HEADING:
            kind = "paragraph"
        elif kind == "heading" and _ASIDE.fullmatch(text):
            kind = "label"
        if kind == "heading":
            self._open_section(text, level)
        elif self._follows_label(kind, text):
            # Labels stand in for headings only where the author has marked none.
            if not (self._levels or _ASIDE.fullmatch(self._last_text)):
                self._path = (self._last_text,)
            self.blocks[-1] = self.blocks[-1]._replace(kind="label", headings=self._path)
        self.blocks.append(Block(kind, page, start, end, self._path, edits))
        self._last_text = text

    def _open_section(self, text: str, level: int) -> None:
        self._levels = [above for above in self._levels if above < level]
        mark = HEADING.match(text)
        self._path = (*self._path[: len(self._levels)], text[mark.end() :] if mark else text)
        self._levels.append(level)

    def _follows_label(self, kind: Kind, text: str) -> bool:
        if not (self.blocks and self.blocks[-1].kind == "paragraph" and reads_like_title(self._last_text)):
            return False
        return kind != "paragraph" or (ends_sentence(text) and not text[0].islower() and not reads_like_title(text))
