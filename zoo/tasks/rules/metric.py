"""OR-ShARC's official scores, retrieval accuracy, and how well a model explains itself."""

import math
from collections import Counter
from collections.abc import Mapping

import torch

from zoo.tasks.rules.entailment import edu_states
from zoo.tasks.rules.records import DECISIONS, RuleAnswer, RuleTurn
from zoo.tasks.scoring import Averages, harmonic_mean
from zoo.text.pipelines import pipeline

_SUBSETS = ("", "seen_", "unseen_")
_DEPTHS = (1, 5, 10, 20)
_ORDERS = 4
_RETRIEVAL = [f"top{depth}" for depth in _DEPTHS]
_MEANS = ["micro", *(f"{name}_accuracy" for name in DECISIONS), *_RETRIEVAL, "rule_accuracy", "condition_accuracy"]
# The official script's name for the third class, which it then cannot tell from a decision.
_NO_QUESTION = (["yes"], ["no"], ["more"])


def _subsets(record: RuleTurn) -> list[int]:
    return [0] if record.seen is None else [0, 1 if record.seen else 2]


def _tokens(text: str) -> list[str]:
    return " ".join(token.lower_ for token in pipeline().tokenizer(text)).split()


def _class(tokens: list[str]) -> str:
    return tokens[0] if tokens in (["yes"], ["no"]) else "inquire"


def _bleu_counts(predicted: list[str], gold: list[str]) -> list[int]:
    """Both lengths, then the matched and the possible n-grams of each order."""
    counts = [len(predicted), len(gold)]
    for order in range(1, _ORDERS + 1):
        ours, theirs = (
            Counter(tuple(side[i : i + order]) for i in range(len(side) - order + 1)) for side in (predicted, gold)
        )
        counts += [(ours & theirs).total(), ours.total()]
    return counts


def _bleu(counts: list[int], order: int) -> float:
    """Corpus BLEU with add-one smoothing on every order, rounded as the official script rounds it."""
    length, gold_length, *grams = counts
    if not (length and gold_length):
        return 0.0
    precision = sum(math.log((grams[2 * n] + 1) / (grams[2 * n + 1] + 1)) for n in range(order)) / order
    return round(100 * math.exp(precision + min(0.0, 1 - gold_length / length)), 2)


def _retrieval(record: RuleTurn, answer: RuleAnswer | None) -> dict[str, float]:
    if answer is None or answer.retrieved is None or record.gold_rule is None:
        return {}
    return {f"top{depth}": record.gold_rule in answer.retrieved[:depth] for depth in _DEPTHS}


def _explanation(record: RuleTurn, answer: RuleAnswer | None) -> dict[str, float]:
    """Condition states are judged where the right rule was found, against the labels that training would use."""
    if answer is None or answer.rule is None or record.gold_rule is None:
        return {}
    scores: dict[str, float] = {"rule_accuracy": answer.rule == record.gold_rule}
    if answer.rule == record.gold_rule and answer.conditions:
        rule = answer.evidence[0]
        edus = [(item.start - rule.start, item.end - rule.start) for item in answer.conditions]
        labels = edu_states(rule.text, edus, [*record.evidence, *record.history])
        agreed = [item.state == label for item, label in zip(answer.conditions, labels, strict=True)]
        scores["condition_accuracy"] = sum(agreed) / len(agreed)
    return scores


class RetrievalMetric(Averages):
    def __init__(self, names: list[str] = _RETRIEVAL) -> None:
        super().__init__([subset + name for subset in _SUBSETS for name in names])

    def update(self, record: RuleTurn, answers: Mapping[str, RuleAnswer]) -> None:
        self._add_to_subsets(record, _retrieval(record, answers.get(record.id)))

    def _add_to_subsets(self, record: RuleTurn, values: dict[str, float]) -> None:
        self.add({_SUBSETS[subset] + name: value for subset in _subsets(record) for name, value in values.items()})


class SharcMetric(RetrievalMetric):
    bleu: torch.Tensor

    def __init__(self) -> None:
        super().__init__(_MEANS)
        # By subset, then over predicted questions (precision) and over gold questions (recall).
        shape = (len(_SUBSETS), 2, 2 + 2 * _ORDERS)
        self.add_state("bleu", torch.zeros(shape, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, record: RuleTurn, answers: Mapping[str, RuleAnswer]) -> None:
        answer = answers.get(record.id)
        # The official script reads a missing prediction as the text "None".
        predicted, gold = _tokens(answer.text if answer else "None"), _tokens(record.answer or "")
        right = _class(predicted) == _class(gold)
        decision: dict[str, float] = {"micro": right, f"{_class(gold)}_accuracy": right}
        self._add_to_subsets(record, decision | _retrieval(record, answer) | _explanation(record, answer))
        counts = torch.tensor(_bleu_counts(*([] if side in _NO_QUESTION else side for side in (predicted, gold))))
        for direction, side in enumerate((predicted, gold)):
            if side not in _NO_QUESTION:
                self.bleu[_subsets(record), direction] += counts

    def compute(self) -> dict[str, torch.Tensor]:
        means = super().compute()
        scores: dict[str, torch.Tensor] = {}
        for subset, (precision, recall) in zip(_SUBSETS, self.bleu.tolist(), strict=True):
            if subset + "micro" in means:
                recalls = [means[key] for name in DECISIONS if (key := f"{subset}{name}_accuracy") in means]
                scores |= {subset + "micro": means[subset + "micro"], subset + "macro": torch.stack(recalls).mean()}
                for order in (1, _ORDERS):
                    f1 = harmonic_mean(_bleu(precision, order), _bleu(recall, order))
                    scores[f"{subset}f1_bleu{order}"] = torch.tensor(f1, dtype=torch.float64)
        return scores | means
