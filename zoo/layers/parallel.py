"""Runs two independent jobs at once, each on half of the CPU's threads.

Threads that share one small operation spend much of their time waiting and passing data between their caches.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from threading import Barrier
from typing import Any

import torch
from torch import Tensor

JOBS = 2
_allowed = ContextVar("parallel", default=True)


def can_run_in_parallel(device: torch.device) -> bool:
    return device.type == "cpu" and _allowed.get() and torch.get_num_threads() % JOBS == 0


@contextmanager
def serially(wanted: bool = True) -> Iterator[None]:
    """For work that must stay on the calling thread, such as a pass that will be recomputed."""
    token = _allowed.set(_allowed.get() and not wanted)
    try:
        yield
    finally:
        _allowed.reset(token)


def run_in_parallel(
    jobs: Sequence[Callable[..., Tensor]], weights: Sequence[Tensor], *inputs: Tensor
) -> Sequence[Tensor]:
    """Each job's result on `inputs`, with gradients for them and for `weights`. A job must draw no random numbers."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (*inputs, *weights)):
        return _ParallelGraphs.apply(jobs, len(inputs), *inputs, *weights)
    return _run([partial(job, *inputs) for job in jobs], learning=False)


class _ParallelGraphs(torch.autograd.Function):
    """Gives each job a graph of its own, so that their backward passes run at once too and add up in a fixed order."""

    @staticmethod
    def forward(ctx: Any, jobs: Sequence[Callable[..., Tensor]], count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in tensors[:count]]
        ctx.sources = [*inputs, *tensors[count:]]
        ctx.results = _run([partial(job, *inputs) for job in jobs], learning=True)
        return tuple(result.detach() for result in ctx.results)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = [source for source in ctx.sources if source.requires_grad]
        jobs = [
            partial(torch.autograd.grad, result, wanted, grad, allow_unused=True)
            for result, grad in zip(ctx.results, grads, strict=True)
        ]
        shares = ([part for part in parts if part is not None] for parts in zip(*_run(jobs, False), strict=True))
        totals = (reduce(torch.add, parts) if parts else None for parts in shares)
        return None, None, *(next(totals) if source.requires_grad else None for source in ctx.sources)


def _run[T](jobs: Sequence[Callable[[], T]], learning: bool) -> list[T]:
    """torch keeps its modes per thread, so each job's thread takes on the caller's."""
    inferring, casting = torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    dtype = torch.get_autocast_dtype("cpu")

    def work(job: Callable[[], T]) -> T:
        with (
            torch.inference_mode(inferring),
            torch.set_grad_enabled(learning),
            torch.autocast("cpu", dtype, enabled=casting, cache_enabled=False),
        ):
            return job()

    return list(_pool(torch.get_num_threads(), os.getpid()).map(work, jobs))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    pool, everyone = ThreadPoolExecutor(JOBS, "zoo-job"), Barrier(JOBS)

    def settle(_: int) -> None:
        # A thread's first call into torch would otherwise undo its setting.
        torch.get_num_threads()
        torch.set_num_threads(max(1, threads // JOBS))
        everyone.wait()

    list(pool.map(settle, range(JOBS)))
    # The last value set is also what later threads start with.
    torch.set_num_threads(threads)
    return pool
