"""Answer and explain: the span, the sentence graph, the supporting sentences and the answer's kind."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.errors import UserError
from zoo.layers.backbone import is_t5
from zoo.layers.common import NEVER, group_means, group_softmax, masked_mean, mlp
from zoo.layers.encoder import Encoder
from zoo.layers.onnx_backbone import replaceable
from zoo.layers.t5_reader import FirstStep, T5Reader, unit_scale
from zoo.models.sae.features import ANSWER_KINDS, IGNORED, ReaderInputs
from zoo.models.sae.graph import RELATIONS
from zoo.models.sae.settings import SAESettings

# The decoder names a token and not its place, and an answer need not begin as the decoder would begin it.
_START_WEIGHT = 0.5


class Reading(NamedTuple):
    start: Tensor
    end: Tensor
    support: Tensor
    """(questions, sentences) logits."""
    kind: Tensor


def pool_sentences(states: Tensor, scores: Tensor, sentence: Tensor, count: int) -> Tensor:
    """Each sentence's token states, weighted by the softmax of their scores within the sentence."""
    weights = group_softmax(scores, sentence, count)
    return weights.new_zeros(count, states.shape[1]).index_add_(0, sentence, weights[:, None] * states)


class RelationalConvolution(nn.Module):
    """`root(h) + sum over relations of f_r(mean of the neighbours' h)`: PyG's `RGCNConv`, weight for weight.

    PyG picks each relation's edges with a mask, which makes a GPU wait. Here one scatter serves all the relations.
    """

    def __init__(self, width: int, relations: int) -> None:
        super().__init__()
        glorot = math.sqrt(3 / width)
        self.weight = nn.Parameter(torch.empty(relations, width, width).uniform_(-glorot, glorot))
        self.root = nn.Parameter(torch.empty(width, width).uniform_(-glorot, glorot))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        relation, source, target = edges
        slots = relation * len(nodes) + target
        means = group_means(nodes.index_select(0, source), slots, len(self.weight) * len(nodes))
        messages = means.view(len(self.weight), *nodes.shape) @ self.weight
        return messages.sum(0) + nodes @ self.root + self.bias


class GatedGCN(nn.Module):
    def __init__(self, width: int, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.convolution = RelationalConvolution(width, len(RELATIONS))
        self.gate = nn.Linear(2 * width, width)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        for _ in range(self.hops):
            update = self.convolution(nodes, edges)
            gate = self.gate(torch.cat([update, nodes], 1)).sigmoid()
            nodes = functional.gelu(update) * gate + nodes * (1 - gate)
        return nodes


def _encoder(settings: SAESettings) -> Encoder | T5Reader:
    tuning = (settings.reader, settings.lora_rank, settings.backbone_dropout)
    if not is_t5(settings.reader):
        return Encoder(*tuning, span_head=settings.span_prior, recompute=settings.gradient_checkpointing)
    if settings.span_prior:
        raise UserError(f"'{settings.reader}' has no question-answering head for span_prior; set it to false")
    return T5Reader(*tuning, recompute=settings.gradient_checkpointing)


class Prior(NamedTuple):
    """Logits that are added to the reader's own."""

    start: Tensor
    """Per sentence token."""
    support: Tensor
    """(questions, 1): the same for all of a question's sentences."""
    kind: Tensor


class DecoderPrior(nn.Module):
    """Turns the first step of T5's decoder into an opinion on each of the reader's choices."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.verdict = nn.Linear(width, 1 + len(ANSWER_KINDS))
        nn.init.zeros_(self.verdict.weight)

    def forward(self, step: FirstStep, inputs: ReaderInputs) -> Prior:
        start = inputs.read.flatten(step.tokens).index_select(0, inputs.rows)
        best_start = inputs.tokens.pad(start, NEVER).amax(1, keepdim=True)
        support, kind = self.verdict(unit_scale(step.state)).float().split([1, len(ANSWER_KINDS)], 1)
        # The decoder's logits are only comparable within a question, and they also weigh in sentence pooling.
        start = start - inputs.tokens.flatten(best_start.expand(inputs.tokens.real.shape))
        return Prior(_START_WEIGHT * start, support, kind + torch.cat([best_start, step.yes_no], 1))


class AnswerAndExplain(nn.Module):
    def __init__(self, settings: SAESettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoder: Any = replaceable("reader.encoder", partial(_encoder, settings))
        inputs = self.encoder.width
        width = settings.head_width or inputs
        self.span = mlp(inputs, width, 2)
        self.attention = mlp(inputs, width, 1) if settings.pooling != "mean" else None
        self.dropout = nn.Dropout(settings.dropout)
        self.narrow = nn.Linear(inputs, width) if width != inputs else nn.Identity()
        self.graph = GatedGCN(width, settings.hops) if settings.hops else None
        self.support = mlp(width, width, 1)
        self.kind = mlp(width, width, len(ANSWER_KINDS))
        self.prior = DecoderPrior(inputs) if self.encoder.has_decoder else None

    def forward(self, inputs: ReaderInputs) -> Reading:
        read = self.encoder(inputs.sequences, np.arange(inputs.sequences.total))
        states, prior = read.index_select(0, inputs.rows), None
        if self.prior:
            states, prior = (
                unit_scale(states),
                self.prior(self.encoder.first_step(read, inputs.ids, inputs.read), inputs),
            )
        span = self.span(states).float()
        if prior:
            span = span + functional.pad(prior.start[:, None], (0, 1))
        if self.encoder.span_head:
            span = span + self.encoder.span_head(states)
        scores = self.attention(states).float().squeeze(1) if self.attention else span.new_zeros(len(span))
        if self.settings.pooling == "mixed":
            scores = scores + span.sum(1)
        with torch.autocast(states.device.type, enabled=False):
            nodes = pool_sentences(states, scores, inputs.token_nodes, len(inputs.nodes.slots))
            nodes = self.narrow(self.dropout(nodes))
            if self.graph:
                nodes = self.graph(nodes, inputs.edges)
            support = inputs.nodes.pad(self.support(nodes).squeeze(1), NEVER)
            summary = (support.softmax(1)[:, :, None] * inputs.nodes.pad(nodes)).sum(1)
            start, end = inputs.tokens.pad(span, NEVER).unbind(2)
            kind = self.kind(summary)
        if prior:
            support, kind = support + prior.support, kind + prior.kind
        return Reading(start, end, support, kind)

    def losses(self, inputs: ReaderInputs) -> dict[str, Tensor]:
        reading = self(inputs)
        kind, start, end = inputs.targets.unbind(1)
        return {
            "span": (_cross_entropy(reading.start, start) + _cross_entropy(reading.end, end)) / 2,
            "support": support_loss(reading.support, inputs.nodes.pad(inputs.support), inputs.nodes.real),
            "kind": _cross_entropy(reading.kind, kind),
        }


def support_loss(logits: Tensor, labels: Tensor, real: Tensor) -> Tensor:
    """Where a label says only that some of a question's sentences support it, the likeliest of them is taught to."""
    unlabelled = labels == IGNORED
    likeliest = logits.masked_fill(~unlabelled, NEVER).argmax(1, keepdim=True)
    taught = torch.zeros_like(unlabelled).scatter(1, likeliest, True) & unlabelled
    targets = torch.where(unlabelled, 1, labels).float()
    each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return masked_mean(each, real & ~unlabelled | taught)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return masked_mean(functional.cross_entropy(logits, targets, reduction="none"), targets != IGNORED)
