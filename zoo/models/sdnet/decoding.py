"""A turn's probabilities to an answer cut from the original text."""

from functools import lru_cache

import numpy as np
from torch import Tensor

from zoo.layers.common import log_odds
from zoo.tasks.conversation.records import SPECIAL_ANSWERS, Conversation, TurnAnswer
from zoo.text.sentences import sentence_spans
from zoo.text.words import END, START

_sentences = lru_cache(maxsize=8)(sentence_spans)


def decode(record: Conversation, turn: int, words: np.ndarray, chances: Tensor, margin: float) -> TurnAnswer:
    """Yes and no cite the sentence of the likeliest span. `margin` is the span head's lead over no answer."""
    specials = len(SPECIAL_ANSWERS)
    best, number = int(chances.argmax()), record.turns[turn].number
    first, extra = divmod(int(chances[specials:].argmax()), (len(chances) - specials) // len(words))
    passage, offset = record.passage_at(words[first, START])
    start, end = int(words[first, START]) - offset, int(words[min(first + extra, len(words) - 1), END]) - offset
    around = [(left, right) for left, right in _sentences(passage.text) if left < end and start < right]
    span = passage.evidence(start, end) if best >= specials and start < end else None
    text = passage.text[start:end] if span else SPECIAL_ANSWERS[min(best, specials - 1)]
    known = span is not None or text != "unknown"
    return TurnAnswer(
        id=record.answer_id(record.turns[turn]),
        story_id=record.id,
        turn_id=number,
        text=text,
        score=float(chances[best]),
        answered=known,
        span=span,
        evidence=[passage.evidence(around[0][0], around[-1][1])] if around and known else [],
        signals={
            "answer_log_odds": log_odds(float(chances[best])),
            "unknown_log_odds": log_odds(float(chances[specials - 1])),
            "is_not_span": span is None,
            "is_unknown": not known,
            "span_margin": margin,
        },
    )
