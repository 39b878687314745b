"""Converts a backbone to ONNX graphs whose linear layers multiply in int8, with its adapters merged.

The graphs are traced from the same code that torch runs.
"""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from zoo.layers.backbone import Backbone, Graph
from zoo.layers.int8 import Rounded
from zoo.layers.lora import LoraLinear
from zoo.layers.onnx_backbone import FACTS, TOKENIZER
from zoo.progress import progress

_OPSET = 23
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63
_LEAST_OUTPUTS = 16


class Int8Linear(nn.Module):
    """For tracing only. Its input is rounded with one scale for the sequence, or else with one for each token."""

    values: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear | LoraLinear, by_token: bool) -> None:
        super().__init__()
        # A graph holds only the tensors that it uses, so the full weight costs nothing unless it is read directly.
        self.weight, self.bias, self.by_token = layer.weight, layer.bias, by_token
        rounded = Rounded.of(layer.merged if isinstance(layer, LoraLinear) else layer.weight, _LARGEST_WEIGHT)
        self.register_buffer("values", rounded.values.T.contiguous())
        self.register_buffer("scales", rounded.scales.flatten())

    def forward(self, x: Tensor) -> Tensor:
        if not self.by_token:
            return self._product(x, self.bias)
        largest = x.abs().amax(-1, keepdim=True) + 1e-20
        product = self._product(x * largest.reciprocal(), None) * largest
        return product if self.bias is None else product + self.bias

    def _product(self, x: Tensor, bias: Tensor | None) -> Tensor:
        inputs, shape = (x, self.values, self.scales, None, bias), (*x.shape[:-1], len(self.scales))
        return symbolic("com.microsoft::DynamicQuantizeMatMul", inputs, dtype=torch.float32, shape=shape, version=1)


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
                setattr(parent, name, Int8Linear(child, by_token=name in backbone.layers_with_outliers))

    label = f"Converting {Path(backbone.name).name} to int8, once"
    for name, graph in progress(label, iterable=graphs.items(), unit=" graphs", delay=0):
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
    (folder / FACTS).write_text(json.dumps(backbone.facts() | {"graphs": list(graphs)}), encoding="utf-8")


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
