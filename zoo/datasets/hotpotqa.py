"""HotpotQA, with its official scores and the SAE paper's scores for the paragraph selector."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from pydantic import AliasChoices, Field, field_validator

from zoo.datasets.base import Answers, DataSet, as_json
from zoo.datasets.scoring import Overlap, exact_match, overlap
from zoo.downloads import HUB, Download
from zoo.tasks.base import Record
from zoo.tasks.multihop.labels import answer_spans
from zoo.tasks.multihop.records import (
    MAX_PARAGRAPHS,
    MAX_SENTENCES,
    MULTIHOP,
    Fact,
    MultihopAnswer,
    MultihopQuestion,
    Paragraph,
    facts_at,
)
from zoo.tasks.types import Answer, Question, Row
from zoo.text.normalising import answer_words
from zoo.text.paragraphs import trimmed

_HUB = f"{HUB}/datasets/hotpotqa/hotpot_qa/resolve/1908d6afbbead072334abe2965f91bd2709910ab/distractor/"
_ORIGINAL = "http://curtis.ml.cmu.edu/datasets/hotpot/"
_EXACT_ONLY = (["yes"], ["no"], ["noanswer"])
MEASURES = ("em", "f1", "precision", "recall")
SELECTOR_SCORES = ("em_s", "recall_s", "acc_span")

Part = dict[str, float]
"""The four `MEASURES` of an answer, of its supporting facts, or of both."""
NOTHING: Part = dict.fromkeys(MEASURES, 0.0)


class HotpotRow(Row):
    """The official layout, and the hub's."""

    id: str | None = Field(default=None, validation_alias=AliasChoices("_id", "id"))
    question: Question
    context: list[tuple[str, Annotated[list[str], Field(max_length=MAX_SENTENCES)]]] = Field(max_length=MAX_PARAGRAPHS)
    answer: str | None = None
    supporting_facts: list[Fact] | None = None

    @field_validator("context", "supporting_facts", mode="before")
    @classmethod
    def _pair_parallel_lists(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        titles, others = value.get("title"), value.get("sentences", value.get("sent_id"))
        if not (isinstance(titles, list) and isinstance(others, list) and len(titles) == len(others)):
            raise ValueError("needs 'title' and 'sentences' (or 'sent_id') lists of equal length")
        return list(zip(titles, others, strict=True))

    def record(self, number: int = 1) -> MultihopQuestion:
        return MultihopQuestion(
            id=str(number) if self.id is None else self.id,
            question=self.question,
            # In the fullwiki setting the search sometimes found nothing. Such a question is declined.
            paragraphs=[_paragraph(title, sentences) for title, sentences in self.context or [("", [])]],
            answer=self.answer,
            facts=self.supporting_facts,
        )


def _paragraph(title: str, sentences: list[str]) -> Paragraph:
    text, spans = "", []
    for sentence in sentences:
        # HotpotQA's sentences bring their own leading space; 2WikiMultihopQA's do not.
        if text[-1:].strip() and sentence[:1].strip():
            text += " "
        start = len(text)
        text += sentence
        spans.append(trimmed(text, start, len(text)))
    return Paragraph(document=title, title=title, text=text, sentences=spans)


class Predictions(Row):
    answer: dict[str, str]
    # The official script takes an index written as text for a wrong fact.
    sp: dict[str, list[tuple[str, int | str]]] = {}

    def fields_of(self, key: str) -> dict[str, Any]:
        """The official script scores an id's answer and its facts apart when only one of them is there."""
        facts = {"facts": self.sp[key]} if key in self.sp else {}
        return {"id": key, "text": self.answer.get(key, ""), "answered": key in self.answer, **facts}


def answer_overlap(predicted: str, gold: str) -> Overlap:
    ours, theirs = answer_words(predicted), answer_words(gold)
    if ours != theirs and (ours in _EXACT_ONLY or theirs in _EXACT_ONLY):
        return Overlap(0.0, 0.0)
    return overlap(ours, theirs)


def as_part(is_exact: float, shared: Overlap) -> Part:
    return {"em": float(is_exact), "f1": shared.f1, "precision": shared.precision, "recall": shared.recall}


def answer_part(record: MultihopQuestion, answer: Answer) -> Part:
    """A best guess counts as an answer, since the benchmark has no way to decline, unless there is none to give."""
    if not record.answerable:
        return dict.fromkeys(MEASURES, float(not answer.answered))
    if not (answer.answered or answer.text):
        return NOTHING
    (references,) = record.references()
    parts = [as_part(exact_match(answer.text, text), answer_overlap(answer.text, text)) for text in references]
    return {name: max(part[name] for part in parts) for name in MEASURES}


def cited_facts(record: MultihopQuestion, answer: Answer) -> Sequence[tuple[str, Any]] | None:
    """None where a prediction file gives none. Another task's answer cites the sentences of its evidence."""
    if isinstance(answer, MultihopAnswer):
        return answer.facts if "facts" in answer.model_fields_set else None
    return facts_at(record.paragraphs, answer.evidence)


def set_part(predicted: Iterable[object] | None, gold: Iterable[object]) -> Part:
    if predicted is None:
        return NOTHING
    ours, theirs = set(predicted), set(gold)
    return as_part(ours == theirs, overlap(list(ours), list(theirs)))


def joint_part(*parts: Part) -> Part:
    em = precision = recall = 1.0
    for part in parts:
        em, precision, recall = em * part["em"], precision * part["precision"], recall * part["recall"]
    return as_part(em, Overlap(precision, recall))


def named(**parts: Part) -> dict[str, float]:
    return {f"{prefix}_{name}": value for prefix, part in parts.items() for name, value in part.items()}


def selector_scores(record: MultihopQuestion, answer: Answer | None) -> dict[str, float]:
    gold = set(record.gold())
    if not isinstance(answer, MultihopAnswer) or answer.selected is None or not gold:
        return {}
    selected = set(answer.selected)
    scores = {"em_s": float(selected == gold), "recall_s": len(selected & gold) / len(gold)}
    if spans := answer_spans(record):
        scores["acc_span"] = float(any(span.paragraph in selected for span in spans))
    return scores


class HotpotQA(DataSet):
    name = "hotpotqa"
    credit = "HotpotQA (Yang et al. 2018), CC BY-SA 4.0"
    task = MULTIHOP
    downloads = {
        "train": [
            Download(
                f"{_HUB}train-00000-of-00002.parquet",
                "76d3bb3048a7cc73c1958107c0c5872a00d7e7d00c105b81e92f6769e7822e68",
            ),
            Download(
                f"{_HUB}train-00001-of-00002.parquet",
                "713661628434fbb19fff7392e2e321e4ed107e3c7c7784d0690946e5f722763f",
            ),
        ],
        "dev": [
            Download(
                f"{_HUB}validation-00000-of-00001.parquet",
                "c20b638ca82b21d04fe12e14ff417ad05153d4d215a65de54497fca4e972f7c6",
            )
        ],
    }
    originals = {
        "train": [
            Download(
                f"{_ORIGINAL}hotpot_train_v1.1.json", "26650cf50234ef5fb2e664ed70bbecdfd87815e6bffc257e068efea5cf7cd316"
            )
        ],
        "dev": [
            Download(
                f"{_ORIGINAL}hotpot_dev_distractor_v1.json",
                "4e9ecb5c8d3b719f624d66b60f8d56bf227f03914f5f0753d6fa1b359d7104ea",
            )
        ],
    }
    score_names: Sequence[str] = (*named(answer=NOTHING, support=NOTHING, joint=NOTHING), *SELECTOR_SCORES)
    shown: Sequence[str] = ("answer_f1", "support_f1", "joint_f1", "em_s")
    headline = "joint_f1"

    def recognises(self, row: dict[str, Any]) -> bool:
        return "supporting_facts" in row or isinstance(row.get("context"), list | dict)

    def read(self, row: dict[str, Any], number: int) -> Iterable[MultihopQuestion]:
        return [HotpotRow.model_validate(row).record(number)]

    def measure(self, record: MultihopQuestion, answers: Answers) -> Iterator[dict[str, float]]:
        answer = answers.get(record.id)
        text = answer_part(record, answer) if answer else NOTHING
        if record.facts is None:
            yield named(answer=text)
            return
        if not record.facts and (record.gold_paragraphs or not record.answerable):
            # A record in the plain form need not say which sentences support it. Its answer alone is judged.
            yield named(answer=text, joint=text) | selector_scores(record, answer)
            return
        support = set_part(cited_facts(record, answer), record.facts) if answer else NOTHING
        yield named(answer=text, support=support, joint=joint_part(text, support)) | selector_scores(record, answer)

    def quality(self, record: MultihopQuestion, answers: Answers) -> list[float]:
        return [answer_part(record, answers[record.id])["f1"]]

    def record_with(self, key: str, references: Sequence[str]) -> Record:
        return super().record_with(key, references).model_copy(update={"facts": None})

    def prediction_file(self, records: Sequence[MultihopQuestion], answers: Answers) -> dict[str, Any]:
        return {
            "answer": {record.id: answers[record.id].text for record in records},
            "sp": {record.id: cited_facts(record, answers[record.id]) or [] for record in records},
        }

    def write_predictions(self, records: Sequence[MultihopQuestion], answers: Answers) -> str:
        return as_json(self.prediction_file(records, answers))

    def read_predictions(self, row: dict[str, Any]) -> Iterable[MultihopAnswer]:
        given = Predictions.model_validate(row)
        return [MultihopAnswer(**given.fields_of(key)) for key in given.answer | given.sp]
