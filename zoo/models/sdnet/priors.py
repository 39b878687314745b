"""The pretrained encoder's own opinion of the answer, which SDNet's network corrects."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.layers.common import mlp
from zoo.layers.t5_reader import FirstStep, unit_scale
from zoo.models.sdnet.features import Inputs

# The decoder names a token and not its place, and an answer need not begin as the decoder would begin it.
_START_WEIGHT = 0.5
_UNKNOWN_LOGIT = -3.0


class Encoded(NamedTuple):
    """What the encoder gives, for words in the order of `Inputs`."""

    vectors: Tensor
    states: list[Tensor]
    """(layers, words, width) for each encoder job."""
    span_logits: Tensor | None = None
    first_step: FirstStep | None = None


class Prior(NamedTuple):
    spans: Tensor
    """(turns, words, 2): start and end logits."""
    no_span: Tensor
    """(turns, 2): the logits that a span must beat."""
    special: Tensor | float
    """(turns, 3): logits for yes, no and unknown."""
    state: Tensor
    """(turns, width): a vector for the whole turn."""

    def margin(self) -> Tensor:
        """(turns,): the best span's lead."""
        return (self.spans.amax(1) - self.no_span).sum(1)


def _in_passage(inputs: Inputs, logits: Tensor) -> Tensor:
    turns, length = len(inputs.turns), len(inputs.tags)
    return logits[: turns * length].view(turns, length, 2)


def span_head_prior(inputs: Inputs, logits: Tensor, first_tokens: Tensor) -> Prior:
    """In a head trained on SQuAD 2, the first token stands for no answer. It knows nothing of yes and no."""
    return Prior(_in_passage(inputs, logits), logits[-len(inputs.turns) :], 0.0, first_tokens)


class DecoderPrior(nn.Module):
    """T5's decoder knows yes from no, and how an answer begins. A small span head of our own adds where it ends."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.span = mlp(width, hidden, 2)

    def forward(self, inputs: Inputs, logits: Tensor, step: FirstStep, passage: Tensor) -> Prior:
        starts = _in_passage(inputs, logits)[:, :, 0]
        # The decoder's logits are only comparable within a turn.
        any_start = starts.logsumexp(1, keepdim=True)
        starts, yes_no = starts - any_start, step.yes_no - any_start
        spans = self.span(passage).float() + functional.pad(_START_WEIGHT * starts[:, :, None], (0, 1))
        special = functional.pad(yes_no, (0, 1), value=_UNKNOWN_LOGIT)
        return Prior(spans, torch.zeros_like(yes_no), special, unit_scale(step.state))
