"""SDNet: a trained network over a locked encoder, one story at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from zoo.data.features import Batch
from zoo.errors import UserError
from zoo.files import digest
from zoo.layers.common import NEVER, masked_mean
from zoo.layers.encoder import Encoder
from zoo.layers.lanes import one_lane
from zoo.models.base import ZooModule
from zoo.models.grid import Grid
from zoo.models.sdnet.decoding import decode
from zoo.models.sdnet.features import IGNORED, Inputs, SDNetFeaturiser
from zoo.models.sdnet.inspection import grids, layer_weights
from zoo.models.sdnet.locked import LockedFeatures
from zoo.models.sdnet.network import Network
from zoo.models.sdnet.settings import ENCODER_VECTORS, SDNetSettings
from zoo.models.sdnet.state_cache import StateCache
from zoo.tasks.base import Table
from zoo.tasks.conversation.records import Conversation, TurnAnswer
from zoo.tasks.conversation.task import CONVERSATION
from zoo.tasks.types import MAX_QUESTION_CHARACTERS, Collection
from zoo.text.glove import GloVe


class SDNet(ZooModule):
    task = CONVERSATION
    settings_type = SDNetSettings
    settings: SDNetSettings

    def __init__(self, settings: SDNetSettings, parts: dict[str, ZooModule] | None = None) -> None:
        super().__init__(settings, parts)
        self.glove = None if settings.word_vectors == ENCODER_VECTORS else GloVe(settings.word_vectors)
        self.encoder = Encoder(settings.encoder, lora_rank=0, dropout=0.0, span_head=settings.span_prior)
        layers = min(settings.layers or self.encoder.depth, self.encoder.depth)
        vector_width = self.glove.width if self.glove else self.encoder.model.get_input_embeddings().embedding_dim
        self.network = Network(settings, vector_width, self.glove is None, self.encoder.width, layers)
        self.locked = LockedFeatures(self.encoder, layers if settings.contextual else None)
        self._featuriser = SDNetFeaturiser(settings, self.encoder, self.glove)

    def featuriser(self, collection: Collection, cache: Path | None = None) -> SDNetFeaturiser:
        return self._featuriser

    def fingerprints(self) -> dict[str, dict[str, str]]:
        vectors = {
            "name": Path(self.settings.word_vectors).name,
            "fingerprint": self.glove.fingerprint if self.glove else "",
        }
        return super().fingerprints() | {"word_vectors": vectors}

    def join(self, others: Sequence[ZooModule]) -> None:
        if not all(
            isinstance(other, SDNet) and other.settings.max_answer_words == self.settings.max_answer_words
            for other in others
        ):
            raise UserError("an ensemble needs SDNet models with the same max_answer_words")
        self.parts |= {f"member{number}": other for number, other in enumerate(others, 2)}

    def tables(self) -> dict[str, Table]:
        rows = [list(row) for row in layer_weights(self.network, self.encoder.depth).items()]
        return super().tables() | ({"layer_weights": Table(["layer", "weight"], rows)} if rows else {})

    def inspect(self, batch: Batch) -> dict[str, Grid]:
        inputs = batch.inputs[0][0]
        return grids(self.network, self.encoder.depth, batch.records[0].story, inputs, self.locked(inputs))

    def on_fit_start(self) -> None:
        if layers := self.locked.layers:
            data = self.trainer.datamodule  # type: ignore[attr-defined]
            words = sum(int(file.numbers("size").sum()) for file in (data.training, data.evaluation))
            needed = words * layers * self.encoder.width * self.compute_dtype.itemsize
            key = digest(self.encoder.fingerprint, layers)
            self.locked.cache = StateCache(key, self.settings.cache_gb, needed, self.trainer.num_devices)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        passes = [inputs for story in batch.inputs for inputs in story]
        # A story too long for one pass would otherwise hold the activations of all its passes.
        recompute = self.settings.gradient_checkpointing or len(passes) > len(batch.records)

        def turn_losses(inputs: Inputs) -> Tensor:
            with one_lane(recompute):
                logits = self.network(inputs, self.locked(inputs))
            right = logits.log_softmax(1).gather(1, inputs.targets.clamp(min=0))
            return -right.masked_fill(inputs.targets == IGNORED, NEVER).logsumexp(1)

        each = [
            checkpoint(turn_losses, inputs, use_reentrant=False) if recompute else turn_losses(inputs)
            for inputs in passes
        ]
        return {"loss": masked_mean(torch.cat(each), torch.cat([inputs.targets[:, 0] for inputs in passes]) != IGNORED)}

    def answer(self, batch: Batch) -> list[TurnAnswer]:
        answers: list[TurnAnswer] = []
        for record, story in zip(batch.records, batch.inputs, strict=True):
            lacks_history = any(turn.answer is None for turn in record.turns[:-1])
            if self.settings.history and (self.settings.own_history or lacks_history):
                answers += self._converse(record)
            else:
                answers += self._answer_story(record, story)
        return answers

    def _converse(self, record: Conversation) -> Iterator[TurnAnswer]:
        """Answers turn by turn, with its own answers as the history wherever it is asked to or has no other."""
        turns = list(record.turns)
        for index in range(record.given, len(turns)):
            recent = turns[: index + 1][-1 - max(member.settings.history for member in (self, *self.parts.values())) :]
            step = record.model_copy(update={"turns": recent, "given": len(recent) - 1})
            (answer,) = self._answer_story(step, self._inputs(step))
            if self.settings.own_history or turns[index].answer is None:
                turns[index] = turns[index].model_copy(update={"answer": answer.text[:MAX_QUESTION_CHARACTERS]})
            yield answer

    def _inputs(self, record: Conversation) -> list[Inputs]:
        return self.on_device(self._featuriser.batch([record]).inputs[0])

    def _chances(self, story: list[Inputs]) -> tuple[Tensor, Tensor]:
        """Each turn's probabilities, and the span head's lead over no answer."""
        chances, margins = [], []
        for inputs in story:
            encoded, turns = self.locked(inputs), len(inputs.turns)
            chances.append(self.network(inputs, encoded).softmax(1))
            logits = encoded.span_logits
            margins.append(
                torch.zeros(turns)
                if logits is None
                else (logits[: turns * len(inputs.words)].view(turns, -1, 2).amax(1) - logits[-turns:]).sum(1).cpu()
            )
        return torch.cat(chances).cpu(), torch.cat(margins)

    def _answer_story(self, record: Conversation, story: list[Inputs]) -> list[TurnAnswer]:
        chances, margins = self._chances(story)
        members: list[Any] = list(self.parts.values())
        for member in members:
            theirs = member._chances(member._inputs(record))[0]
            if theirs.shape != chances.shape:
                raise UserError("the models of an ensemble must split words alike; give them the same annotator")
            chances = chances + theirs
        rows = zip(range(record.given, len(record.turns)), chances / (1 + len(members)), margins.tolist(), strict=True)
        return [decode(record, turn, story[0].words, row, margin) for turn, row, margin in rows]
