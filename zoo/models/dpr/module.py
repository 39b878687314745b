"""DPR-r's LightningModule."""

from torch import Tensor
from torch.nn import functional

from zoo.data.features import Batch
from zoo.models.dpr.pipeline import DPRPipeline
from zoo.models.module import ZooModule


class DPR(ZooModule):
    """EFT's dense rule retriever."""

    pipeline_type = DPRPipeline

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        scores = self.network(batch.inputs.queries, batch.inputs.rules)
        return {"loss": functional.cross_entropy(scores, batch.inputs.gold)}
