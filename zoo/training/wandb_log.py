"""Weights & Biases logging that never prompts, hangs or costs a run."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger

from zoo.files import write_text
from zoo.models.base import ZooModule
from zoo.tasks.base import Table
from zoo.training.config import RunConfig
from zoo.training.trainer import is_main_process

log = logging.getLogger("zoo")

ID_FILE = "wandb-id"
_PREDICTIONS_SHOWN = 1_000
_CONNECT_SECONDS, _UPLOAD_SECONDS = 20, 300


def project_name() -> str:
    return os.environ.get("WANDB_PROJECT", "zoo")


def sweep_run() -> str | None:
    """The id that a sweep's agent gave this trial."""
    return os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else None


class WandbLog(Logger):
    """Does nothing except in the main process, and nothing more after W&B fails."""

    def __init__(self, config: RunConfig, folder: Path) -> None:
        super().__init__()
        self.folder, self.architecture = folder, config.architecture
        self.run: Any = None
        if is_main_process():
            with self._harmless():
                self._start(config)

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return ""

    def _start(self, config: RunConfig) -> None:
        import wandb

        if not (self.folder / ID_FILE).exists():
            write_text(self.folder / ID_FILE, sweep_run() or uuid.uuid4().hex[:12])
        options: dict[str, Any] = {
            "id": (self.folder / ID_FILE).read_text().strip(),
            "project": project_name(),
            "name": os.environ.get("WANDB_NAME", f"{config.architecture}: {self.folder.name}"),
            "dir": self.folder,
            "config": config.as_dict(),
            "settings": wandb.Settings(
                console="off", quiet=True, init_timeout=_CONNECT_SECONDS, finish_timeout=_UPLOAD_SECONDS
            ),
        }
        mode = os.environ.get("WANDB_MODE", "online")
        if mode == "online":
            with self._harmless("W&B could not be reached"):
                if wandb.login(prompt=False, verify=False):
                    self.run = wandb.init(**options, resume="allow")
        self.run = self.run or wandb.init(**options, mode="disabled" if mode == "disabled" else "offline")
        # A resumed run repeats the steps after its checkpoint, which W&B's own counter would refuse.
        self.run.define_metric("*", step_metric="step")
        if self.run.offline:
            log.info(f"Logging to W&B offline. Upload with: wandb sync {Path(self.run.dir).parent}")

    @contextmanager
    def _harmless(self, message: str = "W&B logging has stopped") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(f"{message}: {error}")
            self.close(failed=True)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The whole configuration is given at the start."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if self.run:
            with self._harmless():
                self.run.log({**metrics, "step": step})

    def log_outcome(self, model: ZooModule) -> None:
        """The best model, with its scores, its predictions and the tables particular to it."""
        if not self.run:
            return
        import wandb

        with self._harmless():
            self.run.summary.update({f"best/{name}": value for name, value in model.scores.items()})
            tables = {"predictions": _predictions(model)} | model.tables()
            self.run.log(
                {name: wandb.Table(columns=list(table.columns), data=table.rows) for name, table in tables.items()}
            )
            self.run.log_artifact(self.folder / "model", name=f"{self.architecture}-{self.run.id}", type="model")

    def close(self, failed: bool) -> None:
        run, self.run = self.run, None
        if run:
            with suppress(Exception):
                run.finish(exit_code=int(failed))


def _predictions(model: ZooModule) -> Table:
    rows = []
    for question, expected, answer, quality in islice(
        model.task.judged(model.records, model.answers), _PREDICTIONS_SHOWN
    ):
        evidence = "\n".join([*(f"{item.place()}: {item.text}" for item in answer.evidence), *answer.notes()])
        rows.append([answer.id, question, answer.text, expected, answer.score, quality, evidence])
    return Table(["id", "question", "answer", "expected", "score", "quality", "evidence"], rows)
