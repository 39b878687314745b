"""What the tests share: tiny backbones, the demo data, and ways to run the command."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import zoo
from zoo import registry
from zoo.data.conversion import Converter
from zoo.data.mixture import Mixture
from zoo.data.settings import DataSettings
from zoo.datasets.reading import read_records

DEMO = Path(zoo.__file__).parent / "demo"
ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = [str(Path(sys.executable).with_name("zoo"))]
READERS = ["sae", "eft", "sdnet"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the benchmark files in ../shared")


def slow(*values):
    """One case of a parametrised test, left to `pytest -m slow`."""
    return pytest.param(*values, marks=pytest.mark.slow)


def tiny_settings(name, folder, **changes):
    bert, t5 = str(folder / "bert"), str(folder / "t5")
    return {
        "sae": {"ranker": bert, "reader": t5, "head_width": 16},
        "eft": {"backbone": t5, "entailment_width": 16, "max_answer_tokens": 12, "follow_logic": False},
        "sdnet": {"encoder": t5, "hidden": 8, "word_width": 8},
        "dpr": {"query_encoder": bert},
    }[name] | changes


def frozen_bert(folder):
    """SDNet as it corrects a frozen reader's span head."""
    return {
        "encoder": str(folder / "bert"),
        "lora_rank": 0,
        "max_answer_words": 15,
        "question_first": True,
        "excerpt_characters": None,
        "retype_questions": False,
        "rationale_weight": 0,
        "consensus": False,
    }


def learns_by_heart(folder):
    """SAE trains on just what it is asked, and with no random T5 decoder, whose opinions take long to unlearn."""
    return {"reader": str(folder / "bert"), "ranker_pool": None, "distractor_characters": 0, "retype_questions": False}


def tiny_flags(name, folder, **changes):
    """The small preset on tiny random backbones, in full precision."""
    bert, settings = folder / "bert", tiny_settings(name, folder, **changes)
    flags = [
        f"--model.{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    ]
    if name == "eft" and "dense" not in changes:
        flags += [f"--stages.dense.model.query_encoder={bert}", "--stages.dense.data.batch_size=12"]
    return [*flags, "--trainer.precision=32-true", "--trainer.accelerator=cpu"]


def build(name, folder, preset="small", **changes):
    changes = {"dense": None} | changes if name == "eft" else changes
    changes = {"encoder": str(folder / "bert")} | changes if (name, preset) == ("sdnet", "paper") else changes
    torch.manual_seed(0)
    return registry.model_class(name)(preset, **tiny_settings(name, folder, **changes)).eval()


def demo_file(name, split="dev"):
    return next((DEMO / registry.MODELS[name].benchmark).glob(f"{split}.*"))


def demo(model, split="train"):
    """The demo records, and what turns them into batches."""
    task = model.pipeline.task
    mixture = Mixture(DataSettings(source="demo"), task)
    collection, found = mixture.collection({}), mixture.sources["demo"].split(split)
    items = read_records(found.dataset, found.files, True, Converter(found.dataset, task, collection))
    records = [record for item in items for record in item.records]
    preparation = model.pipeline.preparation(collection)
    preparation.retrieval.scan_training_set(records)
    return records, preparation


def rng(seed=0):
    return np.random.default_rng(seed)


def trained_weights(model):
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def shaken(model):
    """Adapters start at zero, which would hide a mistake in them."""
    with torch.no_grad():
        for weight in trained_weights(model).values():
            weight.add_(0.05 * torch.randn_like(weight))
    return model


def read_json(path):
    return json.loads(Path(path).read_bytes())


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def assert_same_answers(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        assert one.score == pytest.approx(other.score, abs=1e-4)
        scores = {"score": True, "probability": True, "alternatives": {"__all__": {"score"}}}
        assert one.model_dump(exclude=scores) == other.model_dump(exclude=scores)
