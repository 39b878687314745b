"""The table of results, as cells, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from zoo.tasks.base import Table
from zoo.training.report.experiments import Estimate, Experiment

LEGEND = "Validation scores: the mean ± the deviation over runs, then a 95% bootstrap interval over records."
CAUTION = (
    "Rows that are not on the full benchmark do not compare with published figures. Records are training / validation."
)


def footnotes(experiments: Sequence[Experiment]) -> list[str]:
    return [LEGEND] if all(item.is_full_benchmark() for item in experiments) else [LEGEND, CAUTION]


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    deviation = "" if estimate.deviation is None else f" ± {estimate.deviation:.1f}"
    return f"{estimate.mean:.1f}{deviation} ({estimate.low:.1f} to {estimate.high:.1f})"


def _published(experiment: Experiment) -> str:
    figures = experiment.published()
    scores = ", ".join(f"{name} {value:g}" for name, value in figures.get("scores", {}).items())
    return scores and f"{scores} ({figures['split']})"


def tables(experiments: Sequence[Experiment]) -> Iterator[tuple[str, Table, list[Experiment]]]:
    """One for each architecture."""
    for architecture, group in groupby(experiments, lambda item: item.architecture):
        items = list(group)
        shown = items[0].task.shown
        rows = [
            [item.label, len(item.runs), *(_cell(item.estimate(name)) for name in shown), _published(item), item.data()]
            for item in items
        ]
        yield architecture, Table(["variant", "runs", *shown, "published", "data"], rows), items


def as_markdown(experiments: Sequence[Experiment]) -> str:
    def line(cells: Sequence[object]) -> str:
        plain = (re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", str(cell)) for cell in cells)
        return "| " + " | ".join(re.sub(r"([\\|<>\[\]`*&~$]|\b_|_\b)", r"\\\1", cell) for cell in plain) + " |"

    parts = [
        "\n".join([f"## {name}\n", line(table.columns), "|---" * len(table.columns) + "|", *map(line, table.rows)])
        for name, table, _ in tables(experiments)
    ]
    return "\n\n".join([*parts, *footnotes(experiments)]) + "\n"


def as_csv(experiments: Sequence[Experiment]) -> str:
    """A row for every score, and not only those that the table shows."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["model", "variant", "runs", "score", *Estimate._fields, "published", "published_split", "data"])
    for item in experiments:
        # A spreadsheet would run a cell that begins like a formula.
        label, figures = re.sub(r"^(?=[=+\-@\s])", "'", item.label), item.published()
        for name in item.runs[0].scores:
            if estimate := item.estimate(name):
                figure = figures.get("scores", {}).get(name)
                numbers = [value and round(value, 3) for value in estimate]
                split = figure and figures["split"]
                writer.writerow([item.architecture, label, len(item.runs), name, *numbers, figure, split, item.data()])
    return text.getvalue()
