"""Converts a backbone to ONNX graphs whose linear layers multiply in int8, with its adapters merged.

The graphs are traced from the same code that torch runs.
"""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from zoo.layers.backbone import Backbone, Graph
from zoo.layers.int8 import Rounded
from zoo.layers.lora import LoraLinear, applied_weight
from zoo.layers.onnx_backbone import FACTS, FORMAT, TOKENIZER
from zoo.progress import progress

_OPSET = 23
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63
_LEAST_OUTPUTS = 16


class Int8Linear(nn.Module):
    """For tracing only. Its input is rounded with one scale for the sequence, or else with one for each token."""

    values: Tensor
    scales: Tensor
    step: Tensor
    zero: Tensor

    def __init__(self, layer: nn.Linear | LoraLinear, has_outliers: bool) -> None:
        super().__init__()
        # A graph holds only the tensors that it uses, so the full weight costs nothing unless it is read directly.
        self.weight, self.bias = layer.weight, layer.bias
        self.has_outliers, self.is_batched = has_outliers, False
        rounded = Rounded.of(applied_weight(layer), _LARGEST_WEIGHT)
        self.register_buffer("values", rounded.values.T.contiguous())
        self.register_buffer("scales", rounded.scales.flatten())
        # Unsigned bytes that stand for -1 to 1.
        self.register_buffer("step", torch.tensor(1 / 127))
        self.register_buffer("zero", torch.tensor(128, dtype=torch.uint8))

    def forward(self, x: Tensor) -> Tensor:
        product = partial(symbolic, dtype=torch.float32, shape=(*x.shape[:-1], len(self.scales)), version=1)
        if not (self.has_outliers or self.is_batched):
            return product("com.microsoft::DynamicQuantizeMatMul", (x, self.values, self.scales, None, self.bias))
        # No token's rounding depends on another's.
        largest = x.abs().amax(-1, keepdim=True) + 1e-20
        unit = (x * largest.reciprocal(), self.step, self.zero)
        rounded = symbolic("com.microsoft::QuantizeLinear", unit, dtype=torch.uint8, shape=x.shape, version=1)
        inputs = (rounded, self.values, self.step, self.scales, self.zero)
        found = product("com.microsoft::MatMulIntegerToFloat", inputs) * largest
        return found if self.bias is None else found + self.bias


class _Traced(nn.Module):
    def __init__(self, backbone: Backbone, graph: Graph) -> None:
        super().__init__()
        self.backbone, self.run = backbone, graph.run

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.run(*inputs)


@torch.no_grad()
def convert(backbone: Backbone, folder: Path) -> None:
    """Writes what `OnnxBackbone` opens into a new folder. The backbone cannot be used afterwards."""
    folder.mkdir()
    graphs = backbone.graphs()
    backbone.adapters.merge()
    for parent in list(backbone.model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear | LoraLinear) and child.out_features >= _LEAST_OUTPUTS:
                setattr(parent, name, Int8Linear(child, has_outliers=name in backbone.layers_with_outliers))

    label = f"Converting {Path(backbone.name).name} to int8, once"
    for name, graph in progress(label, iterable=graphs.items(), unit=" graphs", delay=0):
        for layer in backbone.modules():
            if isinstance(layer, Int8Linear):
                layer.is_batched = graph.batched
        varying = graph.varying or [[0]] * len(graph.example)
        shapes = (tuple(dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in varying),)
        with _quiet():
            traced = _Traced(backbone, graph).eval()
            program = torch.onnx.export(
                traced, graph.example, dynamic_shapes=shapes, opset_version=_OPSET, optimize=False, verbose=False
            )
        assert program
        # Weights in a file of their own are mapped, and not read, when the graph is opened.
        program.save(folder / f"{name}.onnx", external_data=True)
    (folder / TOKENIZER).write_text(backbone.tokenizer.as_json(), encoding="utf-8")
    facts = backbone.facts() | {"graphs": list(graphs), "format": FORMAT}
    (folder / FACTS).write_text(json.dumps(facts), encoding="utf-8")


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports each library of operators that is not installed."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)
