"""How often the search finds the evidence: `python -m benchmarks.search FOLDER...`.

Each folder has `docs/` and a `questions.jsonl` with `question`, `evidence`, and optionally `scenario`.
"""

import argparse
import json
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from zoo.retrieval.library import Library
from zoo.retrieval.search import ConversationSearch, RuleSections, Search
from zoo.tasks.quotes import find_quotes
from zoo.tasks.types import Exchange, Passage, Query

_SEARCHES = {"sae": Search, "sdnet": ConversationSearch, "eft": RuleSections}
_RANKS = (1, 3, 5)


def rank_of(quotes: Sequence[str], passages: Sequence[Passage]) -> float:
    """The place of the first passage with a quote, or with a sentence of one, from 1."""
    sentences = [text for quote in quotes for text in re.split(r"(?<=[.!?:])\s", quote) if len(text.split()) > 3]
    found = (place for place, passage in enumerate(passages, 1) if find_quotes([*quotes, *sentences], [passage]))
    return next(found, float("inf"))


def report(name: str, ranks: Sequence[float], seconds: Sequence[float]) -> None:
    recalls = ", ".join(f"top {most} {100 * fmean(rank <= most for rank in ranks):.1f}" for most in _RANKS)
    print(f"{name}: {len(ranks)} questions, {recalls}, median {median(seconds):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--passages", choices=_SEARCHES, default="sae", help="cut the documents as for this model")
    parser.add_argument("--new_topic", action="store_true", help="ask each question after two unrelated ones")
    args = parser.parse_args()
    ranks, seconds = [], []
    for folder in args.folders:
        library = Library(_SEARCHES[args.passages](), [folder / "docs"])
        library.embed()
        rows = map(json.loads, (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines())
        asked = [row for row in rows if row["answers"] and row["evidence"]]
        for number, row in enumerate(asked):
            query = Query("", row["question"], scenario=row.get("scenario", ""))
            if args.new_topic:
                others = (asked[number - len(asked) // 2 + turn] for turn in range(2))
                history = [Exchange(question=other["question"], answer=other["answers"][0]) for other in others]
                query = replace(query, history=history)
            start = time.perf_counter()
            passages = library.search(query, max(_RANKS))
            seconds.append(time.perf_counter() - start)
            ranks.append(rank_of(row["evidence"], passages))
        report(folder.name, ranks[-len(asked) :], seconds[-len(asked) :])
    report("all", ranks, seconds)


if __name__ == "__main__":
    main()
