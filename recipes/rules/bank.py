"""The model-written conditions that rules are generated from."""

import operator
import re
from pathlib import Path
from random import Random
from typing import NamedTuple

_COMPARISONS = {
    "over {}": operator.gt,
    "more than {}": operator.gt,
    "at least {}": operator.ge,
    "under {}": operator.lt,
    "less than {}": operator.lt,
    "no more than {}": operator.le,
}


class Entry(NamedTuple):
    text: str
    question: str
    statements: dict[str, list[str]]
    """What a person might say, by the state that it leaves the condition in."""


def rows(name: str) -> dict[str, list[list[str]]]:
    """A file's lines as fields, by topic."""
    _, *pieces = re.split(r"^\[(\w+)\]$", Path(__file__).with_name(name).read_text("utf-8"), flags=re.MULTILINE)
    return {
        topic: [line.split(" | ") for line in body.strip().splitlines()]
        for topic, body in zip(pieces[::2], pieces[1::2], strict=True)
    }


def in_words(row: list[str]) -> Entry:
    text, question, *statements = row
    by_state = zip(("met", "failed", "open"), statements, strict=True)
    return Entry(text, question, {state: own.split("; ") for state, own in by_state})


def with_a_limit(row: list[str], rng: Random) -> Entry:
    """Draws the limit, and amounts on both sides of it and on it."""
    text, question, form, bounds, templates = row
    low, high, step = map(int, bounds.split(", "))
    edge, (words, holds) = rng.randrange(low, high + 1, step), rng.choice(list(_COMPARISONS.items()))
    statements: dict[str, list[str]] = {"met": [], "failed": [], "open": []}
    for value in (max(2, edge // 2), edge - step, edge, edge + step, edge + edge // 3 + step):
        said = rng.choice(templates.split("; ")).format(amount=form.format(f"{value:,}"))
        statements["met" if holds(value, edge) else "failed"].append(said)
    limit = words.format(form.format(f"{edge:,}"))
    return Entry(text.format(limit=limit), question.format(limit=limit), statements)
