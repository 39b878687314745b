"""A question over paragraphs, and its answer with the supporting sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from zoo.tasks.base import Task, TaskRecord
from zoo.tasks.example import as_decision
from zoo.tasks.quotes import find_quotes
from zoo.tasks.types import Answer, Collection, Evidence, Passage, Query, Question
from zoo.text.sentences import sentence_spans

MAX_PARAGRAPHS = 500
MAX_SENTENCES = 500
# Where nothing says which paragraphs a yes or a no rests on, this many can all be taken for its evidence.
_FEW_PARAGRAPHS = 4
_TURNS_IN_QUESTION = 2

Fact = tuple[str, int]
Triple = tuple[str, str, str]


class Paragraph(Passage):
    sentences: list[tuple[int, int]]
    """Character spans. A blank sentence has an empty span and keeps its index."""
    first_sentence: int = 0
    """The index of the first sentence within the document."""

    def fact(self, sentence: int) -> Fact:
        return self.document, self.first_sentence + sentence


def as_paragraphs(passages: Sequence[Passage]) -> list[Paragraph]:
    paragraphs, counts = [], Counter[str]()
    for passage in passages:
        spans = passage.sentences or sentence_spans(passage.text)
        numbering = {"sentences": spans, "first_sentence": counts[passage.document]}
        paragraphs.append(Paragraph(**dict(passage) | numbering))
        counts[passage.document] += len(spans)
    return paragraphs


def facts_at(paragraphs: Sequence[Paragraph], evidence: Sequence[Evidence]) -> list[Fact]:
    """The sentences that any of the evidence overlaps."""
    documents = {item.document for item in evidence}
    return [
        paragraph.fact(number)
        for paragraph in paragraphs
        if paragraph.document in documents
        for number, span in enumerate(paragraph.sentences)
        if any(map(paragraph.evidence(*span).overlaps, evidence))
    ]


class MultihopQuestion(TaskRecord):
    question: Question
    context_length: int = 0
    """This many of the question's first characters are a scenario or earlier turns, which may be shortened."""
    paragraphs: list[Paragraph] = Field(min_length=1, max_length=MAX_PARAGRAPHS)
    answer: str | None = None
    aliases: list[str] = []
    """Other right answers."""
    answerable: bool = True
    facts: list[Fact] | None = None
    gold_paragraphs: list[int] = []
    """Paragraphs that are known to support the answer, though perhaps not with which sentence."""
    triples: list[list[Triple]] = []
    """The steps of the reasoning, each in all its right wordings."""

    @classmethod
    def from_query(cls, query: Query, passages: Sequence[Passage]) -> Self:
        paragraphs = as_paragraphs(passages)
        question = query.in_context(_TURNS_IN_QUESTION)
        context_length = len(question) - len(query.question)
        record = cls(id=query.id, question=question, context_length=context_length, paragraphs=paragraphs)
        if query.answers is None:
            return record
        if not query.answers:
            return record.model_copy(update={"answer": "", "answerable": False, "facts": []})
        answer, *aliases = query.answers
        support = query.support or ([] if as_decision(answer) else find_quotes([answer], paragraphs))
        labels: dict[str, Any] = {"answer": answer, "aliases": aliases, "facts": facts_at(paragraphs, support)}
        if as_decision(answer) and not support and len(paragraphs) <= _FEW_PARAGRAPHS:
            labels["gold_paragraphs"] = list(range(len(paragraphs)))
        return record.model_copy(update=labels)

    def questions(self) -> list[str]:
        return [self.question]

    def references(self) -> list[list[str]]:
        return [[self.answer or "", *self.aliases] if self.answerable else []]

    def missing_label(self) -> str | None:
        return "answer" if self.answer is None else "supporting_facts" if self.facts is None else None

    def queries(self) -> Iterator[tuple[Query, list[Passage]]]:
        support = [item.evidence(*item.sentences[i]) for item in self.paragraphs for i in self.supporting(item)]
        # The sentence that holds the answer comes first, for a model that takes one rationale.
        support.sort(key=lambda item: (self.answer or "").lower() not in item.text.lower())
        answers = None if self.answer is None else self.references()[0]
        passages = [Passage(**item.model_dump(exclude={"first_sentence"})) for item in self.paragraphs]
        yield Query(self.id, self.question, answers=answers, support=support), passages

    def identity(self) -> str:
        # The distractors are left out, since a data set's settings differ in them alone.
        read = self.gold() or range(len(self.paragraphs))
        texts = sorted(" ".join(self.paragraphs[i].text.split()) for i in read)
        return "\n".join([self.format1_identity(), *texts])

    def format1_identity(self) -> str:
        return " ".join(self.question.lower().split()) + "\n" + (self.answer or "").lower()

    def without_evidence(self, other: Self, collection: Collection, rng: np.random.Generator) -> Self | None:
        gold = self.gold()
        distractors = [paragraph for i, paragraph in enumerate(self.paragraphs) if gold and i not in gold]
        if not distractors and other.paragraphs == self.paragraphs:
            return None
        return self.model_copy(update={"paragraphs": distractors or other.paragraphs, "gold_paragraphs": []})

    def with_paragraphs(self, kept: Sequence[int]) -> Self:
        gold = [place for place, index in enumerate(kept) if index in self.gold_paragraphs]
        return self.model_copy(update={"paragraphs": [self.paragraphs[i] for i in kept], "gold_paragraphs": gold})

    def supporting(self, paragraph: Paragraph) -> list[int]:
        indices = (index - paragraph.first_sentence for name, index in self.facts or () if name == paragraph.document)
        return sorted({index for index in indices if 0 <= index < len(paragraph.sentences)})

    def gold(self) -> list[int]:
        """The paragraphs that support the answer."""
        return [i for i, item in enumerate(self.paragraphs) if i in self.gold_paragraphs or self.supporting(item)]

    def decision(self) -> str | None:
        return as_decision(self.answer or "")


class MultihopAnswer(Answer):
    facts: Sequence[tuple[str, int | str]] = []
    selected: list[int] | None = None
    """The paragraphs that the reader was given."""


MULTIHOP = Task("multihop", MultihopQuestion, MultihopAnswer, benchmark="hotpotqa")
