"""Sentence boundaries as character offsets."""

import re
from functools import cache
from itertools import pairwise
from typing import Any

from zoo.text.paragraphs import BULLET, HEADING, trimmed
from zoo.text.pipelines import pipeline

# Layout that ends a sentence with no full stop: a blank line, a heading's end, and the line before a bullet.
_LAYOUT_BREAK = re.compile(
    rf"\n[^\S\n]*\n|^{HEADING.pattern}.*|\n(?=[ \t]*(?:{BULLET.pattern}|{HEADING.pattern}))", re.MULTILINE
)


@cache
def _sentencizer() -> Any:
    from spacy.pipeline import Sentencizer

    return Sentencizer()


def sentence_spans(text: str) -> list[tuple[int, int]]:
    doc = _sentencizer()(pipeline().tokenizer(text))
    cuts = {0, len(text), *(match.end() for match in _LAYOUT_BREAK.finditer(text))}
    for sentence in doc.sents:
        first = sentence.start
        # The sentencizer leaves an opening quote with the sentence before.
        if (
            first > 1
            and doc[first - 1].is_punct
            and not doc[first - 1].whitespace_
            and text[doc[first - 1].idx - 1].isspace()
        ):
            first -= 1
        cuts.add(doc[first].idx)
    spans = (trimmed(text, start, end) for start, end in pairwise(sorted(cuts)))
    return [(start, end) for start, end in spans if start < end]
