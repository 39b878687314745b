"""Trains a model, and any that it needs first, and fills its run folder."""

import json
import logging
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import EarlyStopping

from zoo.data.module import DataModule
from zoo.data.sources import is_named
from zoo.files import write_json
from zoo.models.base import ZooModule
from zoo.models.saved import load_model, model_type, save_model
from zoo.tasks.types import Answer
from zoo.training.calibrate import calibrate
from zoo.training.callbacks import LossGuard, Reseed, Throughput
from zoo.training.checkpoints import Checkpoints
from zoo.training.config import RunConfig
from zoo.training.csv_log import CSVLog
from zoo.training.runs import claimed
from zoo.training.trainer import DTYPES, build_trainer, read_checkpoint
from zoo.training.validation_file import write_validation
from zoo.training.wandb_log import ID_FILE, WandbLog, sweep_run

log = logging.getLogger("zoo")


class Outcome(NamedTuple):
    scores: dict[str, float]
    example: tuple[str, Answer] | None = None
    """A validation question and its answer."""


def fit(config: RunConfig, folder: Path, resume: bool = False, wandb: bool = False) -> Outcome:
    """A run that logged to W&B goes on doing so when it is resumed."""
    with claimed(folder, config, resume):
        # metrics.json is written last.
        if (folder / "metrics.json").exists():
            log.info(f"{folder} has already finished")
            return Outcome(json.loads((folder / "metrics.json").read_bytes()))
        log.info(f"Preset {config.preset}: {config.architecture} on {config.data.source}, in {folder}")
        for name, stage in config.stages.items():
            # A sweep's trial is one W&B run, which belongs to the main model.
            fit(stage, folder / "stages" / name, resume, wandb and not sweep_run())
        dashboard = WandbLog(config, folder) if wandb or (folder / ID_FILE).exists() else None
        try:
            return _train(config, folder, dashboard)
        finally:
            if dashboard:
                dashboard.close(failed=not (folder / "metrics.json").exists())


def _build_model(config: RunConfig, folder: Path) -> ZooModule:
    if config.init_from:
        return load_model(config.init_from, config.values["model"], training=True)
    settings = config.model
    sources = {
        name: folder / "stages" / name if name in config.stages else getattr(settings, name) for name in settings.parts
    }
    parts = {name: load_model(source) for name, source in sources.items() if source}
    return model_type(config.architecture)(settings, parts)


def _train(config: RunConfig, folder: Path, dashboard: WandbLog | None) -> Outcome:
    seed, last = config.values["seed_everything"], folder / "checkpoints" / "last.ckpt"
    seed_everything(seed, verbose=False)
    model = _build_model(config, folder)
    saved = read_checkpoint(last) if last.exists() else None
    guard, table = LossGuard(), CSVLog(folder / "metrics.csv", saved["global_step"] if saved else 0)
    checkpoints = Checkpoints(last.parent, config.values["checkpoint_minutes"], guard, table)
    stopping = EarlyStopping(
        f"val/{model.task.headline}",
        patience=config.values["patience"],
        mode="max",
        strict=False,
        check_on_train_epoch_end=False,
    )
    trainer = build_trainer(
        config.trainer_arguments() | {"default_root_dir": folder},
        [Reseed(seed), guard, Throughput(), stopping, checkpoints],
        [table, dashboard] if dashboard else [table],
    )
    data = prepared_data(model, trainer, config, "fit")

    if saved:
        log.info(f"Resuming after step {saved['global_step']}")
        checkpoints.load_state_dict(saved["callbacks"][checkpoints.state_key])
    if checkpoints.state["finished"] and saved:
        data.load_state_dict(saved[type(data).__qualname__])
        model.on_load_checkpoint(saved)
    else:
        del saved
        trainer.fit(model, datamodule=data, ckpt_path=last if last.exists() else None, weights_only=True)
    if not (model.answers and checkpoints.state["best_step"] == trainer.global_step):
        if checkpoints.state["best_step"] is not None:
            model.on_load_checkpoint(read_checkpoint(checkpoints.best))
        trainer.limit_val_batches = trainer.limit_val_batches or 1.0
        trainer.validate(model, datamodule=data, verbose=False)
    if trainer.is_global_zero:
        # Lightning moves a model to the CPU when it is done with it.
        model.place(trainer.strategy.root_device, model.compute_dtype)
        calibrate(model, data)
        _export(model, data, config, folder)
    trainer.strategy.barrier()
    if dashboard:
        dashboard.log_outcome(model)
    return Outcome(model.scores, (model.task.questions_of(model.records[0])[0], model.answers[0]))


def prepared_data(model: ZooModule, trainer: Trainer, config: RunConfig, verb: str) -> DataModule:
    """Featurising may run a part of the model, so the model is placed first."""
    model.place(trainer.strategy.root_device, DTYPES[trainer.precision])
    return DataModule(model, config.data, verb, config.values["seed_everything"])


def _export(model: ZooModule, data: DataModule, config: RunConfig, folder: Path) -> None:
    source = config.data.source
    model.collection = data.collection
    seen = [model.trained_on, data.training.numbers("hash"), *(part.trained_on for part in model.parts.values())]
    model.trained_on = np.unique(np.concatenate(seen))
    model.card.pop("starter", None)
    model.card |= {
        "preset": config.preset,
        "ablation": config.ablation,
        "seed": config.values["seed_everything"],
        # A card may be published, so it names no folder.
        "data": [*model.card.get("data", []), source if is_named(source) else Path(source).name],
        "training_records": len(data.training),
        "validation_answers": len(model.answers),
        "scores": model.scores,
    }
    shutil.rmtree(folder / "model", ignore_errors=True)
    save_model(model, folder / "model")
    write_json(folder / "predictions.json", model.task.to_official(model.answers))
    write_validation(folder, model.task, model.records, model.answers)
    write_json(folder / "metrics.json", model.scores)
