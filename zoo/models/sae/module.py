"""SAE's LightningModule."""

import logging

from torch import Tensor

from zoo.data.features import Batch
from zoo.models.module import ZooModule
from zoo.models.sae.pipeline import SAEPipeline

log = logging.getLogger("zoo")


class SAE(ZooModule):
    """Select, Answer and Explain: multi-hop questions, with supporting sentences."""

    pipeline_type = SAEPipeline

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.settings.rank_prior and not self.network.ranker.encoder.score_head:
            log.info(f"'{self.settings.ranker}' has no reranking head, so rank_prior adds nothing")

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        selecting = self.network.ranker.losses(batch.inputs.ranker)
        reading = self.network.reader.losses(batch.inputs.reader)
        total = self.settings.span_weight * reading["span"] + reading["support"] + reading["kind"]
        return {"loss": sum(selecting.values(), total), **selecting, **reading}
