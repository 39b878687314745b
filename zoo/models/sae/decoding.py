"""The reader's logits to an answer with its supporting sentences."""

from collections.abc import Iterable

import numpy as np

from zoo.data.features import Features
from zoo.layers.common import log_odds
from zoo.models.sae.features import ANSWER_KINDS
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.models.sae.spans import candidate_spans
from zoo.tasks.alternatives import distinct_alternatives
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion, Paragraph
from zoo.tasks.types import Alternative, Evidence


def decode(record: MultihopQuestion, features: Features, reading: Reading, settings: SAESettings) -> MultihopAnswer:
    """`reading` holds this record's rows, on the CPU. A node is a sentence that was read."""
    paragraph_of, sentence_of = features["node_paragraph"], features["node_sentence"]
    if not len(paragraph_of):
        return MultihopAnswer(id=record.id, text="", answered=False, facts=[])

    def sentences(nodes: Iterable[int]) -> list[tuple[Paragraph, int]]:
        return [(record.paragraphs[paragraph_of[node]], int(sentence_of[node])) for node in nodes]

    def evidence(nodes: Iterable[int]) -> list[Evidence]:
        return [paragraph.evidence(*paragraph.sentences[number]) for paragraph, number in sentences(nodes)]

    kinds = reading.kind.softmax(0).tolist()
    decision = ANSWER_KINDS[int(np.argmax(kinds))]
    span, *others = candidate_spans(record, features, reading, settings)
    chance = max(kinds) * (1.0 if decision else span.chance)

    support = reading.support[: len(paragraph_of)].numpy()
    cited = support > log_odds(settings.support_threshold)
    may_abstain = not decision if settings.abstain == "quotes" else settings.abstain
    abstains = may_abstain and not cited.any()
    # The best sentence of each paragraph, best first.
    nodes_by_paragraph = [np.flatnonzero(paragraph_of == paragraph) for paragraph in np.unique(paragraph_of)]
    leaders = sorted((nodes[support[nodes].argmax()] for nodes in nodes_by_paragraph), key=lambda node: -support[node])
    source = leaders[:1] if decision else list(span.nodes)
    if settings.complete_support:
        cited[[*leaders[:2], *source[:1]]] = True
    if settings.cite_answer:
        cited[source] = True
    facts = np.flatnonzero(cited)

    # A yes or a no has no rival among the spans, which were not asked for.
    rivals = [
        Alternative(text=item.text, score=chance * min(1, item.overlap / span.overlap), evidence=evidence(item.nodes))
        for item in ([] if decision else others)
    ]
    return MultihopAnswer(
        id=record.id,
        text=decision or span.text,
        score=chance,
        answered=not abstains,
        # A best guess still shows where it came from.
        evidence=evidence(map(int, facts if len(facts) or not abstains else source[:1])),
        alternatives=distinct_alternatives(span.text, chance, rivals),
        facts=[paragraph.fact(number) for paragraph, number in sentences(facts)],
        signals={
            "answer_log_odds": log_odds(chance),
            "is_span": not decision,
            "span_score": 0.0 if decision else span.score,
            "overlap_log_odds": 0.0 if decision else log_odds(span.overlap),
            "best_support": support[leaders[0]],
            "answer_support": support[source].max(),
            "weakest_support": support[leaders[-1]],
        },
    )
