"""A turn's probabilities to an answer cut from the original text."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from torch import Tensor

from zoo.layers.common import log_odds
from zoo.tasks.alternatives import distinct_alternatives
from zoo.tasks.conversation.records import SPECIAL_ANSWERS, UNKNOWN, Conversation, TurnAnswer
from zoo.tasks.types import Alternative, Evidence, Passage
from zoo.text.normalising import answer_words
from zoo.text.quoting import with_signs
from zoo.text.sentences import sentence_spans
from zoo.text.words import END, START

_CONSIDERED = 48
_LEAST_UNKNOWN = 0.5
_sentences = lru_cache(maxsize=8)(sentence_spans)


class Quote(NamedTuple):
    passage: Passage
    start: int
    end: int
    chance: float
    expected: float = 0.0
    """Its expected F1, if the network's probabilities are right."""

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    def overlaps(self, other: "Quote") -> bool:
        return self.passage is other.passage and self.start < other.end and other.start < self.end

    def sentences(self) -> list[Evidence]:
        around = [
            (left, right) for left, right in _sentences(self.passage.text) if left < self.end and self.start < right
        ]
        return [self.passage.evidence(around[0][0], around[-1][1])] if around else []


def word_f1(texts: list[str]) -> np.ndarray:
    """(texts, texts): the F1 between each two, as CoQA scores an answer."""
    bags = [Counter(answer_words(text)) for text in texts]
    columns = {word: column for column, word in enumerate({word: None for bag in bags for word in bag})}
    counts = np.zeros((len(bags), len(columns)), np.int16)
    for row, bag in enumerate(bags):
        counts[row, [columns[word] for word in bag]] = list(bag.values())
    lengths = counts.sum(1)
    return 2 * np.minimum(counts[:, None], counts).sum(2) / (lengths[:, None] + lengths).clip(1)


def likely_quotes(record: Conversation, words: np.ndarray, chances: Tensor) -> list[Quote]:
    """From the probabilities of each word's spans, the likeliest first."""
    best = chances.topk(min(_CONSIDERED, len(chances)))
    quotes: list[Quote] = []
    for chance, place in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        first, extra = divmod(place, len(chances) // len(words))
        passage, offset = record.passage_at(words[first, START])
        start, end = int(words[first, START]) - offset, int(words[min(first + extra, len(words) - 1), END]) - offset
        if chance or not quotes:
            quotes.append(Quote(passage, *with_signs(passage.text, start, end), chance))
    expected = word_f1([quote.text for quote in quotes]) @ [quote.chance for quote in quotes]
    return [quote._replace(expected=float(own)) for quote, own in zip(quotes, expected, strict=True)]


def decode(
    record: Conversation, turn: int, words: np.ndarray, chances: Tensor, margin: float, consensus: bool
) -> TurnAnswer:
    """Yes and no cite the sentence of the best span. `margin` is the span head's lead over no answer."""
    specials = dict(zip(SPECIAL_ANSWERS, chances.tolist(), strict=False))
    quotes = likely_quotes(record, words, chances[len(specials) :])
    if consensus:
        # Rounded, so that of two places with the same words the likelier stays first.
        quotes.sort(key=lambda quote: -round(quote.expected, 9))
    # A long quote's expected F1 is low even where an answer is surely there, so unknown must outweigh all answers.
    choices = SPECIAL_ANSWERS if not consensus or specials[UNKNOWN] > _LEAST_UNKNOWN else ("yes", "no")
    best, special = quotes[0], max(choices, key=specials.__getitem__)
    worth = best.expected if consensus else best.chance
    is_span = worth > specials[special] and bool(best.text)
    text, score = (best.text, worth) if is_span else (special, specials[special])
    known = is_span or special != UNKNOWN
    return TurnAnswer(
        id=record.answer_id(record.turns[turn]),
        story_id=record.id,
        turn_id=record.turns[turn].number,
        text=text,
        score=min(score, 1.0),
        answered=known,
        span=best.passage.evidence(best.start, best.end) if is_span else None,
        evidence=best.sentences() if known else [],
        alternatives=_alternatives(quotes, score) if is_span else [],
        signals={
            "answer_log_odds": log_odds(score),
            "unknown_log_odds": log_odds(specials[UNKNOWN]),
            "is_not_span": not is_span,
            "is_unknown": not known,
            "span_margin": margin,
        },
    )


def _alternatives(quotes: list[Quote], score: float) -> list[Alternative]:
    kept = quotes[:1]
    for quote in quotes[1:]:
        if not any(quote.overlaps(other) for other in kept):
            kept.append(quote)
    best, *others = kept
    shares = [min(1.0, quote.expected / max(best.expected, best.chance)) for quote in others]
    rivals = [
        Alternative(text=quote.text, score=score * share, evidence=quote.sentences())
        for quote, share in zip(others, shares, strict=True)
    ]
    return distinct_alternatives(best.text, score, rivals)
