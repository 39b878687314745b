"""Trains a model, and any that it needs first, and fills its run folder."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import Callback, seed_everything
from pytorch_lightning.callbacks import EarlyStopping, StochasticWeightAveraging

from zoo import migrations
from zoo.config.changes import CHANGES, changes_from_preset
from zoo.config.hardware import batch_notice
from zoo.config.parsing import RunConfig
from zoo.data.module import DataModule
from zoo.data.results import headline_of
from zoo.errors import UserError
from zoo.files import atomic, remove, write_json, write_text
from zoo.models.loading import load_module, load_pipeline
from zoo.models.module import ZooModule
from zoo.models.provenance import note_scores, note_training
from zoo.models.saved import read_checkpoint, read_manifest, revisions_in
from zoo.tasks.types import Answer
from zoo.training.callbacks import LossGuard, Narrator, Throughput
from zoo.training.checkpoints import Checkpoints
from zoo.training.csv_log import CSVLog
from zoo.training.evaluate import data_module
from zoo.training.optimizers import override_optimizers
from zoo.training.results_file import VALIDATION, stored_results, write_results
from zoo.training.runs import claimed
from zoo.training.trainer import build_trainer, is_main_process
from zoo.training.wandb_log import ID_FILE, WandbLog, open_wandb, sweep_run

log = logging.getLogger("zoo")


class Outcome(NamedTuple):
    scores: dict[str, float]
    """Those that a summary shows."""
    example: tuple[str, Answer] | None = None
    """A validation question and its answer."""


@dataclass(frozen=True)
class Job:
    config: RunConfig
    folder: Path
    resume: bool = False
    wandb: bool = False
    """A run that logged to W&B goes on doing so when it is resumed."""
    group: str | None = None
    """The W&B group of the runs that belong together."""
    kind: str = "fit"
    """Its W&B job type."""
    same_stages: Mapping[str, Path] = field(default_factory=dict)
    """Finished stages of other runs, which are the same as this one's and are copied."""
    same_weights: Path | None = None
    """A finished run that differs only at prediction, so that its weights serve."""


def fit(job: Job) -> Outcome:
    config, folder = job.config, job.folder
    if job.wandb and config.values.trainer.logger is False:
        raise UserError("--wandb conflicts with --trainer.logger false")
    with claimed(folder, config, job.resume):
        # metrics.json is written last.
        if (folder / "metrics.json").exists():
            log.info(f"{folder} has already finished")
            scores = json.loads((folder / "metrics.json").read_bytes())
            shown = read_manifest(folder / "model").card.get("shown", scores)
            return Outcome({name: scores[name] for name in shown if name in scores})
        log.info(f"Preset {config.preset}: {config.architecture} on {', '.join(config.data.sources)}, in {folder}")
        if notice := batch_notice(config):
            log.warning(notice)
        for name in () if job.same_weights else config.stages:
            _fit_stage(job, name)
        wants_wandb = job.wandb or (folder / ID_FILE).exists()
        with open_wandb(config, folder, job.group, job.kind) if wants_wandb else nullcontext() as dashboard:
            return _train_and_export(job, dashboard)


def _fit_stage(job: Job, name: str) -> None:
    folder = job.folder / "stages" / name
    if source := job.same_stages.get(name):
        if is_main_process() and not folder.exists():
            log.info(f"The stage {name} is the same as {source}, and is not trained again")
            with atomic(folder) as scratch:
                shutil.copytree(source, scratch, ignore=shutil.ignore_patterns("checkpoints", "wandb*", ".lock"))
        return
    # A sweep's trial is one W&B run, which belongs to the main model.
    wandb = job.wandb and not sweep_run()
    fit(Job(job.config.stages[name], folder, job.resume, wandb, job.group or job.folder.name, "stage"))


def _build_model(job: Job, saved: dict[str, Any] | None) -> ZooModule:
    config = job.config
    seed_everything(config.values.seed_everything, verbose=False)
    if job.same_weights:
        changes = config.model.model_dump(include=set(config.model.for_prediction))
        return load_module(job.same_weights, changes)
    if config.init_from:
        return load_module(config.init_from, config.model.model_dump(), training=True)
    # A resumed run goes on with the commits of the backbones that it began with.
    revisions = (saved or {}).get("hyper_parameters", {}).get("revisions")
    revisions = revisions or revisions_in(migrations.backbones((saved or {}).get("backbones", {})))
    preset = config.preset if config.preset in config.model_class.recipes().preset_names() else None
    model = config.model_class.build(preset, config.model, revisions)
    for name in config.stages:
        model.pipeline.parts[name] = load_pipeline(job.same_stages.get(name) or job.folder / "stages" / name)
    return model


