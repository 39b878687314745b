"""`zoo score`."""

import logging
from argparse import Namespace

from zoo import registry
from zoo.cli.display import show_scores
from zoo.tasks.reading import read_predictions, read_records

log = logging.getLogger("zoo")


def score(args: Namespace) -> None:
    task = registry.resolve(registry.BENCHMARKS[args.data])
    records = list(read_records(task, [args.gold], labelled=True))
    answers = read_predictions(task, args.predictions)
    wanted, given = {key for record in records for key in record.answer_ids()}, {answer.id for answer in answers}
    log.info(f"{len(wanted):,} questions: {len(wanted - given):,} predictions missing, {len(given - wanted):,} unknown")
    show_scores(task.score(records, answers), args.json)
