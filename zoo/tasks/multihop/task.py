"""The multi-hop task."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from zoo.downloads import Download
from zoo.tasks.base import Benchmark, Query, Task
from zoo.tasks.multihop.hops import two_hops
from zoo.tasks.multihop.metric import HotpotMetric, answer_overlap
from zoo.tasks.multihop.records import Fact, HotpotRow, MultihopAnswer, MultihopQuestion, Paragraph
from zoo.tasks.shelf import Shelf
from zoo.tasks.types import Collection, Passage, Row
from zoo.text.paragraphs import HEADING
from zoo.text.pieces import occurrences
from zoo.text.sentences import sentence_spans

_HUB = "https://huggingface.co/datasets/hotpotqa/hotpot_qa/resolve/1908d6afbbead072334abe2965f91bd2709910ab/distractor/"
_FILES = {
    "train": {
        "train-00000-of-00002.parquet": "76d3bb3048a7cc73c1958107c0c5872a00d7e7d00c105b81e92f6769e7822e68",
        "train-00001-of-00002.parquet": "713661628434fbb19fff7392e2e321e4ed107e3c7c7784d0690946e5f722763f",
    },
    "dev": {"validation-00000-of-00001.parquet": "c20b638ca82b21d04fe12e14ff417ad05153d4d215a65de54497fca4e972f7c6"},
}


class _Predictions(Row):
    answer: dict[str, str]
    # The official script takes an index written as text for a wrong fact.
    sp: dict[str, list[tuple[str, int | str]]] = {}


class Multihop(Task[MultihopQuestion, MultihopAnswer]):
    benchmark = Benchmark(
        "hotpotqa",
        "HotpotQA (Yang et al. 2018), CC BY-SA 4.0",
        (90_447, 7_405),
        {split: [Download(_HUB + name, sha) for name, sha in files.items()] for split, files in _FILES.items()},
        originals={"train": "hotpot_train_v1.1.json", "dev": "hotpot_dev_distractor_v1.json"},
    )
    record_type = MultihopQuestion
    answer_type = MultihopAnswer
    headline = "joint_f1"
    shown = ("answer_f1", "support_f1", "joint_f1", "em_s")
    telltale_keys = frozenset({"supporting_facts", "context"})

    def parse(self, row: dict[str, Any]) -> Iterable[MultihopQuestion]:
        return [HotpotRow.model_validate(row).record()]

    def from_query(self, query: Query, passages: Sequence[Passage]) -> MultihopQuestion:
        paragraphs, counts = [], Counter[str]()
        for passage in passages:
            spans = sentence_spans(passage.text)
            # A heading is the paragraph's title, and not one of its sentences.
            spans = [span for span in spans if not HEADING.match(passage.text, span[0])] or spans
            paragraphs.append(Paragraph(**dict(passage), sentences=spans, first_sentence=counts[passage.document]))
            counts[passage.document] += len(spans)
        record = MultihopQuestion(id=query.id, question=query.question, paragraphs=paragraphs, answer=query.answer)
        if query.answer is None:
            return record
        # The word "no" in a sentence is no sign that it supports the answer no.
        quotes = query.quotes or ([] if record.decision() else [query.answer])
        return record.model_copy(update={"facts": _quoted(paragraphs, quotes)})

    def gather(self, query: Query, shelf: Shelf) -> list[Passage]:
        return two_hops(query.question, shelf)

    def quality(self, record: MultihopQuestion, answers: Mapping[str, MultihopAnswer]) -> list[float]:
        return [answer_overlap(answers[record.id].text, record.answer or "").f1]

    def without_evidence(
        self, record: MultihopQuestion, other: MultihopQuestion, collection: Collection, rng: np.random.Generator
    ) -> MultihopQuestion | None:
        distractors = [paragraph for paragraph in record.paragraphs if not record.supporting(paragraph)]
        return record.model_copy(update={"paragraphs": distractors or other.paragraphs})

    def questions_of(self, record: MultihopQuestion) -> list[str]:
        return [record.question]

    def expected_of(self, record: MultihopQuestion) -> list[str]:
        return [record.answer or ""]

    def metric(self) -> HotpotMetric:
        return HotpotMetric()

    def to_official(self, answers: Sequence[MultihopAnswer]) -> Any:
        return {"answer": {item.id: item.text for item in answers}, "sp": {item.id: item.facts for item in answers}}

    def from_official(self, row: dict[str, Any]) -> Iterable[MultihopAnswer]:
        given = _Predictions.model_validate(row)
        for key in given.answer | given.sp:
            # The official script scores an id's answer and its facts apart when only one of them is there.
            facts: dict[str, Any] = {"facts": given.sp[key]} if key in given.sp else {}
            yield MultihopAnswer(id=key, text=given.answer.get(key, ""), answered=key in given.answer, **facts)


def _quoted(paragraphs: Sequence[Paragraph], quotes: Sequence[str]) -> list[Fact]:
    """The sentences that any of the quotes overlaps."""
    facts = []
    for paragraph in paragraphs:
        text = paragraph.text.lower()
        hits = [(at, at + len(quote.strip())) for quote in quotes for at in occurrences(text, quote.strip().lower())]
        for index, (start, end) in enumerate(paragraph.sentences):
            if any(first < end and start < last for first, last in hits):
                facts.append(paragraph.fact(index))
    return facts


MULTIHOP = Multihop()
