"""Rows with a clue, some notes and a solution, scored by whether the answer holds the solution."""

from collections.abc import Iterator
from typing import Any

from zoo.datasets.base import Answers, DataSet
from zoo.tasks.example import Example
from zoo.tasks.types import Passage


class Quiz(DataSet):
    name = "quiz"
    credit = "A quiz of your own, under your licence"
    score_names = shown = ("solved",)
    headline = "solved"

    def recognises(self, row: dict[str, Any]) -> bool:
        return "clue" in row

    def read(self, row: dict[str, Any], number: int) -> Iterator[Example]:
        notes = [Passage(document=title, title=title, text=text) for title, text in row["notes"].items()]
        answers = [row["solution"]] if "solution" in row else None
        yield Example(id=str(number), question=row["clue"], documents=notes, answers=answers)

    def measure(self, record: Example, answers: Answers) -> Iterator[dict[str, float]]:
        given = answers[record.id].text if record.id in answers else ""
        yield {"solved": float(record.answers[0].lower() in given.lower())}
