"""What the speed benchmark runs: a preset, a few changes to it, and real records."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.tasks.multihop.task import MULTIHOP
from zoo.training.config import RunConfig

from benchmarks.random_backbones import common_words, write_encoder, write_t5
from zoo.data.sources import Source
from zoo.models.module import ZooModule
from zoo.models.saved import load_model, model_type
from zoo.training import assemble

_BERT = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Workload:
    model: str
    size: str
    preset: str
    settings: dict[str, Any] = field(default_factory=dict)
    batch_sizes: tuple[int, int] | None = None
    """For training and for prediction, where the preset's would not fit the machine."""
    batches: int = 1
    """Per timed round."""
    warm_steps: int = 0
    """Training steps before timing, where the time depends on what the model says."""

    def config(self) -> RunConfig:
        flags = [f"--model.{key}={value}" for key, value in self.settings.items()]
        if self.batch_sizes:
            flags += [f"--data.batch_size={self.batch_sizes[0]}", f"--data.eval_batch_size={self.batch_sizes[1]}"]
        return assemble.for_training(assemble.Request(self.model, preset=self.preset, flags=flags))

    def build(self, config: RunConfig) -> ZooModule:
        """A shipped model where there is one, so that answers have their real lengths."""
        if self.preset == "small":
            return load_model(f"{self.model}-small", self.settings, training=True)
        return model_type(self.model)(config.model)


# The checks on repeats and on a yes have no stock counterpart, so they are off. Both sides share one retriever.
_EFT = {"dense": "null"}
_SDNET = {"annotator": "rules", "word_vectors": "encoder"}

SMALL = [
    Workload("sae", "small", "small"),
    Workload("eft", "small", "small", {"never_repeat": False, "check_yes": False}),
    Workload("sdnet", "small", "small", batches=2),
]
BASE = [
    Workload("sae", "base", "paper", {"annotator": "rules"}, (2, 4)),
    Workload("eft", "base", "paper", _EFT, (2, 8), warm_steps=8),
    Workload("sdnet", "base, apart", "paper", _SDNET | {"encoder": _BERT}),
    Workload("sdnet", "base, joint", "paper", _SDNET | {"encoder": _BERT, "joint": "true"}),
]


def paper_size(folder: Path) -> list[Workload]:
    """The `paper` presets on random weights. A random decoder never stops, so its answers are kept short."""
    (path,) = Source(MULTIHOP, "hotpotqa").split("train").files[:1]
    words = common_words(path.read_text(encoding="utf-8", errors="ignore")[:20_000_000], 30_000)
    base, large = (
        write_encoder(folder / "base", words, 768, 12, 12),
        write_encoder(folder / "large", words, 1024, 24, 16),
    )
    t5 = write_t5(folder / "t5", words, 768, 12, 12)
    return [
        Workload("sae", "paper", "paper", {"annotator": "rules", "ranker": base, "reader": base}, batches=4),
        Workload("eft", "paper", "paper", _EFT | {"backbone": t5, "max_answer_tokens": 16}, batches=4),
        Workload("sdnet", "paper", "paper", _SDNET | {"encoder": large}, batches=8),
    ]
