"""`validate`, `test` and `predict` for a trained model."""

from collections.abc import Sequence

from zoo.models.base import ZooModule
from zoo.models.saved import load_model, locate, read_manifest
from zoo.training.config import RunConfig
from zoo.training.fit import prepared_data
from zoo.training.trainer import build_trainer


def evaluate(config: RunConfig, verb: str, others: Sequence[str] = ()) -> ZooModule:
    """Returns the model with its `answers` and `scores`. It is averaged with any `others`."""
    name = config.init_from or ""
    saved = read_manifest(locate(name)).settings
    changes = {key: value for key, value in config.values["model"].items() if value != saved.get(key)}
    model = load_model(name, changes)
    if others:
        model.join([load_model(other, changes) for other in others])
    trainer = build_trainer(config.trainer_arguments())
    data = prepared_data(model, trainer, config, verb)
    options = {"return_predictions": False} if verb == "predict" else {"verbose": False}
    getattr(trainer, verb)(model, datamodule=data, **options)
    return model
