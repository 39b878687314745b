"""Runs one ONNX graph on the CPU's cores: a sequence on all of them, or many sequences on one core each."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

Arrays = Sequence[np.ndarray]


class OnnxGraph:
    def __init__(self, path: Path) -> None:
        self.path, self.threads = path, torch.get_num_threads()
        self._on_all_cores = _session(path, self.threads)

    @cached_property
    def _on_one_core(self) -> Any:
        """A session's threads are fixed when it opens. This one packs the weights again, so it waits until needed."""
        # The cache may have been cleared since the first was opened.
        return _session(self.path, 1) if self.path.exists() else self._on_all_cores

    def run(self, inputs: Arrays) -> list[np.ndarray]:
        return _run(self._on_all_cores, inputs)

    def run_each(self, runs: Sequence[Arrays]) -> list[list[np.ndarray]]:
        """The outputs of each run. The length of a run's first input stands for its cost."""
        costs = [len(inputs[0]) for inputs in runs]
        # Threads that share a run wait for each other, so n of them are only about sqrt(n) times as fast as one.
        if self.threads == 1 or sum(costs) <= math.sqrt(self.threads) * max(costs):
            return [self.run(inputs) for inputs in runs]
        session = self._on_one_core
        # The shortest go last, so that the cores finish together.
        order = sorted(range(len(runs)), key=lambda number: -costs[number])
        with ThreadPoolExecutor(self.threads) as pool:
            outputs = dict(zip(order, pool.map(lambda number: _run(session, runs[number]), order), strict=True))
        return [outputs[number] for number in range(len(runs))]


def _run(session: Any, inputs: Arrays) -> list[np.ndarray]:
    return session.run(None, {place.name: value for place, value in zip(session.get_inputs(), inputs, strict=True)})


def _session(path: Path, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Each graph has threads of its own, and idle ones must not keep a core from the next graph, or from torch.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A plan of the memory is kept for each new length, and lengths seldom repeat.
    options.enable_mem_pattern = False
    # On a CPU this fused operator is several times slower than its two parts.
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
