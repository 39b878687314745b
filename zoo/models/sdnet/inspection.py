"""SDNet's layer mix and attention, for looking at."""

import numpy as np
import torch

from zoo.models.matrix import LabelledMatrix
from zoo.models.sdnet.features import Inputs
from zoo.models.sdnet.priors import Encoded
from zoo.models.sdnet.questions import ANSWER_MARK, QUESTION_MARK
from zoo.models.sdnet.reader import SDNetReader
from zoo.tasks.conversation.records import SPECIAL_ANSWERS
from zoo.text.words import END, START

_MARKS = {QUESTION_MARK: "[Q]", ANSWER_MARK: "[A]"}


def layer_weights(reader: SDNetReader, depth: int) -> dict[int, float]:
    """By the encoder's layer number, from 1."""
    weights = reader.mix.alpha.softmax(0).tolist() if reader.mix else []
    return dict(enumerate(weights, depth - len(weights) + 1))


def matrices(
    reader: SDNetReader, depth: int, story: str, inputs: Inputs, encoded: Encoded
) -> dict[str, LabelledMatrix]:
    """For the first turn of `inputs`."""
    attentions = {"word_attention": reader.word_attention}
    attentions |= {f"attention_{level}": layer for level, layer in enumerate(reader.attentions, 1)}  # type: ignore[misc]
    calls: dict[torch.nn.Module, tuple] = {}
    hooks = [layer.register_forward_pre_hook(calls.__setitem__) for layer in attentions.values()]
    try:
        chances = reader(inputs, encoded)[0].softmax(0).cpu().numpy()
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
        found[name] = LabelledMatrix(weights.float().cpu().numpy(), passage, question)
    special, spans = np.split(chances, [len(SPECIAL_ANSWERS)])
    found["starts"] = LabelledMatrix(spans.reshape(len(passage), -1).sum(1, keepdims=True), passage, ["start"])
    found["kinds"] = LabelledMatrix(np.append(special, spans.sum())[None], ["probability"], [*SPECIAL_ANSWERS, "span"])
    if mix := layer_weights(reader, depth):
        found["layers"] = LabelledMatrix(
            np.array([list(mix.values())]), ["weight"], [f"layer {number}" for number in mix]
        )
    return found
