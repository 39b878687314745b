"""Lightning's W&B logger, made so that it never prompts, hangs or costs a run."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import WandbLogger

from zoo.config.parsing import RunConfig
from zoo.data.results import Results
from zoo.files import write_text
from zoo.tasks.base import Table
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


class WandbLog(WandbLogger):
    """Does nothing more once W&B has failed."""

    def __init__(self, run: Any, folder: Path, architecture: str) -> None:
        super().__init__(experiment=run, save_dir=folder)
        self.folder, self.architecture, self.has_failed = folder, architecture, False

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(f"W&B logging has stopped: {error}")
            self.has_failed = True

    def log_hyperparams(self, params: Any) -> None:
        """The whole configuration is given at the start."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not self.has_failed:
            with self._harmless():
                super().log_metrics({**metrics, "step": step} if step is not None else metrics)

    def log_outcome(self, results: Results, tables: dict[str, Table]) -> None:
        """The best model, with its scores, its predictions and the tables particular to it."""
        if self.has_failed:
            return
        with self._harmless():
            self.experiment.summary.update({f"best/{name}": value for name, value in results.scores().items()})
            for name, table in ({"predictions": _predictions(results)} | results.tables() | tables).items():
                self.log_table(name, list(table.columns), table.rows)
            name = f"{self.architecture}-{self.experiment.id}"
            self.experiment.log_artifact(self.folder / "model", name=name, type="model")


@contextmanager
def open_wandb(config: RunConfig, folder: Path, group: str | None, job_type: str) -> Iterator[WandbLog | None]:
    """None outside the main process, and where W&B cannot even log offline."""
    run = None
    if is_main_process():
        try:
            run = _start(config, folder, group, job_type)
        except Exception as error:
            log.warning(f"W&B logging has stopped: {error}")
    try:
        yield WandbLog(run, folder, config.architecture) if run else None
    finally:
        if run:
            with suppress(Exception):
                run.finish(exit_code=int(not (folder / "metrics.json").exists()))


def _start(config: RunConfig, folder: Path, group: str | None, job_type: str) -> Any:
    import wandb

    if not (folder / ID_FILE).exists():
        write_text(folder / ID_FILE, sweep_run() or uuid.uuid4().hex[:12])
    tags = [config.architecture, config.preset, *config.ablation, *os.environ.get("WANDB_TAGS", "").split(",")]
    options: dict[str, Any] = {
        "id": (folder / ID_FILE).read_text().strip(),
        "resume": "allow",
        "project": project_name(),
        "name": os.environ.get("WANDB_NAME", f"{config.architecture}: {folder.name}"),
        "group": os.environ.get("WANDB_RUN_GROUP", group),
        "job_type": os.environ.get("WANDB_JOB_TYPE", job_type),
        "tags": [tag[-64:] for tag in tags if tag],
        "dir": folder,
        "config": config.as_dict(),
        "settings": wandb.Settings(
            console="off", quiet=True, init_timeout=_CONNECT_SECONDS, finish_timeout=_UPLOAD_SECONDS
        ),
    }
    mode, run = os.environ.get("WANDB_MODE", "online"), None
    if mode == "online":
        try:
            run = wandb.init(**options) if wandb.login(prompt=False, verify=False) else None
        except Exception as error:
            log.warning(f"W&B could not be reached: {error}")
    run = run or wandb.init(**options, mode="disabled" if mode == "disabled" else "offline")
    # A resumed run repeats the steps after its checkpoint, which W&B's own counter would refuse.
    run.define_metric("*", step_metric="step")
    if run.offline:
        log.info(f"Logging to W&B offline. Upload with: wandb sync {Path(run.dir).parent}")
    return run


def _predictions(results: Results) -> Table:
    rows = []
    for result in results:
        judged = result.dataset.judged(result.records, result.answers)
        for question, expected, answer, quality in islice(judged, _PREDICTIONS_SHOWN // len(results)):
            evidence = "\n".join([*(f"{item.place()}: {item.text}" for item in answer.evidence), *answer.notes()])
            key = results.prefix(result) + answer.id
            rows.append([key, question, answer.text, expected, answer.score, quality, evidence])
    return Table(["id", "question", "answer", "expected", "score", "quality", "evidence"], rows)
