"""Varies how a training question is typed, since each data set has one habit and people have many."""

import numpy as np
import xxhash

_SHARE_RETYPED = 0.25


def rng_of(text: str) -> np.random.Generator:
    """Random numbers that depend on the text alone, so that features are the same however they are batched."""
    return np.random.default_rng(xxhash.xxh3_64_intdigest(text.encode(errors="replace")))


def retyped(question: str) -> str:
    """Now and then with the opposite habit of capitals, or of question marks."""
    changes_case, changes_mark = rng_of(question).random(2) < _SHARE_RETYPED
    if changes_case:
        question = question.capitalize() if question.islower() else question.lower()
    if changes_mark:
        question = question[:-1] if question.endswith("?") else f"{question}?"
    return question
