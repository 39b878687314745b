"""The settings of the DataModule. Each is a `--data.*` flag."""

from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from zoo.errors import UserError, first_problem


class DataSettings(BaseModel):
    """Where the records come from and how they are batched."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    source: str | list[str] | None = None
    """A data set's name or class, demo, a file or a folder; or a list of them to mix. The same as --data."""
    format: str | None = None
    """The data set whose layout and metric files have. By default each file's first row tells."""
    docs: list[str] = []
    """Files and folders to answer from, for questions that bring no text. The same as --docs."""
    dev: str | None = None
    """A validation file. Without one here or in a source, a tenth of that source's records is held out."""
    rules: str | None = None
    """The texts to answer from, for tasks that look them up: a JSON object of id to text, or a folder of text files."""
    weights: dict[str, PositiveFloat] = {}
    """By source: how many times an epoch holds each of its records. 0.5 draws a new half for every epoch."""
    caps: dict[str, PositiveInt] = {}
    """By source: the most records that an epoch draws from it."""
    dev_cap: PositiveInt | None = None
    """The most validation records of each source that `fit` scores. They are spread evenly over its file."""
    batch_size: PositiveInt = 8
    """Records per step on each device. By default the preset's batch, divided among the devices."""
    eval_batch_size: PositiveInt = 16
    """Records per evaluation step."""
    sort_window: PositiveInt = 4
    """Training records are sorted by size within this many batches. 1 gives plain shuffling."""
    workers: NonNegativeInt | None = None
    """Loader processes. By default 4 on a GPU and none on a CPU."""
    keep_trained: bool = False
    """Let validate and test score records that the model was trained on."""

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "DataSettings":
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(f"data settings, {first_problem(error)}") from error

    @property
    def sources(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else self.source or []
