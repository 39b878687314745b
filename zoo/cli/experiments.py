"""`report` and `dashboards`."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from zoo import registry
from zoo.files import write_text

log = logging.getLogger("zoo")


def write_report(runs: Sequence[Path], output: Path) -> None:
    from zoo.training.report.experiments import experiments_in
    from zoo.training.report.page import as_html
    from zoo.training.report.tables import as_csv, as_markdown

    experiments = experiments_in(runs)
    texts = {"md": as_markdown(experiments), "csv": as_csv(experiments), "html": as_html(experiments)}
    for ending, text in texts.items():
        write_text(output / f"report.{ending}", text)
    print(texts["md"], end="")
    log.info(f"Wrote report.md, report.csv and report.html to {output}")


def report(args: Namespace) -> None:
    write_report(args.runs, args.output)


def dashboards(args: Namespace) -> None:
    from zoo.training.dashboards import create_workspace
    from zoo.training.wandb_log import project_name

    for architecture in args.model or registry.MODELS:
        print(f"{architecture}: {create_workspace(architecture, args.entity, args.project or project_name())}")
