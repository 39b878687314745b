"""Notes on a model's card what it was trained on and how it scored."""

import numpy as np

from zoo.data.module import DataModule
from zoo.data.results import Results
from zoo.data.trained_on import TrainedOn
from zoo.models.pipeline import Pipeline


def note_training(pipeline: Pipeline, data: DataModule, preset: str | None) -> None:
    """Doing so again, as when a run resumes, changes nothing."""
    provenance, card = pipeline.provenance, pipeline.provenance.card
    provenance.trained_on |= TrainedOn(np.concatenate([split.hashes()[0] for split in data.training]))
    for part in pipeline.parts.values():
        provenance.trained_on |= part.provenance.trained_on
    # Texts that this training did not look up, such as a parent model's, must not be shared along with it.
    provenance.collection = next((split.collection for split in data.training if split.looks_up_text()), {})

    sources = [split.split.source for split in data.training]
    for outdated in ("starter", "scores", "validation_answers"):
        card.pop(outdated, None)
    card |= {
        "preset": card.get("preset") or preset,
        "seed": data.seed,
        "data": list(dict.fromkeys([*card.get("data", []), *(source.label for source in sources)])),
        "credits": card.get("credits", {}) | {source.label: source.credit for source in sources if source.credit},
        "training_records": sum(min(len(split.indices), data.mixture.share(split).drawn) for split in data.training),
    }


def note_scores(pipeline: Pipeline, results: Results) -> dict[str, float]:
    """Returns the scores. A shipped model's card stays as it was published."""
    card, scores = pipeline.provenance.card, results.scores()
    if "starter" not in card:
        card |= {"validation_answers": len(results.answers), "scores": scores, "shown": results.shown}
    return scores
