"""SDNet's LightningModule."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from zoo.data.features import Batch
from zoo.files import digest, optional_cache
from zoo.layers.common import NEVER, masked_mean
from zoo.layers.parallel import serially
from zoo.models.module import ZooModule
from zoo.models.sdnet.features import IGNORED, Inputs
from zoo.models.sdnet.pipeline import SDNetPipeline
from zoo.models.sdnet.state_cache import StateCache
from zoo.tasks.conversation.records import SPECIAL_ANSWERS

_MOST_WORDS_HELD = 12_000


def rationale_losses(logits: Tensor, rationales: Tensor) -> Tensor:
    """Given that the answer is a span: minus the log of the chance that it starts in the rationale, if there is one."""
    starts = logits[:, len(SPECIAL_ANSWERS) :].unflatten(1, (rationales.shape[1], -1)).logsumexp(2).log_softmax(1)
    return -starts.masked_fill(~rationales, NEVER).logsumexp(1) * rationales.any(1)


class SDNet(ZooModule):
    """Conversation about a passage."""

    pipeline_type = SDNetPipeline

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        passes = [inputs for story in batch.inputs for inputs in story]
        # Long stories would otherwise hold the activations of all their passes at once.
        words = sum(len(inputs.turns) * len(inputs.words) for inputs in passes)
        recompute = self.settings.gradient_checkpointing or (len(passes) > 1 and words > _MOST_WORDS_HELD)

        def turn_losses(some: list[Inputs]) -> Tensor:
            with serially(recompute):
                logits = self.network.logits(some)
            return torch.cat([self._turn_losses(own, inputs) for own, inputs in zip(logits, some, strict=True)])

        if recompute:
            each = torch.cat([checkpoint(turn_losses, [inputs], use_reentrant=False) for inputs in passes])
        else:
            each = turn_losses(passes)
        return {"loss": masked_mean(each, torch.cat([inputs.targets for inputs in passes]) != IGNORED)}

    def _turn_losses(self, logits: Tensor, inputs: Inputs) -> Tensor:
        each = functional.cross_entropy(logits, inputs.targets, ignore_index=IGNORED, reduction="none")
        weight = self.settings.rationale_weight
        return each + weight * rationale_losses(logits, inputs.rationales) if weight else each

    def on_train_start(self) -> None:
        super().on_train_start()
        encoder, data = self.network.encoder, self._data()
        if self.caches_states() and self.trainer.max_epochs != 1 and data and optional_cache("states"):
            words = sum(int(split.table.numbers("size").sum()) for split in (*data.training, *data.evaluation))
            needed = words * encoder.layers * encoder.width * self.pipeline.compute_dtype.itemsize
            key = digest(encoder.fingerprint, encoder.layers)
            self.network.encoding.cache = StateCache(key, self.settings.cache_gb, needed, self.trainer.num_devices)

    def caches_states(self) -> bool:
        """Whether the encoder gives the same states in every epoch, one story at a time."""
        shares_passage = self.settings.joint and self.network.encoder.has_decoder
        return self.settings.contextual and self.settings.lora_rank == 0 and not shares_passage

    def on_train_end(self) -> None:
        # Whatever the model answers from now on is not training data, and is not to be kept on disk.
        cache, self.network.encoding.cache = self.network.encoding.cache, None
        if cache:
            cache.flush()
