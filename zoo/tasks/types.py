"""What all tasks have in common: passages go in, answers with evidence come out."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from zoo.text.tokenizer import occurrences

MAX_QUESTION_CHARACTERS = 2_000
# A question is repeated in each of an encoder's windows, so its context must leave room for the passage.
_CONTEXT_CHARACTERS = 600

Question = Annotated[str, Field(max_length=MAX_QUESTION_CHARACTERS)]


class Row(BaseModel):
    """A value as a file gives it: unknown keys are ignored, and numbers are accepted for text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)


class Evidence(Row):
    """`text` is characters `start:end` of the document, or of its `page` (counted from 1) if it has pages."""

    document: str
    text: str
    start: int
    end: int
    page: int | None = None

    def place(self) -> str:
        return f"{self.document}{f', page {self.page}' if self.page else ''} ({self.start}-{self.end})"

    def overlaps(self, other: "Evidence") -> bool:
        same_text = (self.document, self.page) == (other.document, other.page)
        return same_text and self.start < other.end and other.start < self.end

    def around(self, answer: str) -> tuple[str, str, str]:
        """The text before the answer, the answer if it is quoted here, and the text after."""
        found = [] if answer.lower() in ("yes", "no") else occurrences(self.text, answer)
        return (self.text[: found[0]], answer, self.text[found[0] + len(answer) :]) if found else (self.text, "", "")


class Passage(Row):
    """A stretch of a document that begins at character `start`. `text` is what a model reads."""

    document: str
    text: str
    title: str = ""
    start: int = 0
    page: int | None = None
    headings: tuple[str, ...] = ()
    """The document's own title, if it has one, and the headings above the passage, outermost first."""
    sentences: Sequence[tuple[int, int]] = ()
    """Spans of `text`, where the passage was split into sentences. Headings are not among them."""
    source: str | None = None
    """The document's own characters, where they differ from `text`, as when a Markdown link is read as its words."""
    edits: tuple[tuple[int, int, int, int], ...] = ()
    """Each difference, in order: its start and end in `text`, then its start and end in `source`."""
    page_breaks: tuple[tuple[int, int], ...] = ()
    """For a passage that runs over pages: where in the source each later page begins, and its number."""

    @property
    def original(self) -> str:
        return self.text if self.source is None else self.source

    def heading_path(self) -> str:
        """The outermost heading and the nearest two, apart from any that the text itself begins with."""
        headings = dict.fromkeys([*self.headings[:1], *self.headings[-2:], self.title])
        return " > ".join(heading[:200] for heading in headings if heading not in self.text[: len(heading) + 10])

    def span_of(self, item: Evidence) -> tuple[int, int] | None:
        """The part of `text` that a piece of evidence covers, if any."""
        origins = {self.page: -self.start} | {page: offset for offset, page in self.page_breaks}
        if item.document != self.document or item.page not in origins:
            return None
        start, end = (self._in_text(origins[item.page] + offset) for offset in (item.start, item.end))
        return (start, end) if start < end else None

    def _in_text(self, offset: int) -> int:
        position = offset
        for left, right, source_left, source_right in self.edits:
            if source_left < offset:
                position = right + offset - source_right if source_right <= offset else left
        return min(max(position, 0), len(self.text))

    def evidence(self, start: int, end: int) -> Evidence:
        """The document's own characters for `text[start:end]`, as far as the end of the page that they start on."""
        return self.evidence_by_page(start, end)[0]

    def evidence_by_page(self, start: int, end: int) -> list[Evidence]:
        """The document's own characters for `text[start:end]`, as one piece for each page."""
        source = self.original
        start, end = self._in_source(start, end)
        pages = [(-self.start, self.page), *self.page_breaks]
        # The line ends that join two pages are on neither.
        page_ends = [*(len(source[:offset].rstrip("\n")) for offset, _ in self.page_breaks), len(source)]
        pieces = []
        for (origin, page), page_end in zip(pages, page_ends, strict=True):
            first = min(max(start, origin), page_end)
            text = source[first : min(end, page_end)]
            first -= origin
            pieces.append(Evidence(document=self.document, text=text, start=first, end=first + len(text), page=page))
        return [piece for piece in pieces if piece.text] or pieces[:1]

    def _in_source(self, start: int, end: int) -> tuple[int, int]:
        # A span that holds one mark of a pair, such as the ** after a bold word, takes those at its edges too.
        holds_markup = any(start < left == right < end for left, right, _, _ in self.edits)
        first, last = start, end
        for left, right, source_left, source_right in self.edits:
            is_deletion = left == right
            if right <= start and not (holds_markup and is_deletion and right == start):
                first = source_right + start - right
            elif left <= start < right:
                first = min(first, source_left) if left == start else source_left
            if left < end or (holds_markup and is_deletion and left == end):
                last = source_right + max(0, end - right)
        return first, max(first, last)


