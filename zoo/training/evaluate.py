"""`validate`, `test` and `predict` for a trained model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import seed_everything

from zoo.config.parsing import RunConfig
from zoo.data.module import DataModule
from zoo.models.loading import load_module, load_pipeline
from zoo.models.saved import locate, read_manifest
from zoo.training.results_file import TEST_FOLDER, stored_results, write_results
from zoo.training.trainer import build_trainer, is_main_process

log = logging.getLogger("zoo")


def data_module(config: RunConfig) -> DataModule:
    return DataModule(seed=config.values.seed_everything, **config.data.model_dump())


def changed_settings(config: RunConfig) -> dict[str, Any]:
    """Those that differ from the trained model's own."""
    saved = config.model_class.arguments_type().checked(read_manifest(locate(config.init_from or "")).settings)
    return {key: value for key, value in config.model if value != getattr(saved, key)}


def evaluate(config: RunConfig, verb: str, others: Sequence[str] = ()) -> DataModule:
    """Returns the data with its `results`. The model is averaged with any `others`."""
    seed_everything(config.values.seed_everything, verbose=False)
    changes = changed_settings(config)
    trainer, data = build_trainer(config.trainer_arguments()), data_module(config)
    model = load_module(config.init_from or "", changes, device=trainer.strategy.root_device)
    if others:
        model.pipeline.join([load_pipeline(other, changes) for other in others])
    data.predict_in_order = False
    # Before any other process is started, so that bad input is reported once.
    model.prepare_for(trainer)
    data.open(model, verb)
    options = {"return_predictions": False} if verb == "predict" else {"verbose": False}
    getattr(trainer, verb)(model, datamodule=data, **options)

    run = Path(config.init_from or "").expanduser()
    if verb == "test" and is_main_process() and (run / "metrics.json").is_file():
        is_limited = config.values.trainer.limit_test_batches is not None or config.values.trainer.fast_dev_run
        if changes or others or is_limited:
            log.info(f"These scores are not stored in {run}, since they are not of its own model on the whole split")
        else:
            _store(run, model.pipeline.task, data)
    return data


def _store(run: Path, task: Any, data: DataModule) -> None:
    for item in stored_results(data, "test"):
        path = run / TEST_FOLDER / f"{item.result.name}.json.gz"
        try:
            write_results(path, task, [item])
        except OSError as error:
            log.warning(f"The results could not be stored for `zoo report`: {error}")
        else:
            log.info(f"Stored the results in {path}, for `zoo report`")
