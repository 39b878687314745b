"""The report as one HTML page that loads nothing else."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zoo.reporting.experiments import Comparison
from zoo.reporting.tables import as_table, footnotes

_POINTS = 60
_DASHES = ("-", "--", ":")


def _curves(comparison: Comparison) -> str:
    """A PNG data address. Each run is a line in its variant's colour."""
    experiments, prefix = comparison.rows, f"{comparison.source}/" if comparison.source else ""
    figure = Figure(figsize=(10, 3.2 + 0.12 * len(experiments)), layout="constrained")
    keys = ("train/loss", f"val/{prefix}{comparison.dataset.headline}")
    styles: list[dict] = [{"color": f"C{i % 10}", "linestyle": _DASHES[i // 10 % 3]} for i in range(len(experiments))]
    for axes, key in zip(figure.subplots(1, 2), keys, strict=True):
        axes.set(title=key.replace("$", r"\$"), xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        for experiment, style in zip(experiments, styles, strict=True):
            for run in experiment.runs:
                if points := [(row["step"] + 1, row[key]) for row in run.curves if key in row]:
                    means = [part.mean(0) for part in np.array_split(np.array(points), min(len(points), _POINTS))]
                    axes.plot(*np.transpose(means), marker="o" if len(means) < 20 else "", markersize=4, **style)
    # Between dollar signs, matplotlib would read mathematics.
    labels = [item.label[:70].replace("$", r"\$") for item in experiments]
    figure.legend([Line2D([], [], **style) for style in styles], labels, loc="outside lower center", ncols=2)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def as_html(comparisons: Sequence[Comparison]) -> str:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    sections = [
        (item.title, as_table(item), _curves(item) if item.split == "validation" else None, item.rows)
        for item in comparisons
    ]
    return jinja2.Template(source, autoescape=True).render(sections=sections, footnotes=footnotes(comparisons))
