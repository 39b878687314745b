"""Calibrates a trained model on half of its validation records, and judges the result on the other half."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.data.module import DataModule
from zoo.models.base import ZooModule
from zoo.models.calibration import Calibration, calibration_error
from zoo.tasks.types import Answer

log = logging.getLogger("zoo")

MIN_ANSWERS = 60
MOST_UNANSWERABLE = 150


def calibrate(model: ZooModule, data: DataModule) -> None:
    """Uses the model's validation answers, and its answers to some of the same questions with the evidence removed."""
    by_id = {answer.id: answer for answer in model.answers if answer.signals}
    records = [record for record in model.records if all(key in by_id for key in record.answer_ids())]
    if len(by_id) < MIN_ANSWERS or len(records) < 4:
        if by_id:
            log.info(f"Scores were not calibrated: that takes at least {MIN_ANSWERS} validation answers")
        return
    model.eval()
    (signals, quality, _), (new_signals, new_quality, answerable) = (
        _observations(model, data, records[half::2], by_id) for half in (0, 1)
    )
    model.calibration = calibration = Calibration.fit(signals, quality)
    calibration.apply(model.answers)
    scores = calibration.scores(new_signals)
    declined = scores < calibration.threshold
    report = {"error": calibration_error(scores, new_quality), "declined_with_evidence": declined[answerable].mean()}
    if not answerable.all():
        report["declined_without_evidence"] = declined[~answerable].mean()
    model.card["calibration"] = {name: round(100 * float(value), 1) for name, value in report.items()}
    log.info(
        "Calibration, in percent: " + ", ".join(f"{name} {value}" for name, value in model.card["calibration"].items())
    )


def _observations(
    model: ZooModule, data: DataModule, records: Sequence[Any], by_id: dict[str, Answer]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each answer's signals, its quality, and whether its question could be answered."""
    answers = [by_id[key] for record in records for key in record.answer_ids()]
    quality = [value for record in records for value in model.task.quality(record, by_id)]
    rng = np.random.default_rng(0)
    picked = rng.permutation(len(records))[: min(len(answers) // 3, MOST_UNANSWERABLE // 2)]
    stripped = (model.task.without_evidence(records[i], records[i - 1], data.collection, rng) for i in picked)
    hopeless, size = [record for record in stripped if record], data.settings.eval_batch_size
    for start in range(0, len(hopeless), size):
        answers += [
            item for item in model.respond(data.featuriser.batch(hopeless[start : start + size])) if item.signals
        ]
    answerable = np.arange(len(answers)) < len(quality)
    return (
        np.array([answer.signals for answer in answers], float),
        np.pad(quality, (0, len(answers) - len(quality))),
        answerable,
    )
