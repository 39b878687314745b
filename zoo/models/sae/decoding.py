"""The reader's logits to an answer with its supporting sentences."""

from collections.abc import Iterable

import numpy as np
import torch

from zoo.data.features import Features
from zoo.layers.common import NEVER, following, log_odds, span_scores
from zoo.models.sae.features import ANSWER_KINDS, word_edges
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion, Paragraph


def decode(record: MultihopQuestion, features: Features, reading: Reading, settings: SAESettings) -> MultihopAnswer:
    """`reading` holds this record's rows, on the CPU. A node is a sentence that was read."""
    paragraph_of, sentence_of = features["node_paragraph"], features["node_sentence"]
    if not len(paragraph_of):
        return MultihopAnswer(id=record.id, text="", answered=False, facts=[])

    kinds = reading.kind.softmax(0)
    decision = ANSWER_KINDS[int(kinds.argmax())]
    first, last, span_chance, span_score = _best_span(record, features, reading, settings.max_answer_tokens)
    span_node = features["token_node"][first]
    span = record.paragraphs[paragraph_of[span_node]].text[features["token_start"][first] : features["token_end"][last]]
    chance = float(kinds.max()) * (1.0 if decision else span_chance)

    support = reading.support[: len(paragraph_of)].numpy()
    cited = support > log_odds(settings.support_threshold)
    abstains = settings.abstain and not cited.any()
    # The best sentence of each paragraph, best first.
    nodes_by_paragraph = [np.flatnonzero(paragraph_of == paragraph) for paragraph in np.unique(paragraph_of)]
    leaders = sorted((nodes[support[nodes].argmax()] for nodes in nodes_by_paragraph), key=lambda node: -support[node])
    if settings.complete_support:
        cited[leaders[:2]] = True
        cited[span_node] |= not decision

    def sentences(nodes: Iterable[int]) -> list[tuple[Paragraph, int]]:
        return [(record.paragraphs[paragraph_of[node]], int(sentence_of[node])) for node in nodes]

    facts = sentences(np.flatnonzero(cited))
    # A best guess still shows where it came from.
    shown = facts or sentences([leaders[0] if decision else span_node] if abstains else [])
    return MultihopAnswer(
        id=record.id,
        text=decision or span.strip(),
        score=chance,
        answered=not abstains,
        evidence=[paragraph.evidence(*paragraph.sentences[number]) for paragraph, number in shown],
        facts=[paragraph.fact(number) for paragraph, number in facts],
        signals={
            "answer_log_odds": log_odds(chance),
            "is_span": not decision,
            "span_score": 0.0 if decision else span_score,
            "best_support": support[leaders[0]],
            "weakest_support": support[leaders[-1]],
        },
    )


def _best_span(
    record: MultihopQuestion, features: Features, reading: Reading, longest: int
) -> tuple[int, int, float, float]:
    """The best run of whole words inside one paragraph: its first and last token, probability and score."""
    paragraph = torch.from_numpy(features["node_paragraph"][features["token_node"]])[None]
    start, end = (
        logits[None, : len(allowed)] + NEVER * ~torch.tensor(allowed)
        for logits, allowed in zip((reading.start, reading.end), word_edges(record, features), strict=True)
    )
    crosses = following(paragraph, longest, -1) != paragraph[:, :, None]
    scores = span_scores(start, end, longest).masked_fill(crosses, -torch.inf).flatten()
    best = int(scores.argmax())
    first, extra = divmod(best, longest)
    return first, first + extra, float(scores.softmax(0)[best]), max(float(scores[best]), -50.0)
