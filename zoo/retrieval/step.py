"""The step that runs before featurising, for models that look their text up."""

from collections.abc import Iterable, Sequence
from typing import Any


class RetrievalStep:
    """Gives each record its candidates. This one changes nothing, for models whose records bring their text."""

    def key(self) -> Any:
        """Everything that the result depends on, besides the records and the collection, as JSON."""
        return None

    def scan_training_set(self, records: Iterable[Any]) -> None:
        """Sees all the training records before any is given candidates."""

    def __call__(self, records: Sequence[Any], training: bool) -> Sequence[Any]:
        return records
