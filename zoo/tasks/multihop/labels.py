"""Finds where a labelled answer stands in its paragraphs."""

from typing import NamedTuple

from zoo.tasks.multihop.records import MultihopQuestion
from zoo.text.tokenizer import occurrences


class AnswerSpan(NamedTuple):
    paragraph: int
    start: int
    end: int


def answer_spans(record: MultihopQuestion) -> list[AnswerSpan]:
    """Whole-word matches in the gold paragraphs: those in supporting sentences if there are any."""
    answer = (record.answer or "").strip()
    if record.decision() or not answer:
        return []
    for fold in (str, _lower_in_place):
        supported: list[AnswerSpan] = []
        others: list[AnswerSpan] = []
        for index in record.gold():
            paragraph = record.paragraphs[index]
            sentences = [paragraph.sentences[i] for i in record.supporting(paragraph)]
            for start in occurrences(fold(paragraph.text), fold(answer)):
                span = AnswerSpan(index, start, start + len(answer))
                (supported if any(first <= start < last for first, last in sentences) else others).append(span)
        if supported or others:
            return supported or others
    return []


def _lower_in_place(text: str) -> str:
    """Lower case and plain spaces at the same length, so that offsets hold."""
    return text.replace("İ", "I").replace("\u00a0", " ").lower()
