"""HotpotQA's official scores, and the SAE paper's selector scores."""

from collections.abc import Mapping

from zoo.tasks.multihop.labels import answer_spans
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion
from zoo.tasks.scoring import Averages, Overlap, answer_words, overlap

_EXACT_ONLY = (["yes"], ["no"], ["noanswer"])
_OFFICIAL = [
    f"{part}_{name}" for part in ("answer", "support", "joint") for name in ("em", "f1", "precision", "recall")
]


def answer_overlap(predicted: str, gold: str) -> Overlap:
    ours, theirs = answer_words(predicted), answer_words(gold)
    if ours != theirs and (ours in _EXACT_ONLY or theirs in _EXACT_ONLY):
        return Overlap(0.0, 0.0)
    return overlap(ours, theirs)


class HotpotMetric(Averages):
    def __init__(self) -> None:
        super().__init__([*_OFFICIAL, "em_s", "recall_s", "acc_span"])

    def update(self, record: MultihopQuestion, answers: Mapping[str, MultihopAnswer]) -> None:
        answer = answers.get(record.id)
        if answer is None:
            self.add(dict.fromkeys(_OFFICIAL, 0.0))
        else:
            self.add(_official(record, answer) | _selection(record, answer))


def _official(record: MultihopQuestion, answer: MultihopAnswer) -> dict[str, float]:
    facts, gold_facts = set(answer.facts), set(record.facts or ())
    text, support = Overlap(0.0, 0.0), overlap(list(facts), list(gold_facts))
    text_em, support_em = False, "facts" in answer.model_fields_set and facts == gold_facts
    if answer.answered or answer.text:
        text = answer_overlap(answer.text, record.answer or "")
        text_em = answer_words(answer.text) == answer_words(record.answer or "")
    joint = Overlap(text.precision * support.precision, text.recall * support.recall)
    parts = ((text_em, text), (support_em, support), (text_em and support_em, joint))
    values = [float(value) for em, part in parts for value in (em, part.f1, part.precision, part.recall)]
    return dict(zip(_OFFICIAL, values, strict=True))


def _selection(record: MultihopQuestion, answer: MultihopAnswer) -> dict[str, float]:
    gold = set(record.gold())
    if answer.selected is None or not gold:
        return {}
    selected = set(answer.selected)
    scores = {"em_s": float(selected == gold), "recall_s": len(selected & gold) / len(gold)}
    if spans := answer_spans(record):
        scores["acc_span"] = float(any(span.paragraph in selected for span in spans))
    return scores
