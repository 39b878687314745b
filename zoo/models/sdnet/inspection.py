"""SDNet's layer mix and attention, for looking at."""

import numpy as np
import torch

from zoo.models.grid import Grid
from zoo.models.sdnet.features import Inputs
from zoo.models.sdnet.network import Encoded, Network
from zoo.models.sdnet.questions import ANSWER_MARK, QUESTION_MARK
from zoo.tasks.conversation.records import SPECIAL_ANSWERS
from zoo.text.words import END, START

_MARKS = {QUESTION_MARK: "[Q]", ANSWER_MARK: "[A]"}


def layer_weights(network: Network, depth: int) -> dict[int, float]:
    """By the encoder's layer number, from 1."""
    weights = network.mix.alpha.softmax(0).tolist() if network.mix else []
    return dict(enumerate(weights, depth - len(weights) + 1))


def grids(network: Network, depth: int, story: str, inputs: Inputs, encoded: Encoded) -> dict[str, Grid]:
    """For the first turn of `inputs`."""
    attentions = {"word_attention": network.word_attention}
    attentions |= {f"attention_{level}": layer for level, layer in enumerate(network.attentions, 1)}  # type: ignore[misc]
    calls: dict[torch.nn.Module, tuple] = {}
    hooks = [layer.register_forward_pre_hook(calls.__setitem__) for layer in attentions.values()]
    try:
        chances = network(inputs, encoded)[0].softmax(0).cpu().numpy()
    finally:
        for hook in hooks:
            hook.remove()

    asked = inputs.asked.value[0]
    passage = [story[start:end] for start, end in inputs.words[:, [START, END]]]
    question = [
        _MARKS.get(marker) or asked.text[start:end]
        for marker, (start, end) in zip(asked.markers, asked.words[:, [START, END]], strict=True)
    ]
    found = {}
    for name, layer in attentions.items():
        askers, keys, _, real = calls[layer]
        weights = layer.weights(askers, keys, real)[0, :, : len(question)]
        found[name] = Grid(weights.float().cpu().numpy(), passage, question)
    special, spans = np.split(chances, [len(SPECIAL_ANSWERS)])
    found["starts"] = Grid(spans.reshape(len(passage), -1).sum(1, keepdims=True), passage, ["start"])
    found["kinds"] = Grid(np.append(special, spans.sum())[None], ["probability"], [*SPECIAL_ANSWERS, "span"])
    if mix := layer_weights(network, depth):
        found["layers"] = Grid(np.array([list(mix.values())]), ["weight"], [f"layer {number}" for number in mix])
    return found
