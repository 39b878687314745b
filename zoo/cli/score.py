"""`zoo score`."""

import logging
from argparse import Namespace

from zoo import registry
from zoo.cli.display import show_scores
from zoo.data.conversion import Converter
from zoo.datasets.reading import read_predictions, read_records
from zoo.tasks.base import Record
from zoo.tasks.example import Example

log = logging.getLogger("zoo")


def score(args: Namespace) -> None:
    dataset = registry.dataset(args.data)
    if dataset.companion and (beside := args.gold.with_name(dataset.companion)).exists():
        dataset = dataset.with_companion(beside)

    def as_gold(record: Record) -> Record:
        """A row in the plain form is scored as the data set's own kind of record."""
        return (
            Converter(dataset, dataset.task, {})(record).gold
            if dataset.task and isinstance(record, Example)
            else record
        )

    records = list(read_records(dataset, [args.gold], labelled=True, then=as_gold))
    answers = read_predictions(dataset, args.predictions)
    wanted, given = {key for record in records for key in record.answer_ids()}, {answer.id for answer in answers}
    log.info(f"{len(wanted):,} questions: {len(wanted - given):,} predictions missing, {len(given - wanted):,} unknown")
    show_scores(dataset.score(records, answers), args.json)
