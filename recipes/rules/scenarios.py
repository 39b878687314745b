"""Adds scenarios to OR-ShARC's training dialogues: python -m recipes.rules.scenarios

A third of the dev turns state a condition in their scenario, and in the training subset fewer than a tenth do. Here
some of a turn's answered questions leave its history, and a model-written statement says the same in the scenario.
The turn's answer stays as it was.
"""

import argparse
import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from zoo.data.sources import Source
from zoo.rows import read_rows
from zoo.tasks.rules.records import RULE_DIALOGUE

Turn = dict[str, Any]
Statements = Mapping[str, Mapping[str, str]]
"""By a question's key, and then by its answer."""

_SHARE_MOVED, _SHARE_REPEATED = 0.6, 0.25


def key_of(question: str) -> str:
    return hashlib.sha1(" ".join(question.lower().split()).encode()).hexdigest()[:8]


def read_statements() -> Statements:
    lines = Path(__file__).with_name("statements.txt").read_text("utf-8").splitlines()
    rows = (line.split(" | ") for line in lines if line and not line.startswith("#"))
    return {key: {"yes": yes, "no": no} for key, yes, no in rows}


def statement(exchange: Mapping[str, str], statements: Statements) -> str | None:
    return statements.get(key_of(exchange["follow_up_question"]), {}).get(exchange["follow_up_answer"].lower())


def with_scenario(turn: Turn, statements: Statements, asides: Sequence[str], rng: Random) -> Turn:
    """Some statements repeat the history or are beside the point, so that a statement alone gives nothing away."""
    history, evidence = [], list(turn.get("evidence", []))
    told = rng.sample(asides, min(len(asides), rng.choice([0, 0, 1, 1, 2])))
    for exchange in turn["history"]:
        said = statement(exchange, statements)
        is_moved = said and rng.random() < _SHARE_MOVED
        (evidence if is_moved else history).append(exchange)
        if said and (is_moved or rng.random() < _SHARE_REPEATED):
            told.append(said)
    sentences = [*(f"{said}." for said in told), turn["scenario"]]
    rng.shuffle(sentences)
    return turn | {"scenario": " ".join(filter(None, sentences)), "history": history, "evidence": evidence}


def _page(turn: Turn) -> str:
    return turn.get("source_url") or turn["gold_snippet_id"]


def varied(turns: Sequence[Turn], statements: Statements, copies: int, seed: int) -> Iterator[Turn]:
    """Each turn as it is, and up to `copies` different versions of it."""
    rng = Random(seed)
    said = [(_page(turn), statement(item, statements)) for turn in turns for item in turn["history"]]
    for turn in turns:
        yield turn
        # Rules from one page ask about the same things, so a statement from there might settle a condition.
        asides = [text for page, text in rng.sample(said, min(len(said), 8)) if text and page != _page(turn)]
        seen = {turn["scenario"]}
        for number in range(copies if turn["history"] else 1):
            version = with_scenario(turn, statements, asides, rng)
            if version["scenario"] not in seen:
                seen.add(version["scenario"])
                yield version | {"utterance_id": f"{turn['utterance_id']}-{number}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="or_sharc")
    parser.add_argument("--copies", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("generated") / "or_sharc")
    args = parser.parse_args()
    source = Source(RULE_DIALOGUE, args.data)
    train, dev = ([row for file in source.split(name).files for row in read_rows(file)] for name in ("train", "dev"))
    args.output.mkdir(parents=True, exist_ok=True)
    for name, turns in (("train", varied(train, read_statements(), args.copies, args.seed)), ("dev", dev)):
        lines = (json.dumps(turn, ensure_ascii=False) + "\n" for turn in turns)
        (args.output / f"{name}.jsonl").write_text("".join(lines), "utf-8")
    shutil.copyfile(str(source.collection_file()), args.output / "id2snippet.json")


if __name__ == "__main__":
    main()
