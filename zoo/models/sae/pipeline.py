"""SAE answers in two steps: the ranker picks the paragraphs, and the reader reads them."""

from typing import NamedTuple

import torch

from zoo.data.features import Batch, Features
from zoo.errors import UserError
from zoo.layers.common import log_odds
from zoo.layers.devices import to_device
from zoo.models.matrix import LabelledMatrix
from zoo.models.pipeline import Pipeline
from zoo.models.sae.decoding import decode
from zoo.models.sae.features import SAEFeaturiser
from zoo.models.sae.inspection import matrices
from zoo.models.sae.network import SAENetwork
from zoo.models.sae.ranker import Ranking, needed, ranked
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MULTIHOP, MultihopAnswer, MultihopQuestion
from zoo.tasks.types import Collection

_CPU = torch.device("cpu")


class _Read(NamedTuple):
    """One question's chosen paragraphs, their features and the reader's logits."""

    chosen: list[int]
    features: Features
    reading: Reading


class SAEPipeline(Pipeline):
    task = MULTIHOP
    settings_type = SAESettings
    network_type = SAENetwork
    settings: SAESettings
    network: SAENetwork

    def featuriser(self, collection: Collection) -> SAEFeaturiser:
        return SAEFeaturiser(self.settings, self.network.ranker.encoder, self.network.reader.encoder)

    def decode(self, batch: Batch) -> list[MultihopAnswer]:
        ranking, reads = self._read(batch)
        answers = []
        for row, (record, read) in enumerate(zip(batch.records, reads, strict=True)):
            answer = decode(record, read.features, read.reading, self.settings)
            answer.selected = read.chosen
            if answer.signals:
                answer.signals |= _ranking_signals(ranking, row, read.chosen, len(record.paragraphs))
            answers.append(answer)
        return answers

    def matrices(self, batch: Batch) -> dict[str, LabelledMatrix]:
        ranking, (read, *_) = self._read(batch)
        return matrices(batch.records[0], ranking, read.features, read.reading)

    def _read(self, batch: Batch) -> tuple[Ranking, list[_Read]]:
        ranking = to_device(self.network.ranker(batch.inputs.ranker), _CPU)
        chosen = list(map(self._choose, batch.records, ranked(ranking).tolist(), needed(ranking).tolist()))
        featuriser = self.featuriser({})
        features = featuriser.readings(batch.records, chosen)
        logits = to_device(self.network.reader(to_device(featuriser.reader_inputs(features), self.device)), _CPU)
        readings = [Reading(*rows) for rows in zip(*logits, strict=True)]
        return ranking, list(map(_Read, chosen, features, readings))

    def _choose(self, record: MultihopQuestion, order: list[int], chances: list[float]) -> list[int]:
        """Paragraphs keep the order of the record, as in training."""
        if not self.settings.oracle:
            best, *others = order[: min(self.settings.top_k, len(record.paragraphs))]
            return sorted([best, *(index for index in others if chances[index] >= self.settings.read_threshold)])
        if record.facts is None:
            raise UserError(f"record '{record.id}' has no supporting_facts, which --model.oracle needs")
        return record.gold()


def _ranking_signals(ranking: Ranking, row: int, chosen: list[int], paragraphs: int) -> dict[str, float]:
    singles = ranking.singles[row, chosen]
    # Each pair stands twice in the symmetric matrix. Two paragraphs leave no choice, which says little.
    sureness = 0.5 if ranking.chains is None else 2 * float(ranking.chains[row].flatten().softmax(0).max())
    return {
        "best_paragraph": float(singles.max()),
        "weakest_paragraph": float(singles.min()),
        "pair_log_odds": log_odds(sureness if paragraphs > 2 else 0.9),
    }
