"""SDNet's LightningModule."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from zoo.data.features import Batch
from zoo.files import digest, optional_cache
from zoo.layers.common import masked_mean
from zoo.layers.parallel import serially
from zoo.models.module import ZooModule
from zoo.models.sdnet.features import IGNORED, Inputs
from zoo.models.sdnet.pipeline import SDNetPipeline
from zoo.models.sdnet.state_cache import StateCache


class SDNet(ZooModule):
    """Conversation about a passage."""

    pipeline_type = SDNetPipeline

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        passes = [inputs for story in batch.inputs for inputs in story]
        # A story too long for one pass would otherwise hold the activations of all its passes.
        recompute = self.settings.gradient_checkpointing or len(passes) > len(batch.records)

        def turn_losses(inputs: Inputs) -> Tensor:
            with serially(recompute):
                logits = self.network(inputs)
            return functional.cross_entropy(logits, inputs.targets, ignore_index=IGNORED, reduction="none")

        each = [
            checkpoint(turn_losses, inputs, use_reentrant=False) if recompute else turn_losses(inputs)
            for inputs in passes
        ]
        return {"loss": masked_mean(torch.cat(each), torch.cat([inputs.targets for inputs in passes]) != IGNORED)}

    def on_train_start(self) -> None:
        super().on_train_start()
        frozen, encoder, data = self.network.frozen, self.network.encoder, self._data()
        if frozen.layers and data and optional_cache("states"):
            words = sum(int(split.table.numbers("size").sum()) for split in (*data.training, *data.evaluation))
            needed = words * frozen.layers * encoder.width * self.pipeline.compute_dtype.itemsize
            key = digest(encoder.fingerprint, frozen.layers)
            frozen.cache = StateCache(key, self.settings.cache_gb, needed, self.trainer.num_devices)

    def on_train_end(self) -> None:
        # Whatever the model answers from now on is not training data, and is not to be kept on disk.
        cache, self.network.frozen.cache = self.network.frozen.cache, None
        if cache:
            cache.flush()
