"""Splits a rule into elementary discourse units (EDUs): headings, bullets and clauses."""

import re
from functools import lru_cache
from itertools import pairwise

from zoo.text.paragraphs import BULLET, HEADING, trimmed
from zoo.text.sentences import sentence_spans

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n]+")
_SUBJECT = r"(?:you|they|it|he|she|we|there|your)\b"
_VERB = (
    r"(?:have|has|are|is|be|do|don|can|cannot|must|may|might|will|should|could|would|were|was|get|pay|meet|need|make"
    r"|provide|apply)\b"
)
_PURPOSE = r"(?:help|cover|get|qualify|apply|claim|pay|provide|make|ensure|receive|find|be eligible|check|see|buy)\b"
_CLAUSE_START = re.compile(
    "|".join(
        [
            r"(?<!\beven)(?<!\bonly)(?<!\bor)(?<!\band)(?<!\bas) (?=(?:if|unless|except|but|as long as)\b)",
            rf" (?=(?:and|or) (?:if\b|{_SUBJECT}|{_VERB}))",
            rf"(?<=,) (?={_SUBJECT}|(?:which|who|whether|including|so|while|when|because|provided|depending|then)\b)",
            r"(?<=[:;]) ",
            rf"(?<!\bneed)(?<!\bhave)(?<!able)(?<!ible)(?<!\bhow)(?<!ed)(?<!\bwant) (?=to {_PURPOSE})",
        ]
    ),
    re.IGNORECASE,
)
_OPENING_CLAUSE = re.compile(
    r"(?:if|when|once|to|while|unless|although|because|after|before|as long as)\b[^,]+, (?!or |and )", re.I
)
_SHORTEST = 2


@lru_cache(maxsize=4096)
def edu_spans(text: str) -> tuple[Span, ...]:
    blocks = _blocks(text)
    has_bullets = any(BULLET.match(text, start) for start, _ in blocks)
    spans: list[Span] = []
    for start, end in blocks:
        if HEADING.match(text, start) or BULLET.match(text, start):
            spans.append((start, end))
            continue
        for first, last in sentence_spans(text[start:end]):
            sentence = (start + first, start + last)
            spans += [sentence] if has_bullets else _clauses(text, *sentence)
    return tuple(spans)


def _blocks(text: str) -> list[Span]:
    """Lines, with a hard-wrapped line joined to the one before it."""
    blocks: list[Span] = []
    for start, end in (trimmed(text, *line.span()) for line in _LINE.finditer(text)):
        if start == end:
            continue
        if blocks and text[start].islower() and not BULLET.match(text, start):
            previous = blocks[-1]
            if text.count("\n", previous[1], start) == 1 and not HEADING.match(text, previous[0]):
                start = blocks.pop()[0]
        blocks.append((start, end))
    return blocks


def _clauses(text: str, start: int, end: int) -> list[Span]:
    sentence = re.sub(r"\s", " ", text[start:end])
    candidates = {match.end() for match in _CLAUSE_START.finditer(sentence)}
    if opening := _OPENING_CLAUSE.match(sentence):
        candidates.add(opening.end())
    cuts = [0]
    for cut in sorted(candidates):
        if min(len(sentence[cuts[-1] : cut].split()), len(sentence[cut:].split())) >= _SHORTEST:
            cuts.append(cut)
    return [trimmed(text, start + first, start + last) for first, last in pairwise([*cuts, len(sentence)])]
