"""2WikiMultihopQA, scored as by version 1.1 of its evaluator.

Its joint scores also take in a third prediction, the reasoning as (subject, relation, object) triples. Our models give
none and score 0 there, so `answer_support_f1` gives HotpotQA's joint score of the other two.
"""

import string
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from zoo.datasets import hotpotqa
from zoo.datasets.base import Answers
from zoo.datasets.hotpotqa import NOTHING, HotpotQA, Part, as_part, joint_part, named
from zoo.datasets.scoring import Overlap
from zoo.errors import UserError, first_problem
from zoo.rows import read_rows
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion, Triple
from zoo.tasks.types import Row

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class _Row(hotpotqa.HotpotRow):
    answer_id: str | None = None
    evidences: list[Triple] = []
    evidences_id: list[Triple] = []


class _Entity(Row):
    Q_id: str
    aliases: list[str]
    demonyms: list[str] = []


class _Predictions(hotpotqa.Predictions):
    evidence: dict[str, list[Triple]] = {}


class _Prediction(MultihopAnswer):
    triples: list[Triple] | None = None


def _normal(triple: Triple) -> tuple[str, ...]:
    return tuple(" ".join(text.lower().translate(_NO_PUNCTUATION).split()) for text in triple)


def _evidence_part(predicted: Sequence[Triple] | None, gold: Sequence[Sequence[Triple]]) -> Part:
    if predicted is None:
        return NOTHING
    ours, right = set(map(_normal, predicted)), {_normal(triple) for wordings in gold for triple in wordings}
    matches = len(ours & right)
    shared = Overlap(matches / len(ours), matches / len(gold)) if matches else Overlap(0.0, 0.0)
    return as_part(matches == len(ours) == len(gold), shared)


class TwoWikiMultihopQA(HotpotQA):
    name = "2wikimultihopqa"
    credit = "2WikiMultihopQA (Ho et al. 2020), Apache 2.0"
    downloads, originals = {}, {}
    homepage = "https://github.com/Alab-NII/2wikimultihop"
    companion = "id_aliases.json"
    score_names = (
        *named(answer=NOTHING, support=NOTHING, evidence=NOTHING, joint=NOTHING),
        "answer_support_f1",
        *hotpotqa.SELECTOR_SCORES,
    )
    shown = ("answer_f1", "support_f1", "answer_support_f1", "em_s")
    headline = "answer_support_f1"

    aliases: dict[str | None, list[str]] = {}

    def with_companion(self, path: Path) -> Self:
        try:
            entities = [_Entity.model_validate(row) for row in read_rows(path)]
        except ValidationError as error:
            raise UserError(f"{path}: {first_problem(error)}") from error
        dataset = copy(self)
        dataset.aliases = {entity.Q_id: [*entity.aliases, *entity.demonyms] for entity in entities}
        return dataset

    def recognises(self, row: dict[str, Any]) -> bool:
        return "evidences" in row and super().recognises(row)

    def read(self, row: dict[str, Any], number: int) -> Iterable[MultihopQuestion]:
        given, triples = _Row.model_validate(row), []
        for place, (subject, relation, target) in enumerate(given.evidences):
            subject_id, _, target_id = given.evidences_id[place] if place < len(given.evidences_id) else [None] * 3
            subjects, targets = [subject, *self.aliases.get(subject_id, [])], [target, *self.aliases.get(target_id, [])]
            triples.append(list(product(subjects, [relation], targets)))
        labels = {"aliases": self.aliases.get(given.answer_id, []), "triples": triples}
        return [given.record(number).model_copy(update=labels)]

    def measure(self, record: MultihopQuestion, answers: Answers) -> Iterator[dict[str, float]]:
        answer = answers.get(record.id)
        text = hotpotqa.answer_part(record, answer) if answer else NOTHING
        if record.facts is None:
            yield named(answer=text)
            return
        facts = hotpotqa.cited_facts(record, answer) if answer else None
        ours = None if facts is None else [(title.lower(), index) for title, index in facts]
        support = hotpotqa.set_part(ours, [(title.lower(), index) for title, index in record.facts])
        evidence = _evidence_part(answer.triples if isinstance(answer, _Prediction) else [], record.triples)
        evidence = evidence if answer else NOTHING
        scores = named(answer=text, support=support, evidence=evidence, joint=joint_part(text, support, evidence))
        yield scores | {"answer_support_f1": joint_part(text, support)["f1"]} | hotpotqa.selector_scores(record, answer)

    def prediction_file(self, records: Sequence[MultihopQuestion], answers: Answers) -> dict[str, Any]:
        return super().prediction_file(records, answers) | {"evidence": {record.id: [] for record in records}}

    def read_predictions(self, row: dict[str, Any]) -> Iterable[MultihopAnswer]:
        given = _Predictions.model_validate(row)
        keys = given.answer.keys() | given.sp.keys() | given.evidence.keys()
        return [_Prediction(**given.fields_of(key), triples=given.evidence.get(key)) for key in keys]
