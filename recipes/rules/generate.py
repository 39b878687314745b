"""Generates rules and dialogues whose logic is known by construction: python -m recipes.rules.generate

They are written in ShARC's layout, and are the same for the same seed. No condition in words is in both splits.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from recipes.rules import bank, wordings
from recipes.rules.bank import Entry
from recipes.rules.wordings import Formula, Wording

_HELD_OUT = 7
"""Every seventh condition of a topic is for validation."""


class Rule(NamedTuple):
    text: str
    question: str
    logic: Formula
    """True when the answer to the question is yes."""
    conditions: list[Entry]
    wording: Wording


def holds(formula: Formula, truths: Mapping[int, bool]) -> bool:
    if isinstance(formula, int):
        return truths[formula]
    kind, *parts = formula
    values = [holds(part, truths) for part in parts]
    return not values[0] if kind == "not" else all(values) if kind == "all" else any(values)


def outcomes(rule: Rule, known: Mapping[int, bool]) -> set[bool]:
    """The answers that are still possible, by trying every way that the unknown conditions could turn out."""
    unknown = [i for i in range(len(rule.conditions)) if i not in known]
    ways = product((True, False), repeat=len(unknown))
    return {holds(rule.logic, {**known, **dict(zip(unknown, way, strict=True))}) for way in ways}


def matters(rule: Rule, known: Mapping[int, bool], number: int) -> bool:
    """Whether the answer could depend on an unknown condition."""
    others = [i for i in range(len(rule.conditions)) if i not in known and i != number]
    ways = ({**known, **dict(zip(others, way, strict=True))} for way in product((True, False), repeat=len(others)))
    return number not in known and any(len(outcomes(rule, way)) == 2 for way in ways)


@cache
def _banks() -> tuple[dict[str, list[list[str]]], ...]:
    return tuple(map(bank.rows, ("conditions.txt", "limits.txt", "benefits.txt")))


def draw_rule(rng: Random, split: str = "train") -> Rule:
    in_words, limits, benefits = _banks()
    topic, wording = rng.choice(list(benefits)), rng.choice(wordings.WORDINGS)
    count = sum(f"{{{i}}}" in wording.template for i in range(4))
    # Most conditions are on the rule's own topic, and a few on any other.
    topics = [topic] * 6 + rng.sample(list(benefits), 3)
    pool = [row for name in topics for i, row in enumerate(in_words[name]) if (i % _HELD_OUT == 0) == (split == "dev")]
    conditions = [bank.with_a_limit(rng.choice(limits[topic]), rng)] if rng.random() < 0.4 else []
    while len(conditions) < count:
        if (entry := bank.in_words(rng.choice(pool))) not in conditions:
            conditions.append(entry)
    rng.shuffle(conditions)

    offer = rng.choice(benefits[topic][0])
    text = wording.template.format(*(entry.text for entry in conditions), it=offer)
    if rng.random() < 0.3:
        text += f"\n\n{rng.choice(wordings.ASIDES)}"
    if rng.random() < 0.7:
        title = offer.removeprefix("the ").removeprefix("a ")
        text = f"# {title[0].upper()}{title[1:]}\n\n{text}"
    is_opposite = rng.random() < 0.15
    question = rng.choice(wordings.ASKING_THE_OPPOSITE if is_opposite else wordings.ASKING).format(it=offer)
    return Rule(text, question, ("not", wording.logic) if is_opposite else wording.logic, conditions, wording)


def dialogue(rule: Rule, rng: Random) -> Iterator[dict[str, Any]]:
    """Each turn of one person's dialogue. `evidence` says what their own words come to."""
    known: dict[int, bool] = {}
    told = [rng.choice(wordings.SMALL_TALK)] if rng.random() < 0.2 else []
    history: list[dict[str, str]] = []
    evidence: list[dict[str, str]] = []

    def own_words(number: int, state: str) -> str:
        entry = rule.conditions[number]
        evidence.append(_exchange(entry.question, {"met": "Yes", "failed": "No", "open": "Unknown"}[state]))
        return rng.choice(entry.statements[state])

    for number, entry in enumerate(rule.conditions):
        state = rng.choice(["met", "met", "failed", "open"])
        if rng.random() < 0.45 and entry.statements[state]:
            told.append(f"{own_words(number, state)}.")
            known |= {} if state == "open" else {number: state == "met"}
    rng.shuffle(told)

    def turn(answer: str) -> dict[str, Any]:
        fields = {"snippet": rule.text, "question": rule.question, "scenario": " ".join(told)}
        return fields | {"history": list(history), "evidence": list(evidence), "answer": answer}

    for number, entry in enumerate(rule.conditions):
        if matters(rule, known, number):
            yield turn(entry.question)
            state = rng.choices(["met", "failed", "open"], [6, 4, 1])[0]
            evidence[:] = [item for item in evidence if item["follow_up_question"] != entry.question]
            in_own_words = entry.statements[state] and rng.random() < 0.4
            reply = own_words(number, state) if in_own_words else rng.choice(wordings.PLAIN_REPLIES[state])
            history.append(_exchange(entry.question, reply))
            known |= {} if state == "open" else {number: state == "met"}
    # ShARC has no label for a dialogue that ends undecided.
    if len(possible := outcomes(rule, known)) == 1:
        yield turn("Yes" if possible.pop() else "No")


def _exchange(question: str, answer: str) -> dict[str, str]:
    return {"follow_up_question": question, "follow_up_answer": answer}


def turns(count: int, split: str, seed: int) -> Iterator[dict[str, Any]]:
    """One turn of each dialogue, with the three decisions about equally often."""
    rng = Random(f"{seed} {split}")
    for number in range(count):
        wanted, found = ("Yes", "No", "?")[number % 3], []
        while not found:
            found = [turn for turn in dialogue(draw_rule(rng, split), rng) if turn["answer"].endswith(wanted)]
        yield {"utterance_id": f"{split}-{seed}-{number}", **rng.choice(found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=int, default=3000)
    parser.add_argument("--dev", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("generated"))
    args = parser.parse_args()
    args.output.mkdir(exist_ok=True)
    for split in ("train", "dev"):
        lines = (json.dumps(turn, ensure_ascii=False) + "\n" for turn in turns(getattr(args, split), split, args.seed))
        (args.output / f"{split}.jsonl").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