Collection = dict[str, Passage]
"""Passages by id, for tasks that look their text up."""


class Exchange(Row):
    question: Question
    answer: Question


@dataclass(frozen=True)
class Query:
    """A question as a user asks it, with its labels if it is for training or scoring."""

    id: str
    question: str
    history: Sequence[Exchange] = ()
    scenario: str = ""
    answers: Sequence[str] | None = None
    """The right answer, then other wordings of it. Empty if the documents hold none, and None if unlabelled."""
    support: Sequence[Evidence] = ()
    """Where the documents support the answer."""
    live: bool = False
    """Whether a person is waiting to reply."""

    def in_context(self, turns: int) -> str:
        """The question after the scenario and the last `turns` exchanges, for a model that reads one text."""
        recent = (f"{turn.question} {turn.answer}" for turn in self.history[max(0, len(self.history) - turns) :])
        context = " ".join(" ".join([self.scenario, *recent]).split())
        room = min(_CONTEXT_CHARACTERS, MAX_QUESTION_CHARACTERS - len(self.question) - 1)
        if len(context) > room:
            context = context[len(context) - room :].partition(" ")[2]
        return f"{context} {self.question}" if context else self.question


class Alternative(BaseModel):
    """Another quote that may answer the question."""

    text: str
    score: float
    """On the scale of its answer's score, and never above it."""
    evidence: list[Evidence] = []


class Answer(BaseModel):
    """What every model gives. Each task's own answer adds to it."""

    id: str
    text: str
    score: float = 0.0
    """From 0 to 1. Once calibrated, the expected quality of the answer (its F1, or its chance of being right)."""
    answered: bool = True
    """False when `text` is only a best guess."""
    evidence: list[Evidence] = []
    """The documents' own words that support it."""
    alternatives: list[Alternative] = []
    """Other quotes that may answer the question, best first."""
    scored_too_low: bool = Field(default=False, exclude=True, repr=False)
    """Whether its score alone made it a best guess, which another threshold could undo."""
    signals: dict[str, float] = Field(default={}, exclude=True, repr=False)
    """The model's raw signs of confidence by name, from which the score is calibrated."""

    def no_answer(self) -> str:
        """What to say in place of an answer that is not given, if more is known than that none was found."""
        return ""

    def notes(self) -> list[str]:
        """Lines that explain the answer beyond its evidence."""
        return []

    def _repr_html_(self) -> str:
        """For notebooks."""
        text = html.escape(self.text)
        verdict = f"<b>{text}</b>" if self.answered else f"<b>No answer found.</b> Best guess: {text}"
        verdict = f"<b>{html.escape(self.no_answer())}</b>" if self.no_answer() else verdict
        items = []
        for item in self.evidence:
            before, found, after = map(html.escape, item.around(self.text))
            items.append(f"{before}<mark>{found}</mark>{after} <small>{html.escape(item.place())}</small>")
        others = [f"Or: {other.text} (score {other.score:.2f})" for other in self.alternatives]
        # Spaces that open a note show its depth in a tree.
        notes = (html.escape(note).replace("  ", "&emsp;") for note in (*others, *self.notes()))
        rows = "".join(f"<li>{item}</li>" for item in (*items, *notes))
        body = f"<p>{verdict} <small>score {self.score:.2f}</small></p><ul>{rows}</ul>"
        # The classes keep a document's dollar signs from being typeset as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
