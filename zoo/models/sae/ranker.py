"""Select: scores the paragraphs of a question against one another."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.layers.backbone import is_reranker
from zoo.layers.common import NEVER, masked_mean, mlp
from zoo.layers.encoder import Encoder
from zoo.layers.onnx_backbone import replaceable
from zoo.models.sae.features import RankerInputs
from zoo.models.sae.settings import SAESettings

PAIR_WIDTH = 100
# A pretrained reranker is far surer than it should be on other kinds of question.
_PRIOR_WEIGHT = 0.4


class Ranking(NamedTuple):
    real: Tensor
    singles: Tensor
    """(questions, paragraphs): the logit that a paragraph is gold; zero where only pairs are scored."""
    pairs: Tensor | None
    """(questions, i, j): the logit that i outranks j."""
    chains: Tensor | None
    """(questions, i, j), symmetric: the score of i and j as the two paragraphs to read."""


def distinct_pairs(real: Tensor) -> Tensor:
    return real[:, :, None] & real[:, None] & ~torch.eye(real.shape[1], dtype=torch.bool, device=real.device)


def pair_loss(logits: Tensor, grades: Tensor, real: Tensor) -> Tensor:
    labels = (grades[:, :, None] > grades[:, None]).float()
    return masked_mean(
        functional.binary_cross_entropy_with_logits(logits, labels, reduction="none"), distinct_pairs(real)
    )


def relevance(logits: Tensor, real: Tensor) -> Tensor:
    """Pairs won, with the mean probability of winning to break ties."""
    probabilities = logits.sigmoid() * distinct_pairs(real)
    return (probabilities > 0.5).sum(2) + probabilities.sum(2) / real.sum(1, keepdim=True)


class ChainScorer(nn.Module):
    """Scores two paragraphs together. A bridge paragraph matches the question poorly, but the first one names it."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(PAIR_WIDTH, 32), nn.Linear(PAIR_WIDTH, 32)
        self.score = mlp(32 + 8, 64, 1)
        # The four cues are strong and few, so they get a direct path that learns quickly.
        self.direct = nn.Linear(4, 1, bias=False)

    def forward(self, vectors: Tensor, singles: Tensor, links: Tensor) -> Tensor:
        count = vectors.shape[1]
        named, names = links[:, 0, :, None].expand(-1, -1, count), links[:, 1:]
        first = singles[:, :, None].expand(-1, -1, count)
        cues = torch.stack([names, names * named, named * named.mT, names * first.sigmoid()], -1)
        context = torch.stack([named, named.mT, first / 4, first.mT / 4], -1)
        match = self.first(vectors)[:, :, None] * self.second(vectors)[:, None]
        ordered = first + (self.score(torch.cat([match, cues, context], -1)) + 8 * self.direct(cues)).squeeze(-1)
        return ordered + ordered.mT


def _encoder(settings: SAESettings) -> Encoder:
    tuning = (settings.ranker, settings.lora_rank, settings.backbone_dropout)
    has_prior = settings.rank_prior and is_reranker(settings.ranker)
    return Encoder(*tuning, recompute=settings.gradient_checkpointing, score_head=has_prior)


