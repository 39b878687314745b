"""Reading comprehension that shows its evidence."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.errors import UserError

if TYPE_CHECKING:
    from zoo.inference.reader import Reader

__all__ = ["UserError", "load"]


def load(model: str | Path, device: str | None = None, **settings: Any) -> "Reader":
    """Loads a shipped model, a run folder, an exported folder or a hub id. `settings` are `--model.*` flags."""
    # Imported here so that `import zoo` stays instant.
    from zoo.inference.reader import Reader

    return Reader(model, device, **settings)
