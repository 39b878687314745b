"""The one DataModule."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from zoo.data.batching import Batches, BatchPlan
from zoo.data.cache import FeatureFile
from zoo.data.features import Batch, Featuriser
from zoo.data.sources import Source, Split
from zoo.errors import UserError
from zoo.files import cache_folder, digest, index_folder
from zoo.tasks.base import Task
from zoo.tasks.types import Collection

log = logging.getLogger("zoo")

_EVALUATION_SORT_WINDOW = 16


class DataSettings(BaseModel):
    """Where the records come from and how they are batched."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    source: str = "demo"
    """A benchmark, demo, a file or a folder. The same as --data."""
    dev: str | None = None
    """A validation file. Without one here or in the source, a tenth of the training records is held out."""
    rules: str | None = None
    """The texts to answer from, for tasks that look them up: a JSON object of id to text, or a folder of text files."""
    batch_size: PositiveInt = 8
    """Records per step on each device."""
    eval_batch_size: PositiveInt = 16
    """Records per evaluation step."""
    sort_window: PositiveInt = 4
    """Training records are sorted by size within this many batches. 1 gives plain shuffling."""
    workers: NonNegativeInt | None = None
    """Loader processes. By default 4 on a GPU and none on a CPU."""
    keep_trained: bool = False
    """Let validate and test score records that the model was trained on."""


class DataOwner(Protocol):
    """What the DataModule needs of a model."""

    task: Task
    collection: Collection
    trained_on: np.ndarray

    def featuriser(self, collection: Collection, cache: Path | None = None) -> Featuriser: ...


class DataModule(LightningDataModule):
    """Reads, checks and featurises its files when built, so that bad input stops a run before it starts.

    `verb` is `fit`, `validate`, `test` or `predict`. Processes that share a cache prepare each file once.
    """

    def __init__(self, model: DataOwner, settings: DataSettings, verb: str, seed: int = 0) -> None:
        super().__init__()
        self.settings, self.seed, self.task = settings, seed, model.task
        source = Source(self.task, settings.source)
        path = Path(settings.rules).expanduser() if settings.rules else source.collection_file()
        self.collection = self.task.read_collection(path) if path else model.collection
        indexes = index_folder(digest([text.text for text in self.collection.values()])) if self.collection else None
        self.featuriser = model.featuriser(self.collection, indexes)
        # Questions to predict are seldom seen twice, and would fill the cache with users' text.
        self._scratch = TemporaryDirectory(dir=cache_folder()) if verb == "predict" else None
        self.plan: BatchPlan | None = None
        self._progress = {"epoch": 0, "position": 0}

        if verb == "fit":
            train, dev = source.training_splits(settings.dev)
            self.evaluation = self._open(dev)
            self.training = self._open(train, training=True)
            self._report_training(held_out=dev.part == "held")
        else:
            split = source.split("test" if verb == "test" else "dev")
            self.evaluation = self._open(split, labelled=verb != "predict")
        self.scored = np.arange(len(self.evaluation))
        if verb in ("validate", "test") and not settings.keep_trained:
            self._leave_out(model.trained_on)

    def train_dataloader(self) -> DataLoader:
        indices = np.arange(len(self.training))
        self.plan = self._plan(self.training, indices, self.settings.batch_size, self.settings.sort_window, self.seed)
        self.plan.epoch, self.plan.position = self._progress["epoch"], self._progress["position"]
        return self._loader(self.training, self.plan)

    def val_dataloader(self) -> DataLoader:
        plan = self._plan(self.evaluation, self.scored, self.settings.eval_batch_size, _EVALUATION_SORT_WINDOW, None)
        return self._loader(self.evaluation, plan)

    test_dataloader = predict_dataloader = val_dataloader

    def teardown(self, stage: str) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def evaluation_records(self) -> list[Any]:
        return [self.evaluation.record(int(i)) for i in self.scored]

    def move_to(self, epoch: int, position: int) -> None:
        """Notes that `position` batches of `epoch` are done. A new iterator starts there."""
        self._progress = {"epoch": epoch, "position": position}
        if self.plan:
            self.plan.epoch, self.plan.position = epoch, position

    def state_dict(self) -> dict[str, Any]:
        return self._progress | {"records": self._training_digest()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["records"] != self._training_digest():
            raise UserError("the training records have changed since this run's checkpoint was written")
        self.move_to(state_dict["epoch"], state_dict["position"])

    def _training_digest(self) -> int:
        hashes = self.training.numbers("hash")
        return int((hashes * np.arange(1, len(hashes) + 1)).sum())

    def _open(self, split: Split, training: bool = False, labelled: bool = True) -> FeatureFile:
        folder = Path(self._scratch.name) if self._scratch else cache_folder("features")
        return FeatureFile.of(folder, self.task, split, self.collection, self.featuriser, training, labelled)

    def _report_training(self, held_out: bool) -> None:
        origin = " held out from them" if held_out else ""
        log.info(f"{len(self.training):,} training records, {len(self.evaluation):,} validation records{origin}")
        if unusable := int(self.training.numbers("unusable").sum()):
            log.info(f"{unusable:,} training answers {self.featuriser.unusable_reason}")
        if repeated := int(np.isin(self.evaluation.numbers("hash"), self.training.numbers("hash")).sum()):
            log.warning(f"{repeated:,} validation records are also in training; `zoo validate` will leave them out")

    def _leave_out(self, trained_on: np.ndarray) -> None:
        self.scored = np.flatnonzero(~np.isin(self.evaluation.numbers("hash"), trained_on))
        if not len(self.scored):
            raise UserError("the model was trained on all of these records; --data.keep_trained true scores them")
        if left_out := len(self.evaluation) - len(self.scored):
            log.warning(
                f"Left out {left_out:,} of {len(self.evaluation):,} records that the model was trained on "
                "(--data.keep_trained true scores them)"
            )

    def _plan(self, file: FeatureFile, indices: np.ndarray, size: int, window: int, seed: int | None) -> BatchPlan:
        rank, world_size = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return BatchPlan(indices, file.numbers("size"), size, window, seed, rank, world_size)

    def _loader(self, file: FeatureFile, plan: BatchPlan) -> DataLoader:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = 4 * on_gpu if self.settings.workers is None else self.settings.workers
        dataset = Batches(file, self.featuriser)
        return DataLoader(dataset, None, sampler=plan, num_workers=workers, pin_memory=on_gpu, collate_fn=_unchanged)


def _unchanged(batch: Any) -> Batch:
    return batch
