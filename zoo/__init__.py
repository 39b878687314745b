"""Reading comprehension that shows its evidence.

Everything heavy is imported on first use, so that `import zoo` is instant.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo import registry
from zoo.errors import UserError

if TYPE_CHECKING:
    from zoo.data.module import DataModule
    from zoo.models.dpr.module import DPR
    from zoo.models.eft.module import EFT
    from zoo.models.sae.module import SAE
    from zoo.models.sdnet.module import SDNet
    from zoo.serving.reader import Reader

__all__ = ["DPR", "EFT", "SAE", "DataModule", "SDNet", "UserError", "load", "score"]

_CLASSES = {
    "DataModule": "zoo.data.module.DataModule",
    **{model.module.rpartition(".")[2]: model.module for model in registry.MODELS.values()},
}


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(f"module 'zoo' has no attribute '{name}'")
    return registry.resolve(_CLASSES[name])


def load(
    model: str | Path = registry.DEFAULT_MODEL,
    device: str | None = None,
    *,
    allow: str | Sequence[str] = (),
    **settings: Any,
) -> "Reader":
    """Loads a shipped model, a run folder, an exported folder, a checkpoint or a hub id.

    `settings` are `--model.*` flags. `allow` names packages whose classes the saved model may import.
    """
    from zoo.serving.reader import Reader

    with registry.allowing(allow):
        return Reader(model, device, **settings)


def score(data: str, predictions: Sequence[str], references: Sequence[str | Sequence[str]]) -> dict[str, float]:
    """A data set's official answer scores, from 0 to 100, on plain strings.

    Each prediction has one reference or a list of them. An empty list marks a question with no answer, and an empty
    prediction declines to give one.
    """
    return registry.dataset(data).score_texts(predictions, references)
