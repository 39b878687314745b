"""Runs a Python program as if on one CUDA GPU, where there is none: `python simulator.py -m zoo fit ...`, or a file.

Tensors say that they are on cuda:0 and follow CUDA's autocast rules, but compute on the CPU. Mixing devices is an
error, and so is any use of the network. At the end it lists where a training step would have made the host wait for
the device. It needs g++, uses torch's private interfaces, and says nothing about NCCL, cuDNN, Triton or speed.
"""

# ruff: noqa: E402
import collections
import contextlib
import ctypes
import hashlib
import importlib.util
import os
import runpy
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock


def load_stand_ins():
    """Without them, autograd on a CUDA tensor aborts the process. They must be loaded before torch is imported."""
    source, home = Path(__file__).with_name("guard.cpp"), Path(importlib.util.find_spec("torch").origin).parent
    built = Path(tempfile.gettempdir(), f"guard-{hashlib.sha1(source.read_bytes() + bytes(home)).hexdigest()[:12]}.so")
    if not built.exists():
        flags = [f"-I{home}/include", f"-L{home}/lib", "-lc10", "-ltorch_cpu", f"-Wl,-rpath,{home}/lib"]
        scratch = built.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", source, "-o", scratch, *flags], check=True)
        scratch.replace(built)
    return ctypes.CDLL(built)


stand_ins = load_stand_ins()

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

stand_ins.register_guard()
aten, CUDA = torch.ops.aten, torch.device("cuda", 0)
INDEXING = {aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default}
MIXING = {aten.copy_.default, aten._has_compatible_shallow_copy_type.default}
READING = {aten._local_scalar_dense.default, aten.nonzero.default, aten.item.default, aten.is_nonzero.default}
waits = collections.Counter()


def wait(cause):
    """Blames the innermost line of zoo, if a training step is running it. Writing a checkpoint has to wait."""
    stack = [frame for frame, _ in traceback.walk_stack(None)]
    ours = [frame for frame in stack if frame.f_globals.get("__name__", "").startswith("zoo.")]
    names = [frame.f_code.co_qualname for frame in stack]
    callers = names[stack.index(ours[0]) :] if ours else []
    if "_TrainingEpochLoop.advance" in callers and "Checkpoints._save_last" not in callers:
        waits[f"{ours[0].f_globals['__name__']}:{ours[0].f_lineno} {cause}"] += 1


class Event:
    """A copy to the host that has arrived by the second time that anyone asks."""

    def __init__(self, device):
        self.asked = 0

    def record(self):
        pass

    def query(self):
        self.asked += 1
        return self.asked > 1

    def synchronize(self):
        wait("event")


def no_network(*args, **kwargs):
    # Not an Exception, which a library might catch and work around.
    raise SystemExit(f"the network was used: {args}")


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        with torch.inference_mode(host.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(
                cls,
                host.shape,
                strides=host.stride(),
                storage_offset=host.storage_offset(),
                dtype=host.dtype,
                device=CUDA,
            )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})

    def __repr__(self):
        return f"OnGpu({self.host!r})"

    def __format__(self, spec):
        return format(self.host, spec)

    def __reduce_ex__(self, protocol):
        return self.host.detach().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        wait("tolist")
        return self.host.tolist()

    def untyped_storage(self):
        return self.host.untyped_storage()

    def data_ptr(self):
        return self.host.data_ptr()

    def numpy(self):
        raise TypeError("numpy() of a CUDA tensor")


def dispatch(func, args, kwargs):
    inputs = [item for item in tree_leaves((args, kwargs)) if isinstance(item, torch.Tensor)]
    from_gpu, device = any(isinstance(item, OnGpu) for item in inputs), kwargs.get("device")
    to_gpu = from_gpu if device is None else torch.device(device).type == "cuda"
    if not from_gpu and not to_gpu:
        return func(*args, **kwargs)
    if device is not None:
        kwargs = kwargs | {"device": torch.device("cpu")}
    if func is aten._to_copy.default and from_gpu != to_gpu:
        if not kwargs.get("non_blocking"):
            wait("copy to device" if to_gpu else "copy to host")
    elif func in INDEXING:
        if not isinstance(args[0], OnGpu):
            raise RuntimeError("CUDA indices into a CPU tensor")
        if any(i is not None and (i.dtype == torch.bool or not isinstance(i, OnGpu)) for i in args[1]):
            wait("mask or host index")
    elif from_gpu and func not in MIXING and any(not isinstance(item, OnGpu) and item.dim() for item in inputs):
        raise RuntimeError(f"{func}: tensors on cuda:0 and cpu")
    if func in READING:
        wait(func.__name__)

    wrappers = {id(item.host): item for item in inputs if isinstance(item, OnGpu)}
    plain, options = tree_map(lambda item: item.host if isinstance(item, OnGpu) else item, (args, kwargs))
    # Only CUDA's softmax kernels convert between precisions themselves.
    if func in (aten._softmax.default, aten._log_softmax.default) and plain[2]:
        plain = (plain[0].float(), plain[1], False)
    if (
        func in (aten._softmax_backward_data.default, aten._log_softmax_backward_data.default)
        and plain[3] != plain[0].dtype
    ):
        return OnGpu(func(*plain[:3], plain[0].dtype).to(plain[3]))
    with torch._C._DisableAutocast():
        result = func(*plain, **options)
    if func is aten.copy_.default:
        return args[0]

    def wrapped(item):
        if not (isinstance(item, torch.Tensor) and to_gpu):
            return item
        same = wrappers.get(id(item)) if func._schema.is_mutable else None
        return same if same is not None and same.shape == item.shape else OnGpu(item)

    return tree_map(wrapped, result)


