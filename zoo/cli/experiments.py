"""`report` and `dashboards`."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from zoo import registry
from zoo.files import write_text

log = logging.getLogger("zoo")


def write_report(runs: Sequence[Path], output: Path) -> None:
    from zoo.reporting.experiments import comparisons_in
    from zoo.reporting.latex import as_latex
    from zoo.reporting.page import as_html
    from zoo.reporting.tables import as_csv, as_markdown

    comparisons = comparisons_in(runs)
    writers = {"md": as_markdown, "csv": as_csv, "tex": as_latex, "html": as_html}
    texts = {ending: write(comparisons) for ending, write in writers.items()}
    for ending, text in texts.items():
        write_text(output / f"report.{ending}", text)
    print(texts["md"], end="")
    log.info(f"Wrote report.md, report.csv, report.tex and report.html to {output}")


def report(args: Namespace) -> None:
    write_report(args.runs, args.output)


def dashboards(args: Namespace) -> None:
    from zoo.reporting.dashboards import create_workspace
    from zoo.training.wandb_log import project_name

    for architecture in args.model or registry.MODELS:
        print(f"{architecture}: {create_workspace(architecture, args.entity, args.project or project_name())}")
