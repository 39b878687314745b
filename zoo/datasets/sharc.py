"""ShARC: each turn brings its own rule, and a question may be irrelevant to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from pydantic import AliasChoices, BaseModel, Field, field_validator

from zoo.datasets.base import Answers, DataSet, as_json
from zoo.datasets.bleu import COUNTS, ORDERS, bleu, bleu_counts, bleu_tokens
from zoo.datasets.rule_retrieval import RuleRetrieval
from zoo.datasets.scoring import Averages
from zoo.tasks.base import Table, Task
from zoo.tasks.rules.records import MAX_HISTORY, RULE_DIALOGUE, RULE_RETRIEVAL, RuleAnswer, RuleText, RuleTurn, Scenario
from zoo.tasks.types import Exchange, Passage, Question, Row


def _booleans_as_words(value: Any) -> Any:
    return ("Yes" if value else "No") if isinstance(value, bool) else value


class _FollowUp(BaseModel):
    question: Question = Field(validation_alias=AliasChoices("follow_up_question", "followup_question", "question"))
    answer: Question = Field(validation_alias=AliasChoices("follow_up_answer", "followup_answer", "answer"))

    _words = field_validator("answer", mode="before")(_booleans_as_words)


class _Row(Row):
    """ShARC's layout, and OR-ShARC's, which names its rule by id."""

    id: str | None = Field(default=None, validation_alias=AliasChoices("utterance_id", "id"))
    question: Question = ""
    scenario: Scenario | None = None
    history: list[_FollowUp] | None = Field(default=None, max_length=MAX_HISTORY)
    evidence: list[_FollowUp] | None = Field(default=None, max_length=MAX_HISTORY)
    answer: Question | None = None
    snippet: RuleText | None = None
    gold_snippet_id: str | None = None
    snippet_seen: bool | None = None

    _words = field_validator("answer", mode="before")(_booleans_as_words)


class _Prediction(Row):
    utterance_id: str
    answer: str = ""
    retrieved: list[str] | None = None


def macro_accuracy(means: dict[str, torch.Tensor], classes: Sequence[str], prefix: str = "") -> torch.Tensor:
    """The mean recall of the classes that occur."""
    return torch.stack([means[key] for name in classes if (key := f"{prefix}{name}_accuracy") in means]).mean()


class _Metric(Averages):
    """BLEU is over the turns where both the prediction and the gold answer are follow-up questions."""

    bleu: torch.Tensor

    def __init__(self, dataset: "ShARC") -> None:
        super().__init__(dataset.score_names, dataset.measure)
        self.dataset = dataset
        self.add_state("bleu", torch.zeros(COUNTS, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, record: RuleTurn, answers: Answers) -> None:
        super().update(record, answers)
        predicted, gold = self.dataset.sides(record, answers)
        if self.dataset.is_question(predicted) and self.dataset.is_question(gold):
            self.bleu += torch.tensor(bleu_counts(predicted, gold))

    def compute(self) -> dict[str, torch.Tensor]:
        means, counts = super().compute(), self.bleu.tolist()
        scores = {"micro": means["micro"], "macro": macro_accuracy(means, self.dataset.classes)}
        for order in range(1, ORDERS + 1):
            scores[f"bleu{order}"] = torch.tensor(bleu(counts, order), dtype=torch.float64)
        return scores | means


class ShARC(DataSet):
    name = "sharc"
    credit = "ShARC (Saeidi et al. 2018), CC BY-SA 3.0"
    task = RULE_DIALOGUE
    homepage = "https://sharc-data.github.io"
    classes: Sequence[str] = ("yes", "no", "irrelevant", "inquire")
    missing_prediction = "missing"
    """The official script scores this text where a prediction is missing."""
    score_names: Sequence[str] = ("micro", *(f"{name}_accuracy" for name in classes))
    shown: Sequence[str] = ("micro", "macro", "bleu1", "bleu4")
    headline = "micro"

    def for_task(self, task: Task) -> DataSet:
        return RuleRetrieval(self) if task == RULE_RETRIEVAL else self

    def recognises(self, row: dict[str, Any]) -> bool:
        return "snippet" in row and "gold_snippet_id" not in row

    def read(self, row: dict[str, Any], number: int) -> Iterable[RuleTurn]:
        given = _Row.model_validate(row)
        yield RuleTurn(
            id=str(number) if given.id is None else given.id,
            **given.model_dump(include={"question"}, exclude_unset=True),
            scenario=given.scenario or "",
            history=[Exchange(**dict(turn)) for turn in given.history or ()],
            rules=[Passage(document=given.gold_snippet_id or "snippet", text=given.snippet)] if given.snippet else [],
            answer=given.answer,
            evidence=[Exchange(**dict(turn)) for turn in given.evidence or ()],
            gold_rule="0" if given.snippet else given.gold_snippet_id,
            seen=given.snippet_seen,
        )

    def sides(self, record: RuleTurn, answers: Answers) -> tuple[list[str], list[str]]:
        """The tokens of the prediction and of the gold answer."""
        predicted = answers[record.id].text if record.id in answers else self.missing_prediction
        return bleu_tokens(predicted), bleu_tokens(record.answer or "")

    def class_of(self, tokens: list[str]) -> str:
        return tokens[0] if len(tokens) == 1 and tokens[0] in self.classes else "inquire"

    def is_question(self, tokens: list[str]) -> bool:
        # "more" is the official script's name for the class of questions, which it then takes for a decision.
        return tokens != ["more"] and self.class_of(tokens) == "inquire"

    def measure(self, record: RuleTurn, answers: Answers) -> Iterator[dict[str, float]]:
        predicted, gold = map(self.class_of, self.sides(record, answers))
        yield {"micro": float(predicted == gold), f"{gold}_accuracy": float(predicted == gold)}

    def metric(self) -> Averages:
        return _Metric(self)

    def tables(self, records: Sequence[RuleTurn], answers: Answers) -> dict[str, Table]:
        counts = Counter(tuple(map(self.class_of, self.sides(record, answers))) for record in records)
        rows = [[gold, *(counts[predicted, gold] for predicted in self.classes)] for gold in self.classes]
        return {"confusion": Table(["gold", *self.classes], rows)}

    def write_predictions(self, records: Sequence[RuleTurn], answers: Answers) -> str:
        return as_json([{"utterance_id": record.id, "answer": answers[record.id].text} for record in records])

    def read_predictions(self, row: dict[str, Any]) -> Iterable[RuleAnswer]:
        given = _Prediction.model_validate(row)
        if not {"answer", "retrieved"} & given.model_fields_set:
            raise ValueError("field 'answer': missing")
        return [RuleAnswer(id=given.utterance_id, text=given.answer, retrieved=given.retrieved)]
