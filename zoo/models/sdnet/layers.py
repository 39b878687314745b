"""SDNet's building blocks.

A passage-side tensor has a batch size of 1 while it is the same for every question, so that it is projected once.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.layers.common import NEVER
from zoo.layers.parallel import can_run_in_parallel, run_in_parallel


class SequenceDropout(nn.Module):
    """Variational dropout drops the same features at every position of a text."""

    def __init__(self, rate: float, variational: bool) -> None:
        super().__init__()
        self.rate, self.variational = rate, variational

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        if not self.variational or x.dim() != 3:
            return functional.dropout(x, self.rate)
        return x * functional.dropout(x.new_ones(len(x), 1, x.shape[2]), self.rate)


class LayerMix(nn.Module):
    """`gamma * sum_l softmax(alpha)_l * h_l` over (layers, words, width) states."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.zeros(layers), requires_grad=layers > 1)
        self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, states: Tensor) -> Tensor:
        weights = (self.gamma * self.alpha.softmax(0)).to(states.dtype)
        return (weights[None] @ states.flatten(1)).view(states.shape[1:])


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    """Joins features in the precision of the matrix products that will read them."""
    batch, device = max(len(part) for part in parts), parts[0].device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else parts[0].dtype
    return torch.cat([part.to(dtype).expand(batch, -1, -1) for part in parts], 2)


class Attention(nn.Module):
    """`Attn(A, B, C)`: scores `relu(U a_i)^T D relu(U b_j)`, a softmax over j, and a weighted sum of C."""

    def __init__(self, inputs: int, width: int, dropout: SequenceDropout, fixed_diagonal: bool = False) -> None:
        super().__init__()
        self.dropout = dropout
        self.projection = nn.Linear(inputs, width, bias=False)
        start = width**-0.5 if fixed_diagonal else 1.0
        self.diagonal = nn.Parameter(torch.full((width,), start), requires_grad=not fixed_diagonal)

    def project(self, parts: Sequence[Tensor]) -> Tensor:
        columns = self.projection.weight.split([part.shape[2] for part in parts], 1)
        total = None
        for batch in sorted({len(part) for part in parts}):
            alike = [i for i, part in enumerate(parts) if len(part) == batch]
            features = self.dropout(side_by_side([parts[i] for i in alike]))
            product = functional.linear(features, torch.cat([columns[i] for i in alike], 1))
            total = product if total is None else product + total
        assert total is not None
        return total.relu()

    def forward(
        self, askers: Sequence[Tensor], keys: Sequence[Tensor] | None, values: Tensor, real: Tensor | None
    ) -> Tensor:
        return self.weights(askers, keys, real) @ values

    def weights(self, askers: Sequence[Tensor], keys: Sequence[Tensor] | None, real: Tensor | None) -> Tensor:
        """Without `keys` this is self-attention, in which a word does not attend to itself."""
        left = self.project(askers)
        # In training, each side of a self-attention has its own dropout mask.
        right = left if keys is None and not self.training else self.project(askers if keys is None else keys)
        scores = left @ (right * self.diagonal.to(right.dtype)).mT
        if keys is None:
            # Above padding, so that a text of one word attends to that word.
            scores.diagonal(dim1=1, dim2=2).fill_(NEVER / 2)
        if real is not None:
            scores = scores.masked_fill(~real[:, None], NEVER)
        return scores.softmax(2)


class BiLSTM(nn.Module):
    """Each direction meets padding only after its last word, so no packing is needed and fused kernels apply."""

    def __init__(self, inputs: int, hidden: int, dropout: SequenceDropout) -> None:
        super().__init__()
        self.dropout = dropout
        self.rightward, self.leftward = (nn.LSTM(inputs, hidden, batch_first=True) for _ in range(2))

    def forward(self, parts: Sequence[Tensor], real: Tensor | None = None) -> Tensor:
        x = self.dropout(side_by_side(parts))
        jobs = [
            partial(_read, self.rightward, lambda x: x),
            partial(_read, self.leftward, partial(_reversed, real=real)),
        ]
        if can_run_in_parallel(x.device):
            return torch.cat([*run_in_parallel(jobs, list(self.parameters()), x)], 2)
        rightward, leftward = jobs
        return torch.cat([rightward(x), leftward(x)], 2)


def _read(lstm: nn.LSTM, order: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    gates = 4 * lstm.hidden_size
    if x.device.type != "cpu" or not torch.is_grad_enabled() or lstm.input_size <= 2 * gates:
        return order(lstm(order(x))[0])
    # The CPU kernel's backward pass is slow on wide inputs, so they are projected first and pass through an identity.
    input_weight, *others = lstm.parameters()
    projected, weights = order(functional.linear(x, input_weight)), [torch.eye(gates), *others]
    zeros = projected.new_zeros(1, len(x), lstm.hidden_size)
    states, *_ = torch.lstm(
        projected, (zeros, zeros), weights, True, 1, dropout=0.0, train=True, bidirectional=False, batch_first=True
    )
    return order(states)


def _reversed(x: Tensor, real: Tensor | None) -> Tensor:
    if real is None:
        return x.flip(1)
    batch, length = real.shape
    positions = torch.arange(length, device=x.device)
    order = torch.where(real, real.sum(1, keepdim=True) - 1 - positions, positions)
    rows = order + length * torch.arange(batch, device=x.device)[:, None]
    return x.flatten(0, 1).index_select(0, rows.flatten()).view_as(x)


class OutputLayer(nn.Module):
    """Start, end, and yes, no and unknown scores from the passage's states and the question's vector."""

    def __init__(self, width: int, specials: int, dropout: SequenceDropout) -> None:
        super().__init__()
        self.dropout = dropout
        self.start, self.end = (nn.Linear(width, width) for _ in range(2))
        self.gru = nn.GRUCell(width, width)
        self.special_focus = nn.Linear(width, specials * width)
        self.special = nn.Parameter(torch.randn(specials, width) * width**-0.5)
        self.special_bias = nn.Parameter(torch.zeros(specials))

    def forward(
        self, passage: Tensor, question: Tensor, start_prior: Tensor | float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        start = self._pointer(self.start, passage, question) + start_prior
        at_start = (start.softmax(1)[:, None] @ passage).squeeze(1)
        question = self.dropout(question)
        end = self._pointer(self.end, passage, self.gru(self.dropout(at_start), question))
        focus = self.special_focus(question).unflatten(1, self.special.shape) @ passage.mT
        return start, end, (focus.softmax(2) @ passage * self.special).sum(2) + self.special_bias

    def _pointer(self, bilinear: nn.Linear, passage: Tensor, question: Tensor) -> Tensor:
        return (self.dropout(passage) @ bilinear(self.dropout(question))[:, :, None]).squeeze(2)
