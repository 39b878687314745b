"""A converted backbone, run by ONNX Runtime. It needs neither `transformers` nor the pretrained weights."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.files import atomic, digest, recent_folder, remove
from zoo.layers.backbone import Backbone
from zoo.layers.common import Ragged
from zoo.layers.onnx_graph import OnnxGraph
from zoo.layers.t5_reader import FirstStep
from zoo.text.tokenizer import Tokenizer
from zoo.text.windows import Sequences

FACTS, TOKENIZER = "backbone.json", "tokenizer.json"
FORMAT = 4
"""Raise it when the graphs change, so that those in users' caches are made again."""
_CONVERSIONS_KEPT = 12

Opener = Callable[[str, Callable[[], Backbone]], Backbone]
_opener: ContextVar[Opener | None] = ContextVar("opener", default=None)


class Memories(NamedTuple):
    """What T5's decoder attends to: for each example, each layer's keys and then its values."""

    examples: list[list[np.ndarray]]

    def select(self, examples: Tensor) -> "Memories":
        return Memories([self.examples[number] for number in examples.tolist()])


class OnnxBackbone(Backbone):
    """Stands in for an `Encoder` or a T5 in prediction. A long sequence runs alone, with no padding."""

    start: int

    def __init__(self, folder: Path) -> None:
        nn.Module.__init__(self)
        self.folder, facts = folder, json.loads((folder / FACTS).read_bytes())
        self.format: int = facts.get("format", 0)
        self.name, self._description = facts["description"]["name"], facts["description"]
        self.tokenizer = Tokenizer.from_json((folder / TOKENIZER).read_text(encoding="utf-8"))
        self._graphs = {name: OnnxGraph(folder / f"{name}.onnx") for name in facts["graphs"]}
        self.has_decoder = "first_step" in self._graphs
        vars(self).update({name: value for name, value in facts.items() if isinstance(value, int)})
        self.span_head = partial(self._run_head, "span_head") if "span_head" in self._graphs else None
        self.score_head = partial(self._run_head, "scores") if "scores" in self._graphs else None

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxBackbone, (self.folder,)

    def description(self) -> dict[str, str]:
        return self._description

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def embed(self, ids: Tensor) -> Tensor:
        return torch.from_numpy(self._embed(ids.numpy()))

    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        inputs = zip(sequences.ids, sequences.types, strict=True)
        states = self._joined("states", [(ids.astype(np.int64), types.astype(np.int64)) for ids, types in inputs])
        if self.score_head:
            # Its graph gives only the first token of each sequence.
            rows = np.searchsorted(np.cumsum([len(ids) for ids in sequences.ids]), rows, "right")
        return states[rows]

    encode = forward

    def memory(self, states: Tensor, examples: Ragged) -> Memories:
        parts = states.split(examples.real.sum(1).tolist())
        return Memories(self._graphs["memory"].run_each([(part.numpy(),) for part in parts]))

    def step(self, memory: Memories, tokens: Tensor, past: list[tuple[Tensor, Tensor]]) -> Tensor:
        """As EFT's T5 does it, except that `past` holds one pair, with all the layers stacked."""
        if not past:
            _, heads, _, size = memory.examples[0][0].shape
            nothing = torch.zeros(tokens.numel(), len(memory.examples[0]) // 2, heads, 0, size)
            past.append((nothing, nothing))
        given = (tokens.numpy(), *(side.unflatten(0, tokens.shape).numpy() for side in past[0]))
        inputs = [(*own, *parts) for *own, parts in zip(*given, memory.examples, strict=True)]
        logits, keys, values = self._all_joined("step", inputs)
        past[0] = keys, values
        return logits.unflatten(0, tokens.shape)

    def first_logits(self, states: Tensor, examples: Ragged) -> Tensor:
        start = torch.full((len(examples.real), 1), self.start)
        return self.step(self.memory(states, examples), start, [])[:, 0]

    def read_passages(self, passages: Sequences) -> Tensor:
        return self._joined("passage", [(self._embed(ids),) for ids in passages.ids])

    def read_questions(self, passage: Tensor, questions: Sequence[np.ndarray]) -> Tensor:
        return self._joined("question", [(self._embed(ids), passage.numpy()) for ids in questions])

    def read_together(self, states: Tensor, sequences: Sequences) -> Tensor:
        return self._joined("together", [(states.numpy()[rows],) for rows in sequences.ids])

    def scores(self, firsts: Tensor) -> Tensor:
        return self._run_head("scores", firsts)

    def first_step(self, states: Tensor, ids: Tensor, questions: Ragged) -> FirstStep:
        inputs = [part.numpy() for part in (questions.pad(states), questions.pad(ids), questions.real)]
        return FirstStep(*map(torch.from_numpy, self._graphs["first_step"].run(inputs)))

    def _embed(self, ids: np.ndarray) -> np.ndarray:
        return self._graphs["embed"].run([ids.astype(np.int64)])[0]

    def _joined(self, graph: str, inputs: Sequence[Sequence[np.ndarray]]) -> Tensor:
        return self._all_joined(graph, inputs)[0]

    def _all_joined(self, graph: str, inputs: Sequence[Sequence[np.ndarray]]) -> list[Tensor]:
        """Each output of the graph, with its runs end to end."""
        outputs = zip(*self._graphs[graph].run_each(inputs), strict=True)
        return [torch.from_numpy(np.concatenate(runs)) for runs in outputs]

    def _run_head(self, graph: str, states: Tensor) -> Tensor:
        return torch.from_numpy(self._graphs[graph].run([states.float().numpy()])[0])


def converted(key: Any, build: Callable[[], Backbone]) -> OnnxBackbone:
    """From the cache, where `key` tells it from others. It is built and converted only if absent or damaged."""
    folder = recent_folder("onnx", digest(FORMAT, key), _CONVERSIONS_KEPT)
    if folder is None:
        raise UserError("the onnx backend keeps its graphs in the cache, which cannot be written to; set ZOO_CACHE")
    graphs = folder / "graphs"
    with FileLock(folder / "lock"):
        try:
            return OnnxBackbone(graphs)
        except Exception:
            # A file cut short fails in as many ways as there are libraries to read it.
            remove(graphs)
        from zoo.layers.onnx_conversion import convert

        with atomic(graphs) as scratch:
            convert(build(), scratch)
        return OnnxBackbone(graphs)


def replaceable[B: Backbone](place: str, build: Callable[[], B]) -> B:
    """The backbone for this place in a network, or whatever stands in for it while a saved model is being loaded."""
    opener = _opener.get()
    return cast(B, opener(place, build)) if opener else build()


@contextmanager
def replacing(opener: Opener | None) -> Iterator[None]:
    token = _opener.set(opener)
    try:
        yield
    finally:
        _opener.reset(token)
