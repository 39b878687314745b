"""CoQA, with its official scores overall and by domain."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from zoo.datasets.base import Answers, DataSet, as_json, rows_from_columns
from zoo.datasets.scoring import exact_match, leave_one_out, word_f1
from zoo.downloads import Download
from zoo.tasks.base import Table
from zoo.tasks.conversation.records import CONVERSATION, MAX_TURNS, UNKNOWN, Conversation, Turn, turn_answer_id
from zoo.tasks.types import Answer, Passage, Question, Row

_HOST = "https://downloads.cs.stanford.edu/nlp/data/coqa/"
_SUMS = {
    "train": "b0fdb2bc1bd38dd3ca2ce5fa2ac3e02c6288ac914f241ac409a655ffb6619fa6",
    "dev": "dfa367a9733ce53222918d0231d9b3bedc2b8ee831a2845f62dfc70701f2540a",
}
_IN_DOMAIN = {
    "mctest": "children_stories",
    "gutenberg": "literature",
    "race": "mid-high_school",
    "cnn": "news",
    "wikipedia": "wikipedia",
}
_OUT_OF_DOMAIN = {"reddit": "reddit", "science": "science"}
# The prefixes of the scores that a story from each source counts towards.
_PREFIXES = {
    source: ["", f"{side}_", f"{name}_"]
    for side, names in (("in_domain", _IN_DOMAIN), ("out_domain", _OUT_OF_DOMAIN))
    for source, name in names.items()
}


class _Utterance(Row):
    input_text: Question
    turn_id: int | None = None
    span_start: int | None = Field(default=None, validation_alias=AliasChoices("span_start", "answer_start"))
    span_end: int | None = Field(default=None, validation_alias=AliasChoices("span_end", "answer_end"))

    def rationale(self) -> tuple[int, int] | None:
        start, end = self.span_start, self.span_end
        return None if start is None or end is None or start < 0 else (start, end)


class _Row(Row):
    """The official layout, and the hub's, which has no ids and gives each question as bare text."""

    id: str | None = None
    story: str
    source: str | None = None
    questions: list[_Utterance] = Field(min_length=1, max_length=MAX_TURNS)
    answers: list[_Utterance] | None = None
    additional_answers: dict[str, list[_Utterance]] | None = None

    @field_validator("questions", "answers", mode="before")
    @classmethod
    def _from_hub(cls, value: Any) -> Any:
        items = rows_from_columns(value)
        if not isinstance(items, list):
            return items
        return [{"input_text": item} if isinstance(item, str) else item for item in items]


class _Prediction(Row):
    id: str
    turn_id: int
    answer: str


def _by_turn(items: list[_Utterance], field: str) -> dict[int, _Utterance]:
    numbered = {place if item.turn_id is None else item.turn_id: item for place, item in enumerate(items, 1)}
    if len(numbered) < len(items):
        raise ValueError(f"field '{field}': a turn_id is used twice")
    return numbered


def _predicted(answer: Answer) -> str:
    """A best guess counts as an answer. To decline without one is what CoQA calls unknown."""
    return answer.text if answer.text or answer.answered else UNKNOWN


def turn_scores(predicted: str, references: Sequence[str]) -> dict[str, float]:
    return {
        "f1": leave_one_out([word_f1(predicted, text) for text in references]),
        "em": leave_one_out([exact_match(predicted, text) for text in references]),
    }


class CoQA(DataSet):
    name = "coqa"
    credit = "CoQA (Reddy et al. 2019); its passages are under CC BY-SA 4.0, Apache, and MCTest's and RACE's licences"
    task = CONVERSATION
    downloads = {split: [Download(f"{_HOST}coqa-{split}-v1.0.json", sha)] for split, sha in _SUMS.items()}
    score_names = tuple(
        dict.fromkeys(prefix + name for group in _PREFIXES.values() for prefix in group for name in ("f1", "em"))
    )

    def recognises(self, row: dict[str, Any]) -> bool:
        return "story" in row or ("questions" in row and "context" not in row)

    def read(self, row: dict[str, Any], number: int) -> Iterable[Conversation]:
        given, turns = _Row.model_validate(row), []
        answers = _by_turn(given.answers or [], "answers")
        others = [_by_turn(items, "additional_answers") for items in (given.additional_answers or {}).values()]
        for turn_id, question in sorted(_by_turn(given.questions, "questions").items()):
            answer = answers.get(turn_id)
            turns.append(
                Turn(
                    number=turn_id,
                    question=question.input_text,
                    answer=answer.input_text if answer else None,
                    other_answers=[items[turn_id].input_text for items in others if turn_id in items],
                    rationale=answer.rationale() if answer else None,
                )
            )
        name = str(number) if given.id is None else given.id
        passage = Passage(document=name, text=given.story)
        return [Conversation(id=name, passages=[passage], turns=turns, domain=(given.source or "").lower())]

    def measure(self, record: Conversation, answers: Answers) -> Iterator[dict[str, float]]:
        for key, turn in zip(record.answer_ids(), record.asked, strict=True):
            scores = {"f1": 0.0, "em": 0.0}
            if key in answers:
                scores = turn_scores(_predicted(answers[key]), [turn.answer or "", *turn.other_answers])
            prefixes = _PREFIXES.get(record.domain, [""])
            yield {prefix + name: value for prefix in prefixes for name, value in scores.items()}

    def tables(self, records: Sequence[Conversation], answers: Answers) -> dict[str, Table]:
        by_turn = defaultdict(list)
        for record in records:
            for place, f1 in enumerate(self.quality(record, answers), record.given + 1):
                by_turn[place].append(f1)
        rows = [[place, 100 * fmean(scores), len(scores)] for place, scores in sorted(by_turn.items())]
        return {"f1_by_turn": Table(["turn", "f1", "answers"], rows)}

    def write_predictions(self, records: Sequence[Conversation], answers: Answers) -> str:
        rows = []
        for record in records:
            for turn in record.asked:
                answer = answers[record.answer_id(turn)]
                rows.append({"id": record.id, "turn_id": turn.number, "answer": _predicted(answer)})
        return as_json(rows)

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        given = _Prediction.model_validate(row)
        return [Answer(id=turn_answer_id(given.id, given.turn_id), text=given.answer)]
