"""A matrix from inside a model."""

import textwrap
from typing import Any, NamedTuple

import numpy as np

_MOST_NUMBERS = 120


class LabelledMatrix(NamedTuple):
    values: np.ndarray
    rows: list[str]
    columns: list[str]

    def plot(self, title: str = "", axes: Any = None) -> Any:
        """Draws a heat map on matplotlib `axes`, or in a new figure, and returns the axes."""
        if axes is None:
            from matplotlib import pyplot

            size = 4.5 + 0.42 * len(self.columns), 1.6 + 0.28 * len(self.rows)
            axes = pyplot.subplots(figsize=size, layout="constrained")[1]
        image = axes.imshow(self.values, cmap="Blues", aspect="auto", vmin=min(0, self.values.min()))
        rows, columns = ([textwrap.shorten(text, 56, placeholder="…") for text in side] for side in self[1:])
        axes.set_yticks(range(len(rows)), rows, parse_math=False)
        axes.set_xticks(range(len(columns)), columns, parse_math=False, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_title(title)
        if self.values.size <= _MOST_NUMBERS:
            for (row, column), value in np.ndenumerate(self.values):
                colour = "white" if image.norm(value) > 0.6 else "black"
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
        return axes
