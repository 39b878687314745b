"""Calibrates a trained model on half of its validation records, and judges the result on the other half."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from zoo.data.prepared import PreparedSplit
from zoo.data.results import Result, Results
from zoo.models.calibration import Calibration, calibration_error, judge
from zoo.models.pipeline import Pipeline

log = logging.getLogger("zoo")

MIN_ANSWERS = 60
MIN_ANSWERS_TO_ADJUST = 5
MOST_UNANSWERABLE = 150
_BATCH_SIZE = 16


class Observation(NamedTuple):
    signals: dict[str, float]
    quality: float
    answerable: bool


def calibrate(
    pipeline: Pipeline, splits: Sequence[PreparedSplit], results: Results, earlier: Calibration | None = None
) -> None:
    """Uses the model's uncalibrated `results`, and its answers to some of the same questions without their evidence.

    `earlier` is the calibration that it had before fine-tuning. The scores of `results` are brought up to date.
    """
    count = sum(bool(answer.signals) for answer in results.answers)
    is_enough = count >= MIN_ANSWERS and sum(len(result.records) for result in results) >= 4
    if not (is_enough or (earlier and count >= MIN_ANSWERS_TO_ADJUST)):
        if count:
            log.info(f"Scores were not calibrated: that takes at least {MIN_ANSWERS} validation answers")
        pipeline.calibration = earlier
    else:
        fitting, judging = (
            [
                item
                for pair in zip(splits, results, strict=True)
                for item in _observe(pipeline, *pair, half, len(splits))
            ]
            for half in (0, 1)
        )
        pipeline.provenance.card.pop("calibration", None)
        if earlier and not is_enough:
            pipeline.calibration = earlier.shifted(*_columns([*fitting, *judging]))
            log.info(f"The calibration was adjusted to {count} answers; {MIN_ANSWERS} would fit it afresh")
        else:
            pipeline.calibration = Calibration.fit(*_columns(fitting))
            pipeline.provenance.card["calibration"] = report = _report(pipeline.calibration, judging)
            log.info("Calibration, in percent: " + ", ".join(f"{name} {value}" for name, value in report.items()))
    judge(results.answers, pipeline.calibration, pipeline.settings.threshold)


def _columns(observations: Sequence[Observation]) -> tuple[list[dict[str, float]], np.ndarray]:
    return [item.signals for item in observations], np.array([item.quality for item in observations])


def _report(calibration: Calibration, observations: Sequence[Observation]) -> dict[str, float]:
    signals, quality = _columns(observations)
    scores, answerable = calibration.scores(signals), np.array([item.answerable for item in observations])
    declined = scores < calibration.threshold
    report = {"error": calibration_error(scores, quality)}
    for name, chosen in (("declined_with_evidence", answerable), ("declined_without_evidence", ~answerable)):
        if chosen.any():
            report[name] = declined[chosen].mean()
    return {name: round(100 * float(value), 1) for name, value in report.items()}


def _observe(
    pipeline: Pipeline, split: PreparedSplit, result: Result, half: int, sources: int
) -> Iterator[Observation]:
    """Every second gold record, from number `half`. A best guess is judged as though it had been given."""
    answers = {answer.id: answer.model_copy(update={"answered": True}) for answer in result.answers}
    answerable = set()
    for gold in result.records[half::2]:
        qualities = result.dataset.quality(gold, answers)
        for key, references, quality in zip(gold.answer_ids(), gold.references(), qualities, strict=True):
            if answers[key].signals:
                answerable |= {key} if references else set()
                yield Observation(answers[key].signals, quality if references else 0.0, bool(references))

    records = [record for record in split.records() if answerable.intersection(record.answer_ids())]
    rng = np.random.default_rng(0)
    picked = rng.permutation(len(records))[: min(len(answerable) // 3, MOST_UNANSWERABLE // 2 // sources)]
    stripped = (records[i].without_evidence(records[i - 1], split.collection, rng) for i in picked)
    hopeless = [record for record in stripped if record]
    for some in batched(hopeless, _BATCH_SIZE):
        for answer in pipeline.answer(split.preparation.batch(some)):
            if answer.signals:
                yield Observation(answer.signals, 0.0, answerable=False)
