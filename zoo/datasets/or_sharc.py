"""OR-ShARC: its official scores, retrieval accuracy, and how well a model explains itself."""

from collections.abc import Iterator
from typing import Any

import torch

from zoo.datasets.base import Answers
from zoo.datasets.bleu import COUNTS, ORDERS, bleu, bleu_counts
from zoo.datasets.rule_retrieval import SUBSETS, TOP_SCORES, by_subset, subsets_of, top_scores
from zoo.datasets.scoring import Averages, harmonic_mean
from zoo.datasets.sharc import ShARC, macro_accuracy
from zoo.downloads import Download
from zoo.tasks.rules.entailment import edu_states
from zoo.tasks.rules.records import DECISIONS, RuleAnswer, RuleTurn
from zoo.tasks.types import Answer

_HOST = (
    "https://raw.githubusercontent.com/Yifan-Gao/open_retrieval_conversational_machine_reading/"
    "309c4ea3a7cc4c7a815d7f46292d91fc9a0de581/data/"
)
_SUMS = {
    "train": "46ac9920a27fa0bedca59b0cb25a791aee2dee85508b6f518384342e4a1bbe51",
    "dev": "f58623a43829eb369a4bce1886f5b33790b939f404b27fdeb89fbce7d64061fd",
    "test": "a2ecee7f1cb014f28c862fa44df813501fb2f31a3c1ed64279efcf9e21ef4ce3",
}
_MEANS = ["micro", *(f"{name}_accuracy" for name in DECISIONS), *TOP_SCORES, "rule_accuracy", "condition_accuracy"]


def _explanation_scores(record: RuleTurn, answer: Answer | None) -> dict[str, float]:
    """Condition states are judged where the right rule was found, against the labels that training would use."""
    if not isinstance(answer, RuleAnswer) or answer.rule is None or record.gold_rule is None:
        return {}
    scores = {"rule_accuracy": float(answer.rule == record.gold_rule)}
    if answer.rule == record.gold_rule and answer.conditions:
        rule = answer.evidence[0]
        edus = [(item.start - rule.start, item.end - rule.start) for item in answer.conditions]
        labels = edu_states(rule.text, edus, [*record.evidence, *record.history])
        agreed = [item.state == label for item, label in zip(answer.conditions, labels, strict=True)]
        scores["condition_accuracy"] = sum(agreed) / len(agreed)
    return scores


class _Metric(Averages):
    """F1-BLEU: precision is BLEU over the predicted questions, and recall is BLEU over the gold ones."""

    bleu: torch.Tensor

    def __init__(self, dataset: "ORShARC") -> None:
        super().__init__(dataset.score_names, dataset.measure)
        self.dataset = dataset
        self.add_state("bleu", torch.zeros((len(SUBSETS), 2, COUNTS), dtype=torch.long), dist_reduce_fx="sum")

    def update(self, record: RuleTurn, answers: Answers) -> None:
        super().update(record, answers)
        sides, is_question = self.dataset.sides(record, answers), self.dataset.is_question
        # A decision stands as an empty question.
        counts = torch.tensor(bleu_counts(*(side if is_question(side) else [] for side in sides)))
        for direction, side in enumerate(sides):
            if is_question(side):
                self.bleu[[SUBSETS.index(prefix) for prefix in subsets_of(record)], direction] += counts

    def compute(self) -> dict[str, torch.Tensor]:
        means = super().compute()
        scores: dict[str, torch.Tensor] = {}
        for prefix, (precision, recall) in zip(SUBSETS, self.bleu.tolist(), strict=True):
            if f"{prefix}micro" in means:
                scores[f"{prefix}micro"] = means[f"{prefix}micro"]
                scores[f"{prefix}macro"] = macro_accuracy(means, DECISIONS, prefix)
                for order in (1, ORDERS):
                    f1 = harmonic_mean(bleu(precision, order), bleu(recall, order))
                    scores[f"{prefix}f1_bleu{order}"] = torch.tensor(f1, dtype=torch.float64)
        return scores | means


class ORShARC(ShARC):
    name = "or_sharc"
    credit = "OR-ShARC (Gao et al. 2021), from ShARC (Saeidi et al. 2018), CC BY-SA 3.0"
    downloads = {split: [Download(f"{_HOST}open_retrieval_sharc_{split}.json", sha)] for split, sha in _SUMS.items()}
    collection = Download(f"{_HOST}id2snippet.json", "859a6c9fca2b153ff72b834b9fcef520117b09088d4da9a66f6b1db48b8f7124")
    classes = DECISIONS
    missing_prediction = "None"
    score_names = tuple(prefix + name for prefix in SUBSETS for name in _MEANS)
    shown = ("micro", "macro", "f1_bleu1", "f1_bleu4", "top1", "rule_accuracy")

    def recognises(self, row: dict[str, Any]) -> bool:
        return "utterance_id" in row or "gold_snippet_id" in row

    def measure(self, record: RuleTurn, answers: Answers) -> Iterator[dict[str, float]]:
        (decision,), answer = super().measure(record, answers), answers.get(record.id)
        yield by_subset(record, decision | top_scores(record, answer) | _explanation_scores(record, answer))

    def metric(self) -> Averages:
        return _Metric(self)
