"""Sentence boundaries as character offsets."""

from functools import cache
from typing import Any

from zoo.text.pipelines import pipeline


@cache
def _sentencizer() -> Any:
    from spacy.pipeline import Sentencizer

    return Sentencizer()


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without the white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def sentence_spans(text: str) -> list[tuple[int, int]]:
    doc = _sentencizer()(pipeline().tokenizer(text))
    starts = []
    for sentence in doc.sents:
        first = sentence.start
        # The sentencizer leaves an opening quote or a bullet with the sentence before.
        while first and doc[first - 1].is_punct and not doc[first - 1].whitespace_ and _follows_space(doc, first - 1):
            first -= 1
        starts.append(doc[first].idx)
    spans = (trimmed(text, start, end) for start, end in zip(starts, [*starts[1:], len(text)], strict=False))
    return [(start, end) for start, end in spans if start < end]


def _follows_space(doc: Any, index: int) -> bool:
    return index > 0 and bool(doc[index - 1].whitespace_ or doc[index - 1].is_space)
