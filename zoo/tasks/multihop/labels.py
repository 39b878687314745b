"""Finds where a labelled answer stands in its paragraphs."""

import re
from typing import NamedTuple

from zoo.tasks.multihop.records import MultihopQuestion
from zoo.text.tokenizer import is_boundary, occurrences


class AnswerSpan(NamedTuple):
    paragraph: int
    start: int
    end: int


def answer_spans(record: MultihopQuestion) -> list[AnswerSpan]:
    """Whole-word matches in the gold paragraphs: those in supporting sentences if there are any."""
    answer = (record.answer or "").strip()
    if record.decision() or not answer:
        return []
    for exactly in (True, False):
        supported: list[AnswerSpan] = []
        others: list[AnswerSpan] = []
        for index in record.gold():
            paragraph = record.paragraphs[index]
            sentences = [paragraph.sentences[i] for i in record.supporting(paragraph)]
            for start, end in _matches(paragraph.text, answer, exactly):
                span = AnswerSpan(index, start, end)
                (supported if any(first <= start < last for first, last in sentences) else others).append(span)
        if supported or others:
            return supported or others
    return []


def _matches(text: str, answer: str, exactly: bool) -> list[tuple[int, int]]:
    if exactly:
        return [(start, start + len(answer)) for start in occurrences(text, answer)]
    # Any letter case, and any white space: a label may keep line ends that its passage has lost.
    found = re.finditer(r"\s+".join(map(re.escape, answer.split())), text, re.IGNORECASE)
    return [match.span() for match in found if all(is_boundary(text, edge) for edge in match.span())]
