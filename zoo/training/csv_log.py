"""`metrics.csv`. Lightning's own CSV logger deletes the file when a run resumes."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from zoo.files import write_text

_ROWS_BETWEEN_WRITES = 20
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)


def read_log(path: Path) -> list[dict[str, float]]:
    """It may have been saved again by a spreadsheet, in any locale. Rows that are not a step's figures are skipped."""
    if not path.exists():
        return []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    start = next((place for place, line in enumerate(lines) if re.match(r'"?step"?[,;\t]', line, re.I)), len(lines))
    separator = next((mark for line in lines[start : start + 1] for mark in line if mark in ",;\t"), ",")
    rows = []
    for row in csv.DictReader(lines[start:], delimiter=separator):
        cells = {key.strip(): value.replace(",", ".") for key, value in row.items() if key and isinstance(value, str)}
        figures = {
            "step" if key.lower() == "step" else key: float(text)
            for key, text in cells.items()
            if _NUMBER.fullmatch(text)
        }
        if "step" in figures:
            rows.append(figures)
    return rows


class CSVLog(Logger):
    def __init__(self, path: Path, resumed_at: int) -> None:
        super().__init__()
        self.path = path
        # Steps after the checkpoint will be taken, and logged, again.
        self.rows = [row for row in read_log(path) if row["step"] < resumed_at]

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.rows.append({"step": step or 0, **metrics})
        # The interval grows with the file, so that rewriting it stays a small cost.
        if len(self.rows) % (1 + len(self.rows) // 1000 * _ROWS_BETWEEN_WRITES) == 0:
            self.flush()

    def finalize(self, status: str) -> None:
        self.flush()

    @rank_zero_only
    def flush(self) -> None:
        columns = list(dict.fromkeys(["step", "epoch", *(key for row in self.rows for key in row)]))
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: f"{value:.9g}" for key, value in row.items()} for row in self.rows)
        write_text(self.path, text.getvalue())
