"""SAE: a ranker and a reader that train side by side and answer one after the other."""

from pathlib import Path

from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor

from zoo.data.features import Batch, Features
from zoo.errors import UserError
from zoo.layers.common import log_odds
from zoo.models.base import ZooModule
from zoo.models.grid import Grid
from zoo.models.sae.decoding import decode
from zoo.models.sae.features import SAEFeaturiser
from zoo.models.sae.inspection import grids
from zoo.models.sae.ranker import Ranker, Ranking, ranked
from zoo.models.sae.reader import Reader, Reading
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MultihopAnswer, MultihopQuestion
from zoo.tasks.multihop.task import MULTIHOP
from zoo.tasks.types import Collection


class SAE(ZooModule):
    task = MULTIHOP
    settings_type = SAESettings
    settings: SAESettings

    def __init__(self, settings: SAESettings, parts: dict[str, ZooModule] | None = None) -> None:
        super().__init__(settings, parts)
        self.ranker, self.reader = Ranker(settings), Reader(settings)

    def featuriser(self, collection: Collection, cache: Path | None = None) -> SAEFeaturiser:
        return SAEFeaturiser(self.settings, self.ranker.encoder, self.reader.encoder)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        selecting, reading = self.ranker.losses(batch.inputs.ranker), self.reader.losses(batch.inputs.reader)
        total = self.settings.span_weight * reading["span"] + reading["support"] + reading["kind"]
        return {"loss": sum(selecting.values(), total), **selecting, **reading}

    def _read(self, batch: Batch) -> tuple[Ranking, list[list[int]], list[Features], list[Reading]]:
        """The ranking, then each question's chosen paragraphs with their features and the reader's logits."""
        ranking = move_data_to_device(self.ranker(batch.inputs.ranker), "cpu")
        chosen = [
            self._choose(record, order) for record, order in zip(batch.records, ranked(ranking).tolist(), strict=True)
        ]
        featuriser = self.featuriser({})
        features = featuriser.readings(batch.records, chosen)
        readings = [part.cpu() for part in self.reader(self.on_device(featuriser.reader_inputs(features)))]
        return ranking, chosen, features, [Reading(*parts) for parts in zip(*readings, strict=True)]

    def inspect(self, batch: Batch) -> dict[str, Grid]:
        ranking, _, features, readings = self._read(batch)
        return grids(batch.records[0], ranking, features[0], readings[0])

    def answer(self, batch: Batch) -> list[MultihopAnswer]:
        ranking, chosen, features, readings = self._read(batch)
        answers = []
        for row, record in enumerate(batch.records):
            answer = decode(record, features[row], readings[row], self.settings)
            answer.selected = chosen[row]
            if answer.signals:
                singles = ranking.singles[row, chosen[row]]
                sureness = 0.5 if ranking.chains is None else 2 * float(ranking.chains[row].flatten().softmax(0).max())
                sureness = sureness if len(record.paragraphs) > 2 else 0.9
                answer.signals += [float(singles.max()), float(singles.min()), log_odds(sureness)]
            answers.append(answer)
        return answers

    def _choose(self, record: MultihopQuestion, order: list[int]) -> list[int]:
        """Paragraphs keep the order of the record, as in training."""
        if not self.settings.oracle:
            return sorted(order[: min(self.settings.top_k, len(record.paragraphs))])
        if record.facts is None:
            raise UserError(f"record '{record.id}' has no supporting_facts, which --model.oracle needs")
        return record.gold()