class Simulation(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        composite = torch.is_inference_mode_enabled() and func.has_kernel_for_dispatch_key(
            torch._C.DispatchKey.CompositeImplicitAutograd
        )
        if composite or func in (aten.to.dtype_layout, aten.to.device, aten.to.dtype):
            with self:
                if (result := func.decompose(*args, **kwargs or {})) is not NotImplemented:
                    return result
        return dispatch(func, args, kwargs or {})


def on_host(function, in_half=False):
    """For what CUDA has kernels of its own for. Lengths stay on the host, and the copies do not count as waits."""

    def call(*args):
        before, device = waits.copy(), args[0].device
        args = tree_map_only(torch.Tensor, lambda x: x.float().cpu() if x.is_floating_point() else x, args)
        dtype = torch.half if in_half and device.type == "cuda" and torch.is_autocast_enabled("cuda") else None
        results = tree_map_only(
            torch.Tensor, lambda x: x.to(device, dtype) if x.is_floating_point() else x, function(*args)
        )
        waits.clear()
        waits.update(before)
        return results

    return call


def plain_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    """A CUDA build would ask the card which of its kernels to use."""
    if torch.is_autocast_enabled(query.device.type):
        query, key, value = (part.to(torch.get_autocast_dtype(query.device.type)) for part in (query, key, value))
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype).masked_fill(~attn_mask, -torch.inf)
    return torch._scaled_dot_product_attention_math(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]


def plain_rms_norm(x, shape, weight=None, eps=None):
    """Only CUDA has the fused backward pass."""
    normed = (x.float() * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)
    return normed if weight is None else normed * weight


def load_state_dict(self, *args, load=torch.nn.Module.load_state_dict, **kwargs):
    with mock.patch("torch.__future__._swap_module_params_on_conversion", False):
        return load(self, *args, **kwargs)


def main():
    import pytorch_lightning  # noqa: F401  Libraries must be imported before CUDA seems to be there.
    import spacy  # noqa: F401
    import transformers.modeling_utils  # noqa: F401

    for name in ("lstm", "gru_cell", "_pack_padded_sequence", "_pad_packed_sequence"):
        setattr(torch._VF, name, on_host(getattr(torch, name), in_half=name == "lstm"))
    torch.nn.functional.scaled_dot_product_attention = plain_attention
    torch.nn.functional.rms_norm = plain_rms_norm
    torch.nn.Module.load_state_dict = load_state_dict
    torch.__future__.set_swap_module_params_on_conversion(True)
    torch._C._set_only_lift_cpu_tensors(True)
    answers = {
        "torch.cuda.is_available": True,
        "torch.accelerator.is_available": False,  # or loaders would try to pin memory
        "torch.backends.cudnn.is_acceptable": False,
        "torch.cuda.device_count": 1,
        "torch.cuda.current_device": 0,
        "torch.cuda.get_device_capability": (9, 0),
        "torch.cuda.get_device_name": "simulated",
        "torch.cuda.is_bf16_supported": True,
        "torch.cuda.is_current_stream_capturing": False,
        "torch.cuda.get_rng_state_all": [],
        "torch.cuda.max_memory_allocated": 0,
        "torch.cuda.reset_peak_memory_stats": None,
        "torch.cuda.amp.common.amp_definitely_not_available": False,
        **{f"torch.cuda.{name}": None for name in ("_lazy_init", "set_device", "empty_cache", "synchronize")},
        **{
            f"pytorch_lightning.accelerators.cuda.{name}": None
            for name in ("_check_cuda_matmul_precision", "_clear_cuda_memory")
        },
    }
    with contextlib.ExitStack() as stack:
        for name, value in answers.items():
            stack.enter_context(mock.patch(name, lambda *args, value=value, **kwargs: value))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(mock.patch("torch.Event", Event))
        stack.enter_context(mock.patch.object(socket, "getaddrinfo", no_network))
        stack.enter_context(Simulation())
        stack.callback(lambda: print(f"Waits in training steps: {dict(waits)}", file=sys.stderr))
        sys.path.insert(0, os.getcwd())
        is_module = sys.argv[1] == "-m"
        sys.argv = sys.argv[2 if is_module else 1 :]
        (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
