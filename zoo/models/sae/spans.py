"""The reader's start and end logits to candidate answers."""

from typing import NamedTuple

import numpy as np
import torch

from zoo.data.features import Features
from zoo.layers.common import NEVER, following, span_scores
from zoo.models.sae.features import word_edges
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MultihopQuestion
from zoo.text.quoting import trimmed_quote

_CONSIDERED = 64
_LOWEST_SCORE = -50.0


class Span(NamedTuple):
    text: str
    nodes: range
    """The sentences that it lies in."""
    chance: float
    overlap: float
    """Its expected F1, in tokens, if the reader's probabilities are right."""
    score: float
    """The sum of its start and end logits."""


def candidate_spans(
    record: MultihopQuestion, features: Features, reading: Reading, settings: SAESettings
) -> list[Span]:
    """Runs of whole words inside one paragraph, best first. No two of them overlap."""
    longest, node_of = settings.max_answer_tokens, features["token_node"]
    paragraph_of = torch.from_numpy(features["node_paragraph"][node_of])[None]
    start, end = (
        logits[None, : len(allowed)] + NEVER * ~torch.tensor(allowed)
        for logits, allowed in zip((reading.start, reading.end), word_edges(record, features), strict=True)
    )
    crosses = following(paragraph_of, longest, -1) != paragraph_of[:, :, None]
    scores = span_scores(start, end, longest).masked_fill(crosses, -torch.inf).flatten()
    places = scores.topk(min(_CONSIDERED, int(scores.isfinite().sum()))).indices
    chances = scores.softmax(0)[places].numpy()
    firsts, extra = np.divmod(places.numpy(), longest)
    lasts = firsts + extra
    agreement = token_f1(firsts, lasts)
    overlaps = agreement @ chances

    kept: list[int] = []
    for index in np.argsort(-overlaps, kind="stable") if settings.consensus else range(len(places)):
        if not agreement[index, kept].any():
            kept.append(index)
    return [
        Span(
            _quote(record, features, firsts[i], lasts[i], settings.trim_answer),
            range(node_of[firsts[i]], node_of[lasts[i]] + 1),
            float(chances[i]),
            float(overlaps[i]),
            max(float(scores[places[i]]), _LOWEST_SCORE),
        )
        for i in kept
    ]


def token_f1(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """(spans, spans): the F1 between each two runs of tokens."""
    shared = np.minimum(lasts[:, None], lasts) - np.maximum(firsts[:, None], firsts) + 1
    lengths = lasts - firsts + 1
    return 2 * shared.clip(0) / (lengths[:, None] + lengths)


def _quote(record: MultihopQuestion, features: Features, first: int, last: int, trim: bool) -> str:
    node = features["token_node"][last]
    paragraph = record.paragraphs[features["node_paragraph"][node]]
    start, end = features["token_start"][first], features["token_end"][last]
    if trim:
        start, end = trimmed_quote(paragraph.text, start, end, paragraph.sentences[features["node_sentence"][node]][1])
    return paragraph.text[start:end].strip()
