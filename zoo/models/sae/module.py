"""SAE's LightningModule."""

from torch import Tensor

from zoo.data.features import Batch
from zoo.models.module import ZooModule
from zoo.models.sae.pipeline import SAEPipeline


class SAE(ZooModule):
    """Select, Answer and Explain: multi-hop questions, with supporting sentences."""

    pipeline_type = SAEPipeline

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        selecting = self.network.ranker.losses(batch.inputs.ranker)
        reading = self.network.reader.losses(batch.inputs.reader)
        total = self.settings.span_weight * reading["span"] + reading["support"] + reading["kind"]
        return {"loss": sum(selecting.values(), total), **selecting, **reading}
