"""The one DataModule."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from zoo import registry
from zoo.data.loading import batch_loader
from zoo.data.mixture import Mixture
from zoo.data.prepared import PreparedSplit
from zoo.data.results import Results
from zoo.data.sampling import Batches, EpochSampler, Position, global_seed
from zoo.data.settings import DataSettings
from zoo.errors import UserError
from zoo.layers.devices import to_device
from zoo.recipes.scaling import split_batch
from zoo.retrieval.encoders import SearchModels
from zoo.tasks.types import Answer

_EVALUATION_SORT_WINDOW = 16
_GPU_WORKERS = 4

Name = str | os.PathLike[str] | type


class DataModule(LightningDataModule):
    """Reads, checks and featurises records for whichever model the Trainer runs.

    `source` is a data set's name or class, `demo`, a file or a folder, or a list of them to mix; by default the model's
    benchmark. `settings` are the `--data.*` flags. Batch sizes that are not given come from the model's preset.
    """

    def __init__(self, source: Name | Sequence[Name] | None = None, seed: int | None = None, **settings: Any) -> None:
        super().__init__()
        given = {key: _as_plain(value) for key, value in ({"source": source} | settings).items() if value is not None}
        given |= {"docs": [given["docs"]]} if isinstance(given.get("docs"), str) else {}
        DataSettings.checked(given)
        self.save_hyperparameters(given | {"seed": seed})
        self.predict_in_order = True
        """False sorts by size, as in validation, which is faster."""
        self.training: list[PreparedSplit] = []
        self.evaluation: list[PreparedSplit] = []
        self.results = Results()
        """The answers of the last evaluation, beside their records."""
        self._model: Any = None
        self._stage, self._is_open, self._start = "", False, Position()
        self._expected_records: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned process opens the files for itself.
        return vars(self) | {"training": [], "evaluation": [], "_model": None, "_stage": "", "_is_open": False}

    @property
    def seed(self) -> int:
        """Of the order of batches. By default what `seed_everything` was given."""
        return global_seed() if self.hparams["seed"] is None else self.hparams["seed"]

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were given, and not left to the preset."""
        return {key: value for key, value in self.hparams.items() if key != "seed"}

    @property
    def settings(self) -> DataSettings:
        """What was given, on top of the model's preset."""
        preset = DataSettings.checked(self._model.recipe.get("data", {}) if self._model else {})
        batch_size = split_batch(preset.batch_size, 1, self._world_size).per_device
        return DataSettings.checked(preset.model_dump() | {"batch_size": batch_size} | self.given)

    def prepare_data(self) -> None:
        """Downloads, in one process of each node."""
        if self.trainer:
            mixture = self._mixture(self.trainer.lightning_module)
            mixture.splits(self.trainer.state.fn or "fit")
            mixture.collection_files()

    def setup(self, stage: str) -> None:
        if self.trainer is None:
            raise UserError("outside a Trainer the data must be told its model: call data.open(model, stage)")
        model: Any = self.trainer.lightning_module
        model.prepare_for(self.trainer)
        self._bind(model, stage)
        self._start, self._expected_records = Position(), None
        # A missing part may yet come from a checkpoint, which Lightning loads after this.
        if not model.pipeline.missing_parts():
            self._open()

    def open(self, model: Any, stage: str = "fit") -> None:
        """What `setup` does, without a Trainer. Processes that share a cache prepare each file once."""
        self._bind(model, stage)
        self._open()

    def _bind(self, model: Any, stage: str) -> None:
        # Validating after training uses the same records, so that the scores are those that were logged.
        if model is not self._model or (self._stage, stage) not in ((stage, stage), ("fit", "validate")):
            self._model, self._stage, self._is_open = model, stage, False

    def _mixture(self, model: Any) -> Mixture:
        settings = DataSettings.checked(model.recipe.get("data", {}) | self.given)
        # To pass a class here is consent to import it. The command checks those of a config file beforehand.
        with registry.allowing([name for name in (*settings.sources, settings.format) if name]):
            return Mixture(settings, model.pipeline.task, SearchModels(in_onnx=model.pipeline.runs_on_onnx))

    def _open(self) -> None:
        if self._is_open:
            return
        if self._model is None:
            raise UserError("the data has no model yet: pass it to a Trainer as datamodule=, or call data.open(model)")
        self.mixture, pipeline = self._mixture(self._model), self._model.pipeline
        if self._stage == "fit":
            self._model.train_missing_parts(self)
        training, evaluation = self.mixture.splits(self._stage)
        collection = self.mixture.collection(pipeline.provenance.collection)
        purpose: Any = "predicting" if self._stage == "predict" else "scoring"
        self.evaluation = self.mixture.prepare(evaluation, purpose, pipeline, collection)
        self.training = self.mixture.prepare(training, "training", pipeline, collection)
        if self._stage == "fit" and (most := self.settings.dev_cap):
            for split in self.evaluation:
                split.keep_evenly(most)
        if self._stage == "fit":
            self.mixture.report(self.training, self.evaluation)
        elif purpose == "scoring" and not self.settings.keep_trained:
            for split in self.evaluation:
                split.leave_out(pipeline.provenance.trained_on)
        self._is_open = True
        self._check_records()

    def train_dataloader(self) -> DataLoader:
        self._open()
        settings, shares = self.settings, [self.mixture.share(split) for split in self.training]
        batches = Batches(shares, settings.batch_size, settings.sort_window, self.seed, self._world_size)
        return self._loader(batches, self._start)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """A loader for each source of a mixture."""
        return self._evaluation_loaders(_EVALUATION_SORT_WINDOW)

    def test_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._evaluation_loaders(_EVALUATION_SORT_WINDOW)

    def predict_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._evaluation_loaders(0 if self.predict_in_order else _EVALUATION_SORT_WINDOW)

    def _evaluation_loaders(self, sort_window: int) -> DataLoader | list[DataLoader]:
        self._open()
        size, shares = self.settings.eval_batch_size, map(self.mixture.share, self.evaluation)
        loaders = [self._loader(Batches([share], size, sort_window, None, self._world_size)) for share in shares]
        return loaders[0] if len(loaders) == 1 else loaders

    def _loader(self, batches: Batches, start: Position | None = None) -> DataLoader:
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        on_gpu, workers = device.type == "cuda", self.settings.workers
        sampler = EpochSampler(batches, self.trainer.global_rank if self.trainer else 0, start or Position())
        return batch_loader(batches, sampler, _GPU_WORKERS * on_gpu if workers is None else workers, pin_memory=on_gpu)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return to_device(batch, device)

    @property
    def _world_size(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    def collect(self, answers: Sequence[tuple[int, Answer]]) -> Results:
        """Takes the answers of all processes, each with the number of its loader."""
        self.results = Results(
            split.result([answer for loader, answer in answers if loader == number])
            for number, split in enumerate(self.evaluation)
        )
        return self.results

    def state_dict(self) -> dict[str, Any]:
        """Where training stands, so that a resumed run neither repeats nor skips a batch."""
        if not (self.trainer and self.training):
            return {}
        loop: Any = self.trainer.fit_loop
        epochs, batches = loop.epoch_progress, loop.epoch_loop.batch_progress
        epoch = epochs.current.processed
        done = batches.current.processed if epochs.current.started > epoch else 0
        position = Position(epoch + 1, 0) if done >= self.trainer.num_training_batches else Position(epoch, done)
        return {"epoch": position.epoch, "position": position.batch, "records": self._record_digests()[0]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict and self._stage == "fit":
            self._start, self._expected_records = (
                Position(state_dict["epoch"], state_dict["position"]),
                state_dict["records"],
            )
            self._check_records()

    def _record_digests(self) -> list[int]:
        """Of the training records in order: by today's hashes, and by those of format 1."""
        columns = (np.concatenate(column) for column in zip(*(split.hashes() for split in self.training), strict=True))
        return [int((hashes * np.arange(1, len(hashes) + 1)).sum()) for hashes in columns]

    def _check_records(self) -> None:
        if self._is_open and self._expected_records not in (None, *self._record_digests()):
            raise UserError("the training records have changed since this run's checkpoint was written")


def _as_plain(value: Any) -> Any:
    """Hyper-parameters go into checkpoints, which load only plain values."""
    if isinstance(value, list | tuple):
        return [_as_plain(item) for item in value]
    if isinstance(value, type):
        return registry.name_of(value, registry.dataset_names())
    return os.fspath(value) if isinstance(value, os.PathLike) else value
