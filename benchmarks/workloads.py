"""What the benchmarks run: a preset, a few changes to it, and records."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.random_backbones import write_encoder, write_t5
from benchmarks.synthetic import Writer, write_benchmarks, write_word_vectors
from zoo import registry
from zoo.data.module import DataModule
from zoo.models.loading import load_module
from zoo.models.module import ZooModule

_BERT = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Workload:
    model: str
    size: str
    preset: str
    settings: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    """Changes to the preset's data, such as batch sizes that fit the machine."""
    batches: int = 1
    """Per timed round."""
    warm_steps: int = 0
    """Training steps before timing, where the time depends on what the model says."""

    def build(self) -> ZooModule:
        """A shipped model where there is one, so that answers have their real lengths."""
        if self.preset == "small":
            return load_module(f"{self.model}-small", self.settings, training=True)
        return registry.model_class(self.model)(self.preset, **self.settings)

    def open_data(self, model: ZooModule) -> DataModule:
        data = DataModule(**self.data)
        data.open(model)
        return data


_EFT = {"dense": None}
_SDNET = {"annotator": "rules", "word_vectors": "encoder"}

SMALL = [
    Workload("sae", "small", "small"),
    # The check on repeats, the logic and its judge have no stock counterpart. Both sides share one retriever.
    Workload(
        "eft",
        "small",
        "small",
        {"never_repeat": False, "follow_logic": False, "judge_weight": 0.0},
        {"eval_batch_size": 32},
    ),
    Workload("sdnet", "small", "small", batches=2),
]
BASE = [
    Workload("sae", "base", "paper", {"annotator": "rules"}, {"batch_size": 2, "eval_batch_size": 4}),
    Workload("eft", "base", "paper", _EFT, {"batch_size": 2, "eval_batch_size": 8}, warm_steps=8),
    Workload("sdnet", "base, apart", "paper", _SDNET | {"encoder": _BERT}),
    Workload("sdnet", "base, joint", "paper", _SDNET | {"encoder": _BERT, "joint": True}),
]


def paper_size(folder: Path, tiny: bool = False) -> list[Workload]:
    """The `paper` presets on random weights and random records. `tiny` shrinks both, to try the steps quickly."""
    writer = Writer(200, scale=0.15) if tiny else Writer(30_000)
    write_benchmarks(folder, writer, 8 if tiny else 512)
    base_size, large_size = [(16, 1, 2)] * 2 if tiny else [(768, 12, 12), (1024, 24, 16)]
    base = write_encoder(folder / "base", writer.words, *base_size)
    large = write_encoder(folder / "large", writer.words, *large_size)
    t5 = write_t5(folder / "t5", writer.words, *base_size)
    vectors = write_word_vectors(folder / "vectors.txt", writer, 8 if tiny else 300)
    settings = {
        "sae": {"annotator": "rules", "ranker": base, "reader": base},
        "dpr": {"query_encoder": base, "rule_encoder": base},
        # A random decoder never stops, so its answers are kept short.
        "eft": _EFT | {"backbone": t5, "max_answer_tokens": 2 if tiny else 16},
        "sdnet": {"annotator": "rules", "encoder": large, "word_vectors": vectors} | ({"hidden": 4} if tiny else {}),
    }
    workloads = []
    for name, own in settings.items():
        data = {"source": str(folder / registry.MODELS[name].benchmark)}
        data |= {"batch_size": 2, "eval_batch_size": 2, "workers": 0} if tiny else {}
        workloads.append(Workload(name, "paper", "paper", own, data, 1 if tiny else 8 if name == "sdnet" else 4))
    return workloads
