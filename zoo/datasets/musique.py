"""MuSiQue-Ans. Its support is whole paragraphs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import Field, field_validator

from zoo.datasets.base import Answers, DataSet, as_json_lines, rows_from_columns
from zoo.datasets.hotpotqa import SELECTOR_SCORES, selector_scores
from zoo.datasets.scoring import exact_match, overlap, word_f1
from zoo.tasks.base import Record
from zoo.tasks.multihop.records import MAX_PARAGRAPHS, MULTIHOP, MultihopQuestion, as_paragraphs, facts_at
from zoo.tasks.quotes import find_quotes
from zoo.tasks.types import Answer, Passage, Question, Row


class _Paragraph(Row):
    idx: int
    title: str
    paragraph_text: str
    is_supporting: bool = False

    def passage(self) -> Passage:
        # A title may head several paragraphs, so the index is part of the name.
        return Passage(document=f"{self.title} #{self.idx}", title=self.title, text=self.paragraph_text)


def _index_in(name: str) -> int:
    return int(name.rpartition("#")[2] or 0)


class _Step(Row):
    answer: str
    paragraph_support_idx: int | None = None


class _Row(Row):
    id: str | None = None
    question: Question
    paragraphs: list[_Paragraph] = Field(min_length=1, max_length=MAX_PARAGRAPHS)
    question_decomposition: list[_Step] = []
    answer: str | None = None
    answer_aliases: list[str] = []
    answerable: bool = True

    _from_hub = field_validator("paragraphs", "question_decomposition", mode="before")(rows_from_columns)


class _PredictionRow(Row):
    id: str
    predicted_answer: str
    predicted_support_idxs: list[int]


class _Prediction(Answer):
    paragraphs: list[int]


def _cited(answer: Answer) -> list[int]:
    if isinstance(answer, _Prediction):
        return answer.paragraphs
    return sorted({_index_in(item.document) for item in answer.evidence})


class MuSiQue(DataSet):
    name = "musique"
    credit = "MuSiQue (Trivedi et al. 2022), CC BY 4.0"
    task = MULTIHOP
    homepage = "https://github.com/StonyBrookNLP/musique"
    score_names = ("answer_f1", "answer_em", "support_f1", *SELECTOR_SCORES)
    shown = ("answer_f1", "answer_em", "support_f1")
    headline = "answer_f1"

    def recognises(self, row: dict[str, Any]) -> bool:
        return "paragraphs" in row and "question" in row

    def read(self, row: dict[str, Any], number: int) -> Iterable[MultihopQuestion]:
        given = _Row.model_validate(row)
        paragraphs = as_paragraphs([item.passage() for item in given.paragraphs])
        gold = [place for place, item in enumerate(given.paragraphs) if item.is_supporting and given.answerable]
        # The sentences to learn from are those that hold the answer of a step.
        steps = [
            quote
            for step in given.question_decomposition
            for place in gold
            if given.paragraphs[place].idx == step.paragraph_support_idx
            for quote in find_quotes([step.answer], [paragraphs[place]])
        ]
        yield MultihopQuestion(
            id=given.id or str(number),
            question=given.question,
            paragraphs=paragraphs,
            answer=given.answer,
            aliases=given.answer_aliases,
            answerable=given.answerable,
            facts=facts_at(paragraphs, steps),
            gold_paragraphs=gold,
        )

    def measure(self, record: MultihopQuestion, answers: Answers) -> Iterator[dict[str, float]]:
        """The evaluator scores answers and support on answerable questions only."""
        (references,), answer = record.references(), answers.get(record.id)
        if not references:
            return
        scores = dict.fromkeys(self.shown, 0.0)
        if answer:
            ours, gold = set(_cited(answer)), {_index_in(record.paragraphs[i].document) for i in record.gold()}
            scores["answer_f1"] = max(word_f1(answer.text, text) for text in references)
            scores["answer_em"] = max(exact_match(answer.text, text) for text in references)
            scores["support_f1"] = overlap(list(ours), list(gold)).f1 if ours or gold else 1.0
        if record.facts is None:
            del scores["support_f1"]
        yield scores | selector_scores(record, answer)

    def quality(self, record: MultihopQuestion, answers: Answers) -> list[float]:
        return super().quality(record, answers) or [float(not answers[record.id].answered)]

    def record_with(self, key: str, references: Sequence[str]) -> Record:
        return super().record_with(key, references).model_copy(update={"facts": None})

    def write_predictions(self, records: Sequence[MultihopQuestion], answers: Answers) -> str:
        return as_json_lines(
            {
                "id": answer.id,
                "predicted_answer": answer.text,
                "predicted_support_idxs": _cited(answer),
                "predicted_answerable": answer.answered,
            }
            for answer in (answers[record.id] for record in records)
        )

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        given = _PredictionRow.model_validate(row)
        return [_Prediction(id=given.id, text=given.predicted_answer, paragraphs=given.predicted_support_idxs)]
