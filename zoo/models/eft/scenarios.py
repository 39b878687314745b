"""Scenarios for training turns that have none, made by rule from the training file alone."""

import re
from collections.abc import Sequence

import numpy as np

from zoo.tasks.rules.records import RuleTurn, yes_or_no
from zoo.tasks.types import Exchange

_QUESTION = re.compile(
    r"(do|does|did|are|is|were|was|have|has|had|will|can|would) "
    r"(you|it|they|he|she|there|(?:your|the|this|that) \w+) (.+?)\s*\??",
    re.IGNORECASE,
)
_FIRST_PERSON = {"you": "I", "your": "my", "yours": "mine", "yourself": "myself", "you're": "I'm", "you’re": "I'm"}
_WITH_I = {"are": "am", "were": "was"}


def statement(exchange: Exchange) -> str | None:
    """`Do you rent your home? No` becomes `I do not rent my home.`; None if the question has another form."""
    match, said = _QUESTION.fullmatch(exchange.question.strip()), yes_or_no(exchange.answer)
    if not (match and said):
        return None
    verb, subject = match[1].lower(), match[2].lower()
    verb = _WITH_I.get(verb, verb) if subject == "you" else verb
    middle = [verb, "not"] if said == "no" else [] if verb == "do" else [verb]
    text = " ".join(_FIRST_PERSON.get(word, word) for word in (*subject.split(), *middle, *match[3].split()))
    return f"{text[0].upper()}{text[1:]}."


def with_scenario(record: RuleTurn, unrelated: Sequence[str], rng: np.random.Generator) -> RuleTurn:
    """Moves part of the history into a scenario, restates part of it there, or adds an unrelated one.

    What is known about the rule's conditions does not change, so neither does the answer.
    """
    told = {i: text for i, turn in enumerate(record.history) if (text := statement(turn)) and rng.random() < 0.6}
    sentences = list(told.values())
    if unrelated and rng.random() < (0.25 if told else 1.0):
        sentences.append(unrelated[int(rng.integers(len(unrelated)))])
    moved = told if rng.random() < 0.7 else {}
    history = [turn for i, turn in enumerate(record.history) if i not in moved]
    return record.model_copy(update={"scenario": " ".join(rng.permutation(sentences)), "history": history})
