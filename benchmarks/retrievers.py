"""Each retriever's top 1/5/10/20 on OR-ShARC dev: `python -m benchmarks.retrievers RUN/stages/dense`."""

import argparse

from zoo.tasks.rules.task import RULE_RETRIEVAL as TASK

import zoo
from zoo.data.sources import Source
from zoo.retrieval.retrievers import BM25, Hybrid, best_first
from zoo.tasks.rules.records import RuleAnswer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dense", help="a trained dpr model")
    parser.add_argument("--lexical_weight", type=float, default=0.4)
    args = parser.parse_args()
    source, dense = Source(TASK, "or_sharc"), zoo.load(args.dense).model
    rules = TASK.read_collection(source.collection_file())
    records, names = list(source.split("dev").records(TASK, rules, labelled=True)), list(rules)
    for label, weight in (("BM25", 1.0), ("dense", 0.0), ("hybrid", args.lexical_weight)):
        index = Hybrid([(weight, BM25()), (1 - weight, dense)]).index([rule.text for rule in rules.values()])
        for with_history in (False, True):
            rows = zip(records, index([record.query(with_history) for record in records]), strict=True)
            answers = [
                RuleAnswer(id=record.id, text="", retrieved=[names[i] for i in best_first(row, 20)])
                for record, row in rows
            ]
            scores = TASK.score(records, answers)
            cells = (
                " / ".join(f"{scores[subset + name]:.1f}" for name in TASK.shown) for subset in ("", "seen_", "unseen_")
            )
            print(f"| {label} | {'yes' if with_history else 'no'} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
