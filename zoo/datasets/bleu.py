"""Corpus BLEU as ShARC's and OR-ShARC's evaluators compute it, from counts that add up over records."""

import math
from collections import Counter
from collections.abc import Sequence

from zoo.text.pipelines import pipeline

ORDERS = 4
COUNTS = 2 + 2 * ORDERS


def bleu_tokens(text: str) -> list[str]:
    return " ".join(token.lower_ for token in pipeline().tokenizer(text)).split()


def bleu_counts(predicted: list[str], gold: list[str]) -> list[int]:
    """Both lengths, then the matched and the possible n-grams of each order."""
    counts = [len(predicted), len(gold)]
    for order in range(1, ORDERS + 1):
        ours, theirs = _ngrams(predicted, order), _ngrams(gold, order)
        counts += [(ours & theirs).total(), ours.total()]
    return counts


def _ngrams(tokens: list[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(tokens[i : i + order]) for i in range(len(tokens) - order + 1))


def bleu(counts: Sequence[float], order: int) -> float:
    """From 0 to 100, with add-one smoothing on every order, rounded as the official scripts round it."""
    length, gold_length, *grams = counts
    if not (length and gold_length):
        return 0.0
    precision = sum(math.log((grams[2 * n] + 1) / (grams[2 * n + 1] + 1)) for n in range(order)) / order
    return round(100 * math.exp(precision + min(0.0, 1 - gold_length / length)), 2)
