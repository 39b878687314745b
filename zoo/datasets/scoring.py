"""Tokens shared by the official metrics."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torchmetrics import Metric

from zoo.text.normalising import answer_words


class Overlap(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return harmonic_mean(self.precision, self.recall)


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0


def overlap(predicted: Sequence[object], gold: Sequence[object]) -> Overlap:
    shared = (Counter(predicted) & Counter(gold)).total()
    return Overlap(shared / len(predicted), shared / len(gold)) if shared else Overlap(0.0, 0.0)


def exact_match(predicted: str, gold: str) -> float:
    return float(answer_words(predicted) == answer_words(gold))


def word_f1(predicted: str, gold: str) -> float:
    """As SQuAD 2 has it: where a side is empty, 1 if both are."""
    ours, theirs = answer_words(predicted), answer_words(gold)
    return overlap(ours, theirs).f1 if ours and theirs else float(ours == theirs)


def leave_one_out(scores: list[float]) -> float:
    """The mean, over each reference left out, of the best score against the rest. People are scored that way too."""
    return sum(max(scores[:i] + scores[i + 1 :] or scores) for i in range(len(scores))) / len(scores)


class Averages(Metric):
    """Named means on a 0-100 scale. A name that received no value is left out of the result.

    `measure` gives a record's values from its answers by id, as one mapping for each of its questions.
    """

    full_state_update = False
    sums: torch.Tensor
    counts: torch.Tensor

    def __init__(self, names: Sequence[str], measure: Callable[[Any, Any], Iterable[Mapping[str, float]]]) -> None:
        # Answers are gathered from all processes before they are scored.
        super().__init__(sync_on_compute=False)
        self.names, self.measure = list(names), measure
        for state in ("sums", "counts"):
            self.add_state(state, torch.zeros(len(names), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, record: Any, answers: Mapping[str, Any]) -> None:
        for values in self.measure(record, answers):
            if unknown := values.keys() - self.names:
                raise ValueError(f"the score '{min(unknown)}' is not among the data set's score_names")
            self.sums += self.sums.new_tensor([values.get(name, 0.0) for name in self.names])
            self.counts += self.counts.new_tensor([name in values for name in self.names])

    def compute(self) -> dict[str, torch.Tensor]:
        means = zip(self.names, 100 * self.sums / self.counts, self.counts.tolist(), strict=True)
        return {name: mean for name, mean, count in means if count}
