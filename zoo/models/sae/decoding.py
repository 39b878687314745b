"""The reader's logits to an answer with its supporting sentences."""

import numpy as np
import torch

from zoo.data.features import Features
from zoo.layers.common import NEVER, following, log_odds, span_scores
from zoo.models.sae.features import ANSWER_KINDS, word_edges
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion


def decode(record: MultihopQuestion, features: Features, reading: Reading, settings: SAESettings) -> MultihopAnswer:
    """`reading` holds this record's rows, on the CPU."""
    owners, numbers = features["node_paragraph"], features["node_sentence"]
    if not len(owners):
        return MultihopAnswer(id=record.id, text="", answered=False, facts=[])
    first, last, span_chance, span_score = _best_span(record, features, reading, settings.max_answer_tokens)
    kinds = reading.kind.softmax(0)
    text = ANSWER_KINDS[int(kinds.argmax())]
    support = reading.support[: len(owners)].numpy()
    cited = support > log_odds(settings.support_threshold)
    leaders = [np.flatnonzero(owners == owner)[support[owners == owner].argmax()] for owner in np.unique(owners)]
    leaders.sort(key=lambda node: -support[node])
    if settings.complete_support:
        cited[leaders[:2]] = True
    if is_span := text is None:
        node = features["token_node"][first]
        text = record.paragraphs[owners[node]].text[features["token_start"][first] : features["token_end"][last]]
        cited[node] |= settings.complete_support
    sentences = [(record.paragraphs[owners[node]], int(numbers[node])) for node in np.flatnonzero(cited)]
    chance = float(kinds.max()) * (span_chance if is_span else 1.0)
    return MultihopAnswer(
        id=record.id,
        text=text.strip(),
        score=chance,
        evidence=[paragraph.evidence(*paragraph.sentences[number]) for paragraph, number in sentences],
        facts=[paragraph.fact(number) for paragraph, number in sentences],
        signals=[log_odds(chance), is_span, span_score * is_span, support[leaders[0]], support[leaders[-1]]],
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
