"""A model's answers beside the records that they answer, for one source and for a mixture."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from zoo.datasets.base import DataSet, as_json
from zoo.tasks.base import Table
from zoo.tasks.types import Answer

MEAN = "mean"
"""A mixture's headline score: the mean of its sources' own."""


class Result(NamedTuple):
    name: str
    dataset: DataSet
    records: list[Any]
    answers: list[Answer]

    def by_id(self) -> dict[str, Answer]:
        return {answer.id: answer for answer in self.answers}

    def scores(self) -> dict[str, float]:
        return self.dataset.score(self.records, self.answers)

    def predictions(self) -> str:
        return self.dataset.write_predictions(self.records, self.by_id())


def headline_of(datasets: Sequence[DataSet]) -> str:
    return datasets[0].headline if len(datasets) == 1 else MEAN


class Results(list[Result]):
    """In a mixture, each name begins with its source's, as in `boolq/accuracy`."""

    def prefix(self, result: Result) -> str:
        return f"{result.name}/" if len(self) > 1 else ""

    @property
    def headline(self) -> str:
        return headline_of([result.dataset for result in self])

    @property
    def shown(self) -> list[str]:
        names = [self.prefix(result) + name for result in self for name in result.dataset.shown]
        return [MEAN, *names] if len(self) > 1 else names

    @property
    def answers(self) -> list[Answer]:
        return [answer for result in self for answer in result.answers]

    def scores(self) -> dict[str, float]:
        scores = {self.prefix(result) + name: value for result in self for name, value in result.scores().items()}
        headlines = [scores[key] for item in self if (key := self.prefix(item) + item.dataset.headline) in scores]
        return {MEAN: fmean(headlines)} | scores if len(self) > 1 and headlines else scores

    def tables(self) -> dict[str, Table]:
        return {
            self.prefix(result) + name: table
            for result in self
            for name, table in result.dataset.tables(result.records, result.by_id()).items()
        }

    def predictions(self) -> str:
        """One source's official file. For a mixture, a JSON object that holds the text of each."""
        return self[0].predictions() if len(self) == 1 else as_json({item.name: item.predictions() for item in self})
