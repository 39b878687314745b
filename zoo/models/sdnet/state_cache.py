"""Keeps the frozen encoder's word states on disk, within a budget."""

import logging
import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from zoo.files import atomic, cache_folder
from zoo.layers.devices import HostCopy, to_device

log = logging.getLogger("zoo")

GB = 1e9


def _bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.safetensors"):
        # Another run may be clearing this folder.
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


class StateCache:
    """An entry is a pure function of its key, so runs can share the folder and any entry can be lost."""

    def __init__(self, encoder_key: str, budget_gb: float, needed: int, writers: int = 1) -> None:
        root = cache_folder("states")
        self.folder = cache_folder("states", encoder_key)
        self.folder.touch()
        others = sorted((path for path in root.iterdir() if path != self.folder), key=lambda path: path.stat().st_mtime)
        while others and budget_gb and _bytes_in(root) - _bytes_in(self.folder) + needed > budget_gb * GB:
            shutil.rmtree(others.pop(0), ignore_errors=True)
        room = max(0.0, min(budget_gb * GB - _bytes_in(root), shutil.disk_usage(root).free / 2))
        held = _bytes_in(self.folder)
        log.info(
            f"Encoder states need about {needed / GB:.1f} GB. {self.folder} holds {held / GB:.1f} GB and may take "
            f"{room / GB:.1f} GB more (--model.cache_gb {budget_gb:g}); what does not fit is computed each epoch"
        )
        self.room = room / writers
        self._on_the_way: deque[tuple[str, list[str], HostCopy]] = deque()

    def read(self, key: str, device: torch.device) -> dict[str, Tensor] | None:
        try:
            return to_device(load_file(self.folder / f"{key}.safetensors"), device)
        except (OSError, SafetensorError):
            return None

    def write(self, key: str, entry: dict[str, Tensor]) -> None:
        """An entry from a GPU is stored by a later call, once it has arrived, so that no step waits for it."""
        size = sum(tensor.nbytes for tensor in entry.values())
        if size <= self.room:
            self.room -= size
            self._on_the_way.append((key, list(entry), HostCopy(*entry.values())))
        self.flush(wait=False)

    def flush(self, wait: bool = True) -> None:
        while self._on_the_way and (wait or self._on_the_way[0][2].has_arrived()):
            key, names, copy = self._on_the_way.popleft()
            try:
                with atomic(self.folder / f"{key}.safetensors") as scratch:
                    save_file(dict(zip(names, copy.wait(), strict=True)), scratch)
            except (OSError, SafetensorError) as error:
                log.warning(f"No more encoder states will be cached: {error}")
                self.room = 0
                self._on_the_way.clear()