def _train_and_export(job: Job, dashboard: WandbLog | None) -> Outcome:
    config, last = job.config, job.folder / "checkpoints" / "last.ckpt"
    saved = read_checkpoint(last) if last.exists() else None
    model, data = _build_model(job, saved), data_module(config)
    # Training changes what the signals mean, and a threshold would sway the choice of the best checkpoint.
    earlier_calibration, model.pipeline.calibration = model.pipeline.calibration, None

    # Everything but a user's callbacks and loggers, for the last validation. It also tells where to place the model.
    overrides = {"callbacks": None, "logger": False, "overfit_batches": 0}
    overrides["limit_val_batches"] = config.values.trainer.limit_val_batches or None
    validator = build_trainer(config.trainer_arguments() | overrides)
    # Before any other process is started, so that bad input is reported once.
    model.prepare_for(validator)
    data.open(model, "fit")

    if job.same_weights:
        log.info(f"This differs from {job.same_weights} only at prediction, so it takes that run's weights")
    else:
        _train(job, model, data, saved, dashboard)
    del saved
    if not data.results:
        validator.validate(model, datamodule=data, verbose=False)
    if is_main_process():
        # Lightning moves a model to the CPU when it is done with it.
        model.prepare_for(validator)
        model.pipeline.calibration = earlier_calibration
        model.calibrate(data)
        _export(job, model, data)
    validator.strategy.barrier()
    if dashboard:
        dashboard.log_outcome(data.results, model.pipeline.tables())

    scores, first = data.results.scores(), data.results[0]
    example = (first.records[0].questions()[0], first.answers[0]) if first.records else None
    return Outcome({name: scores[name] for name in data.results.shown if name in scores}, example)


def _train(
    job: Job, model: ZooModule, data: DataModule, saved: dict[str, Any] | None, dashboard: WandbLog | None
) -> None:
    """Leaves the model with its best weights. `data.results` are then theirs, or empty."""
    config, values = job.config, job.config.values
    guard, step = LossGuard(), saved["global_step"] if saved else 0
    table = None if values.trainer.logger is False else CSVLog(job.folder / "metrics.csv", step)
    checkpoints = Checkpoints(job.folder / "checkpoints", values.checkpoint_minutes, guard, table)
    callbacks: list[Callback] = [guard, Throughput(), Narrator()]
    if values.patience is not None:
        monitor = f"val/{headline_of([split.dataset for split in data.evaluation])}"
        callbacks.append(
            EarlyStopping(monitor, patience=values.patience, mode="max", strict=False, check_on_train_epoch_end=False)
        )
    if values.trainer.enable_checkpointing is not False:
        callbacks.append(checkpoints)
    arguments = config.trainer_arguments() | {"default_root_dir": job.folder}
    trainer = build_trainer(arguments, callbacks, [logger for logger in (table, dashboard) if logger])
    override_optimizers(model, config)

    if saved:
        log.info(f"Resuming after step {step}")
        checkpoints.load_state_dict(saved["callbacks"][checkpoints.state_key])
    if saved and checkpoints.state["finished"]:
        data.load_state_dict(saved[type(data).__qualname__])
        _restore(model, saved)
    else:
        trainer.fit(model, datamodule=data, ckpt_path=checkpoints.last if saved else None, weights_only=True)

    # This kind of averaging has its result only when training has ended.
    ends_averaged = any(isinstance(item, StochasticWeightAveraging) for item in trainer.callbacks)  # type: ignore[attr-defined]
    best_step = None if ends_averaged else checkpoints.state["best_step"]
    if best_step != trainer.global_step or values.trainer.overfit_batches or not data.results:
        data.results.clear()
        if best_step is not None:
            _restore(model, read_checkpoint(checkpoints.best))


def _restore(model: ZooModule, checkpoint: dict[str, Any]) -> None:
    model.on_load_checkpoint(checkpoint)
    model.load_state_dict(checkpoint["state_dict"])


def _export(job: Job, model: ZooModule, data: DataModule) -> None:
    config, folder, pipeline = job.config, job.folder, model.pipeline
    note_training(pipeline, data, config.preset)
    scores = note_scores(pipeline, data.results)
    is_official = all(split.split.is_official("train") for split in data.training)
    pipeline.provenance.card |= {"preset": config.preset, "ablation": config.ablation, "official_training": is_official}
    remove(folder / "model")
    model.save(folder / "model")
    write_text(folder / "predictions.json", data.results.predictions())
    write_results(folder / VALIDATION, pipeline.task, stored_results(data, "dev"))
    write_json(folder / CHANGES, changes_from_preset(config))
    write_json(folder / "metrics.json", scores)