class Ranker(nn.Module):
    def __init__(self, settings: SAESettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = replaceable("ranker.encoder", partial(_encoder, settings))
        width, heads = self.encoder.width, self.encoder.heads
        self.dropout = nn.Dropout(settings.dropout)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True) if settings.paragraph_attention else None
        self.named = nn.Linear(3, width, bias=False) if settings.chain else None
        self.narrow = nn.Linear(width, PAIR_WIDTH) if settings.pairwise or settings.chain else None
        self.bilinear = nn.Bilinear(PAIR_WIDTH, PAIR_WIDTH, 1) if settings.pairwise else None
        scores_singly = settings.chain or settings.rank_prior or not settings.pairwise
        self.classifier = nn.Linear(width, 1) if scores_singly else None
        self.chain = ChainScorer() if settings.chain else None
        for layer in (self.bilinear, self.chain and self.chain.direct):
            if layer:
                nn.init.normal_(layer.weight, std=1e-3)

    def forward(self, inputs: RankerInputs) -> Ranking:
        def by_paragraph(windows: Tensor) -> Tensor:
            # A long paragraph is as relevant as its best window.
            return inputs.paragraphs.pad(inputs.windows.pad(windows.float(), NEVER).amax(1))

        summaries = self.encoder(inputs.sequences, inputs.firsts)
        vectors = by_paragraph(summaries)
        prior = _PRIOR_WEIGHT * by_paragraph(self.encoder.scores(summaries)) if self.encoder.score_head else None
        with torch.autocast(vectors.device.type, enabled=False):
            return self.compare(self.dropout(vectors), inputs.paragraphs.real, inputs.links, prior)

    def compare(self, vectors: Tensor, real: Tensor, links: Tensor, prior: Tensor | None = None) -> Ranking:
        if self.named:
            in_question, names = links[:, 0], links[:, 1:]
            one_hop = (in_question[:, :, None] * names).amax(1)
            leads_back = (in_question[:, None] * names).amax(2)
            vectors = vectors + self.named(torch.stack([in_question, one_hop, leads_back], -1))
        if self.attention:
            vectors = vectors + self.attention(vectors, vectors, vectors, key_padding_mask=~real, need_weights=False)[0]
        singles = self.classifier(vectors).squeeze(-1) if self.classifier else vectors.new_zeros(real.shape)
        narrow = self.narrow(vectors) if self.narrow else vectors
        pairs = narrow @ self.bilinear.weight[0] @ narrow.mT + self.bilinear.bias if self.bilinear else None
        if prior is not None:
            singles = singles + prior
            pairs = None if pairs is None else pairs + prior[:, :, None] - prior[:, None]
        chains = self.chain(narrow, singles, links).masked_fill(~distinct_pairs(real), NEVER) if self.chain else None
        return Ranking(real, singles, pairs, chains)

    def losses(self, inputs: RankerInputs) -> dict[str, Tensor]:
        ranking = self(inputs)
        grades = inputs.paragraphs.pad(inputs.grades)
        gold = grades > 0
        labelled = ranking.real & gold.any(1, keepdim=True)
        losses = {}
        if ranking.pairs is not None:
            losses["pair"] = pair_loss(ranking.pairs, grades if self.settings.graded_scores else gold.long(), labelled)
        if self.classifier:
            each = functional.binary_cross_entropy_with_logits(ranking.singles, gold.float(), reduction="none")
            losses["paragraph"] = masked_mean(each, labelled | ranking.real & inputs.unanswerable.bool()[:, None])
        if ranking.chains is not None:
            # With one gold paragraph, any chain through it is right.
            alone = (gold.sum(1) == 1)[:, None, None] & (gold[:, :, None] | gold[:, None])
            right = (distinct_pairs(gold) | alone & distinct_pairs(ranking.real)).flatten(1)
            chances = ranking.chains.flatten(1).log_softmax(1).masked_fill(~right, NEVER)
            losses["chain"] = masked_mean(-chances.logsumexp(1), right.any(1))
        return losses


def ranked(ranking: Ranking) -> Tensor:
    """(questions, paragraphs): paragraph numbers, best first and padding last."""
    scores = ranking.singles if ranking.pairs is None else relevance(ranking.pairs, ranking.real)
    if ranking.chains is not None:
        best, count = ranking.chains.flatten(1).argmax(1), ranking.real.shape[1]
        scores = scores.scatter_add(
            1, torch.stack([best // count, best % count], 1), scores.new_full((len(best), 2), 1e3)
        )
    return scores.masked_fill(~ranking.real, NEVER).argsort(dim=1, descending=True, stable=True)


def needed(ranking: Ranking) -> Tensor:
    """(questions, paragraphs): the chance that a paragraph is gold, judged alone or as one of a chain."""
    alone = ranking.singles.sigmoid()
    if ranking.chains is None:
        return alone
    # Each pair stands twice in the symmetric matrix.
    return torch.maximum(alone, 2 * ranking.chains.flatten(1).softmax(1).view_as(ranking.chains).sum(2))
