"""The tables of results, as cells, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Sequence

from zoo.reporting.experiments import Comparison, Estimate, Experiment
from zoo.tasks.base import Table

LEGEND = (
    "Each score is the mean ± the deviation over runs, then a 95% bootstrap interval over records. "
    "p is from a two-sided paired bootstrap test against the first row."
)
CAUTION = (
    "Rows that are not on the full benchmark do not compare with published figures. Records are training / scored."
)


def footnotes(comparisons: Sequence[Comparison]) -> list[str]:
    return [LEGEND] if all(row.is_full_benchmark for item in comparisons for row in item.rows) else [LEGEND, CAUTION]


def cell_parts(estimate: Estimate | None) -> list[str]:
    """The mean with its deviation, the interval, and the p-value."""
    if estimate is None:
        return []
    deviation = "" if estimate.deviation is None else f" ± {estimate.deviation:.1f}"
    test = [] if estimate.p_value is None else [f"p = {estimate.p_value:.3f}"]
    return [f"{estimate.mean:.1f}{deviation}", f"({estimate.low:.1f} to {estimate.high:.1f})", *test]


def published_cell(comparison: Comparison, row: Experiment) -> str:
    figures = comparison.published(row)
    scores = ", ".join(f"{name} {value:g}" for name, value in figures.get("scores", {}).items())
    return scores and f"{scores} ({figures['split']})"


def as_table(comparison: Comparison) -> Table:
    shown, rows = comparison.dataset.shown, []
    for row in comparison.rows:
        scores = (" ".join(cell_parts(comparison.estimate(row, name))) for name in shown)
        rows.append([row.label, len(row.runs), *scores, published_cell(comparison, row), row.data])
    return Table(["variant", "runs", *shown, "published", "data"], rows)


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    def escaped(cell: object) -> str:
        return re.sub(r"([\\|<>\[\]`*&~$]|\b_|_\b)", r"\\\1", re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", str(cell)))

    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |"

    parts = []
    for comparison in comparisons:
        table = as_table(comparison)
        rule = "|---" * len(table.columns) + "|"
        parts.append(
            "\n".join([f"## {escaped(comparison.title)}\n", line(table.columns), rule, *map(line, table.rows)])
        )
    return "\n\n".join([*parts, *footnotes(comparisons)]) + "\n"


def as_csv(comparisons: Sequence[Comparison]) -> str:
    """A row for every score, and not only those that the table shows."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    first_columns = ["model", "variant", "runs", "score", "mean", "deviation", "low", "high"]
    writer.writerow([*first_columns, "published", "published_split", "data", "split", "source", "p_value"])
    for table in comparisons:
        for row in table.rows:
            figures = table.published(row)
            for name in row.runs[0].scores:
                if estimate := table.estimate(row, name):
                    figure = figures.get("scores", {}).get(name)
                    *numbers, p_value = [value and round(value, 3) for value in estimate]
                    names = [_as_text(table.architecture), _as_text(row.label), len(row.runs), _as_text(name)]
                    origin = [row.data, table.split, _as_text(table.source)]
                    writer.writerow([*names, *numbers, figure, figure and figures["split"], *origin, p_value])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return re.sub(r"^(?=[=+\-@\s])", "'", cell)
