"""Each retriever's top 1/5/10/20 on OR-ShARC dev: `python -m benchmarks.retrievers RUN/stages/dense`."""

import argparse

import zoo
from zoo.models.loading import load_module
from zoo.retrieval.retrievers import BM25, Hybrid, best_first
from zoo.tasks.rules.records import RuleAnswer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dense", help="a trained dpr model")
    parser.add_argument("--lexical_weight", type=float, default=0.4)
    args = parser.parse_args()
    model, data = load_module(args.dense), zoo.DataModule("or_sharc")
    data.open(model, "predict")
    (split,), dense = data.evaluation, zoo.load(args.dense).pipeline
    records, rules, names = split.records(), split.collection, list(split.collection)
    for label, weight in (("BM25", 1.0), ("dense", 0.0), ("hybrid", args.lexical_weight)):
        index = Hybrid([(weight, BM25()), (1 - weight, dense)]).index([rule.text for rule in rules.values()])
        for with_history in (False, True):
            rows = zip(records, index([record.query(with_history) for record in records]), strict=True)
            answers = [
                RuleAnswer(id=record.id, text="", retrieved=[names[i] for i in best_first(row, 20)])
                for record, row in rows
            ]
            scores = split.dataset.score(records, answers)
            cells = (
                " / ".join(f"{scores[subset + name]:.1f}" for name in split.dataset.shown)
                for subset in ("", "seen_", "unseen_")
            )
            print(f"| {label} | {'yes' if with_history else 'no'} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
