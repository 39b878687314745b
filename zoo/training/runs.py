"""Run folders: naming one, and making sure that a new run never overwrites another."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from zoo.config.parsing import RunConfig
from zoo.errors import UserError
from zoo.files import remove, write_text
from zoo.training.trainer import is_main_process

_SHARED_NAME = "ZOO_RUN_DIR"


def default_folder(config: RunConfig) -> Path:
    """A new folder under `runs/`, or the Trainer's `default_root_dir`, that all of a run's processes agree on."""
    environment, stem = os.environ, f"{config.architecture}-{config.preset}"
    root = Path(config.values.trainer.default_root_dir or "runs").expanduser()
    if not is_main_process() and _SHARED_NAME in environment:
        return Path(environment[_SHARED_NAME])
    if int(environment.get("WORLD_SIZE") or environment.get("SLURM_NTASKS") or 1) > 1:
        if "SLURM_JOB_ID" not in environment:
            raise UserError("give --run_dir when a launcher starts several processes, so that they share one folder")
        return root / f"{stem}-{environment['SLURM_JOB_ID']}"
    root.mkdir(parents=True, exist_ok=True)
    for attempt in count():
        folder = root / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}{f'-{attempt}' if attempt else ''}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    # Lightning starts the other processes with this environment.
    environment[_SHARED_NAME] = str(folder)
    return folder


@contextmanager
def claimed(folder: Path, config: RunConfig, resume: bool) -> Iterator[None]:
    """Holds the folder for one run. A new run that is refused before it saves anything leaves nothing behind."""
    if not is_main_process():
        yield
        return
    if not resume and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty; choose another --run_dir, or continue it with --resume {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{folder} is in use by a run that is still going") from error
    try:
        for leftover in folder.glob("**/.*.partial"):
            remove(leftover)
        if not (folder / "config.yaml").exists():
            write_text(folder / "config.yaml", config.as_yaml())
        yield
    except UserError:
        if not resume and not any(folder.glob("**/*.ckpt")):
            for name in ("config.yaml", "metrics.csv", "wandb-id", ".lock"):
                (folder / name).unlink(missing_ok=True)
            for name in ("stages", "wandb"):
                shutil.rmtree(folder / name, ignore_errors=True)
            if not any(folder.iterdir()):
                folder.rmdir()
        raise
    finally:
        lock.release()
