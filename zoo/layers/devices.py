"""Picks a device and its precision, and moves data to and from it without making the host wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

PRECISIONS = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_at_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def use_prebuilt_kernels() -> None:
    """From torch 2.13, some CUDA products go to Triton, which needs a C compiler that a CUDA image may not have."""
    if overrides := getattr(torch.backends, "python_native", None):
        overrides.triton.enabled = False


@contextmanager
def shape_free_attention(device: torch.device) -> Iterator[None]:
    """Rules out cuDNN's attention, which builds a plan for each new shape. Ours differ at nearly every step."""
    if device.type != "cuda":
        yield
        return
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def send(data: Tensor | np.ndarray, device: torch.device) -> Tensor:
    """Only CUDA copies in the background. On MPS the source could be freed, and overwritten, before it is read."""
    tensor = torch.from_numpy(data) if isinstance(data, np.ndarray) else data
    if device.type != "cuda" or tensor.device.type != "cpu":
        return tensor.to(device)
    # A large copy from memory that is not pinned waits for the device after all.
    return (tensor.pin_memory() if torch.accelerator.is_available() else tensor).to(device, non_blocking=True)


def to_device(value: Any, device: torch.device) -> Any:
    """Moves the tensors in any nesting of tuples, lists and dicts."""
    if isinstance(value, Tensor):
        return send(value, device)
    if isinstance(value, dict):
        return {key: to_device(item, device) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [to_device(item, device) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


class HostCopy:
    """Tensors on their way from a GPU, which can be picked up once they have arrived."""

    def __init__(self, *tensors: Tensor) -> None:
        device, self._arrival = tensors[0].device, None
        self._tensors = [tensor.detach().to("cpu", non_blocking=device.type == "cuda") for tensor in tensors]
        if device.type == "cuda":
            self._arrival = torch.Event(device)
            self._arrival.record()

    def has_arrived(self) -> bool:
        return self._arrival is None or self._arrival.query()

    def wait(self) -> list[Tensor]:
        if self._arrival and not self.has_arrived():
            self._arrival.synchronize()
        return self._tensors
