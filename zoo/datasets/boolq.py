"""BoolQ: yes or no about a paragraph. Predictions are in SuperGLUE's format."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import AliasChoices, Field

from zoo.datasets.base import Answers, DataSet, as_json_lines
from zoo.downloads import Download
from zoo.tasks.conversation.records import CONVERSATION, Conversation, Turn
from zoo.tasks.example import as_decision
from zoo.tasks.types import Answer, Passage, Question, Row

_HOST = "https://storage.googleapis.com/boolq/"
_SUMS = {
    "train": "cc7a79d44479867e8323a7b0c5c1d82edf516ca34912201f9384c3a3d098d8db",
    "dev": "ebc29ea3808c5c611672384b3de56e83349fe38fc1fe876fd29b674d81d0a80a",
}
_LABELS = {"yes": "true", "no": "false"}


class _Row(Row):
    idx: str | None = Field(default=None, validation_alias=AliasChoices("idx", "id"))
    question: Question
    passage: str
    title: str = ""
    answer: bool | None = Field(default=None, validation_alias=AliasChoices("answer", "label"))


class _Prediction(Row):
    idx: str = Field(validation_alias=AliasChoices("idx", "id"))
    label: bool | None = Field(validation_alias=AliasChoices("label", "answer"))


def _as_word(label: bool | None) -> str | None:
    return None if label is None else "yes" if label else "no"


class BoolQ(DataSet):
    name = "boolq"
    credit = "BoolQ (Clark et al. 2019), CC BY-SA 3.0"
    task = CONVERSATION
    originals = {split: [Download(f"{_HOST}{split}.jsonl", sha)] for split, sha in _SUMS.items()}
    homepage = "https://github.com/google-research-datasets/boolean-questions"
    score_names = shown = ("accuracy", "yes_accuracy", "no_accuracy")
    headline = "accuracy"

    def recognises(self, row: dict[str, Any]) -> bool:
        label = str(row.get("answer", row.get("label"))).lower()
        return "passage" in row and "answers" not in row and label in ("true", "false", "1", "0", "none")

    def read(self, row: dict[str, Any], number: int) -> Iterable[Conversation]:
        given = _Row.model_validate(row)
        # The official files have no ids, and SuperGLUE counts their rows from 0.
        name = str(number - 1) if given.idx is None else given.idx
        turn = Turn(number=1, id=name, question=given.question, answer=_as_word(given.answer))
        passage = Passage(document=name, text=given.passage, title=given.title)
        return [Conversation(id=name, passages=[passage], turns=[turn])]

    def measure(self, record: Conversation, answers: Answers) -> Iterator[dict[str, float]]:
        """A best guess counts as an answer. Anything but yes or no is wrong."""
        for key, turn in zip(record.answer_ids(), record.asked, strict=True):
            gold = as_decision(turn.answer or "")
            right = float(bool(gold) and key in answers and as_decision(answers[key].text) == gold)
            yield {"accuracy": right} | ({f"{gold}_accuracy": right} if gold else {})

    def write_predictions(self, records: Sequence[Conversation], answers: Answers) -> str:
        keys = (key for record in records for key in record.answer_ids())
        return as_json_lines(
            {"idx": int(key) if _is_number(key) else key, "label": _LABELS.get(as_decision(answers[key].text) or "")}
            for key in keys
        )

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        given = _Prediction.model_validate(row)
        return [Answer(id=given.idx, text=_as_word(given.label) or "")]


def _is_number(key: str) -> bool:
    return key.isdecimal() and str(int(key)) == key
