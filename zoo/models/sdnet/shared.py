"""Runs a T5 encoder over the stories of a batch, reading each passage once in its lower layers."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.layers.common import Ragged, longs
from zoo.layers.devices import to_device
from zoo.layers.t5_reader import FirstStep
from zoo.models.sdnet.jobs import SharedJob
from zoo.text.windows import Sequences


class SharedReading:
    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder
        self.recent: dict[bytes, Tensor] = {}
        """The windows of the last pass in prediction: a chat reads the same passage at every turn."""

    def states(self, jobs: Sequence[SharedJob]) -> Tensor:
        """(tokens, layers, width), for each job in turn."""
        passages = iter(self._passages([window for job in jobs for window in job.windows]))
        parts, together, total = [], Sequences(), 0
        for job in jobs:
            lengths, pairs = [len(question) for question in job.questions], []
            for passage in islice(passages, len(job.windows)):
                parts += [passage[:, 0], self.encoder.read_questions(passage, job.questions)]
                rows = total + np.arange(len(passage) + sum(lengths))
                in_window, *in_questions = np.split(rows, np.cumsum([len(passage), *lengths[:-1]]))
                pairs.append([np.concatenate([in_window, question]) for question in in_questions])
                total += len(rows)
            for turn in zip(*pairs, strict=True):
                for rows in turn:
                    together.add_whole(rows)
        return self.encoder.read_together(torch.cat(parts), together)

    def first_step(self, jobs: Sequence[SharedJob], states: Tensor) -> tuple[FirstStep, Tensor]:
        """The decoder's first step for each question, and its logits for the tokens, in the order of `states`."""
        layout = Ragged.of([length for job in jobs for length in job.lengths()])
        layout, ids = to_device((layout, longs(np.concatenate([job.ids() for job in jobs]))), states.device)
        step = self.encoder.first_step(states[:, -1], ids, layout)
        return step, layout.flatten(step.tokens)

    def _passages(self, windows: list[np.ndarray]) -> list[Tensor]:
        keys = [window.tobytes() for window in windows]
        known = self.recent if torch.is_inference_mode_enabled() else {}
        found = {key: known[key] for key in keys if key in known}
        if new := {key: window for key, window in zip(keys, windows, strict=True) if key not in found}:
            sequences = Sequences()
            for window in new.values():
                sequences.add_whole(window)
            states = self.encoder.read_passages(sequences).split([len(window) for window in new.values()])
            found |= dict(zip(new, states, strict=True))
        self.recent = found if torch.is_inference_mode_enabled() else {}
        return [found[key] for key in keys]
