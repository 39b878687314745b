"""Your own questions about a folder of documents, with scores that say where each miss happened."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zoo.datasets.base import Answers, DataSet, as_json_lines, given_text
from zoo.datasets.plain import PlainRow
from zoo.datasets.scoring import overlap, word_f1
from zoo.tasks.base import Table
from zoo.tasks.example import Example, as_decision
from zoo.tasks.types import Answer, Row
from zoo.text.normalising import answer_words

RIGHT_ENOUGH = 0.5
"""The F1 from which an answer is not counted as a miss."""
_QUOTED_ENOUGH = 0.7
MISSES = {
    "not_found": "the search did not find the evidence",
    "misread": "found, but misread",
    "declined_though_right": "right, but declined",
    "answered_without_evidence": "answered, though the documents hold no answer",
}


class _Prediction(Row):
    id: str
    answer: str


def _text_quality(text: str, references: Sequence[str]) -> float:
    if as_decision(references[0]):
        return float(as_decision(text) in map(as_decision, references) and bool(as_decision(text)))
    return max(word_f1(text, reference) for reference in references)


def _cites(record: Example, answer: Answer) -> bool:
    """Whether the evidence shown holds most of some gold quote."""
    shown = answer_words(" ".join(item.text for item in answer.evidence))
    return any(overlap(shown, answer_words(quote)).recall >= _QUOTED_ENOUGH for quote in record.quotes())


def miss_of(record: Example, answer: Answer) -> str | None:
    if not record.answers:
        return "answered_without_evidence" if answer.answered else None
    if _text_quality(answer.text, record.answers) >= RIGHT_ENOUGH:
        return None if answer.answered else "declined_though_right"
    # A model that has its own retriever shows what it found only by what it cites.
    found = (_cites(record, answer) or not record.quotes()) if record.found is None else record.found
    return "misread" if found else "not_found"


class Questions(DataSet):
    name = "questions"
    hold_out_every = 5
    shown = ("overall", "quote", "yes_no", "none", "declined_wrongly", *MISSES)
    score_names = (*shown, "found", "cited")
    headline = "overall"

    def read(self, row: dict[str, Any], number: int) -> Iterable[Example]:
        return [PlainRow.model_validate(row).example(number)]

    def measure(self, record: Example, answers: Answers) -> Iterator[dict[str, float]]:
        """To decline a question that has an answer scores 0. Each kind of miss is a share of all questions."""
        answer = answers.get(record.id) or Answer(id=record.id, text="")
        miss = miss_of(record, answer)
        scores = {name: float(name == miss) for name in MISSES}
        if record.answers:
            kind = "yes_no" if as_decision(record.answers[0]) else "quote"
            scores[kind] = _text_quality(given_text(answer), record.answers)
            scores["declined_wrongly"] = float(not answer.answered)
        else:
            kind, scores["none"] = "none", float(not answer.answered)
        if record.found is not None:
            scores["found"] = float(record.found)
        if record.evidence:
            scores["cited"] = float(_cites(record, answer))
        yield scores | {"overall": scores[kind]}

    def tables(self, records: Sequence[Example], answers: Answers) -> dict[str, Table]:
        rows = []
        for record in records:
            if miss := miss_of(record, answers[record.id]):
                expected = next(iter(record.answers or ()), "")
                rows.append([record.id, MISSES[miss], record.question, answers[record.id].text, expected])
        return {"misses": Table(["id", "miss", "question", "answer", "expected"], rows)}

    def explain(self, records: Sequence[Example], answers: Answers) -> Iterator[str]:
        for key, miss, question, given, expected in self.tables(records, answers)["misses"].rows:
            yield f"{key}: {miss}. {question} Gave {given[:80]!r}" + (f" for {expected[:80]!r}" if expected else "")

    def write_predictions(self, records: Sequence[Example], answers: Answers) -> str:
        return as_json_lines(
            {"id": record.id, "question": record.question, "answer": given_text(answers[record.id])}
            | answers[record.id].model_dump(include={"score", "evidence"})
            for record in records
        )

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        given = _Prediction.model_validate(row)
        return [Answer(id=given.id, text=given.answer, answered=bool(given.answer))]
