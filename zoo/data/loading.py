"""A DataLoader whose workers outlive Ctrl-C and SIGTERM, so that the trainer can finish its step and save.

A terminal, `torchrun` and SLURM all signal every process of a job. torch would let the workers die, and then raise in
the middle of the step.
"""

import multiprocessing
import os
import signal
import sys
import threading
from typing import Any

from torch.utils.data import DataLoader, Dataset, Sampler

from zoo.data.features import Batch

_STOPS = {signal.SIGINT, signal.SIGTERM}
# Only where a signal's sender can be told, since a worker must still obey its own parent.
_CAN_TELL_SENDER = hasattr(signal, "sigwaitinfo")
# A forked worker shares the data and starts at once. Python's default would import torch and unpickle all, each epoch.
_START_METHOD = "fork" if sys.platform == "linux" else None


class _Loader(DataLoader):
    def __iter__(self) -> Any:
        if not (self.num_workers and _CAN_TELL_SENDER):
            return super().__iter__()
        # Workers inherit the mask, which protects them from their first instruction on.
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            return super().__iter__()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _start_worker(number: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if _CAN_TELL_SENDER:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        threading.Thread(target=_obey_parent, daemon=True).start()
    elif hasattr(os, "setpgid"):
        os.setpgid(0, 0)


def _obey_parent() -> None:
    parent = multiprocessing.parent_process()
    while True:
        received = signal.sigwaitinfo({signal.SIGTERM})
        if parent and received.si_pid == parent.pid:
            os._exit(0)


def _unchanged(batch: Any) -> Batch:
    return batch


def batch_loader(batches: Dataset[Batch], sampler: Sampler[int], workers: int, pin_memory: bool) -> DataLoader:
    return _Loader(
        batches,
        batch_size=None,
        sampler=sampler,
        num_workers=workers,
        multiprocessing_context=_START_METHOD if workers else None,
        pin_memory=pin_memory,
        collate_fn=_unchanged,
        worker_init_fn=_start_worker,
    )
