"""SDNet answers one story at a time, alone or as an ensemble."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from zoo.data.features import Batch
from zoo.errors import UserError
from zoo.layers.devices import to_device
from zoo.models.matrix import LabelledMatrix
from zoo.models.pipeline import Pipeline
from zoo.models.sdnet.decoding import decode
from zoo.models.sdnet.excerpts import TrainingExcerpts
from zoo.models.sdnet.features import Inputs, SDNetFeaturiser
from zoo.models.sdnet.inspection import layer_weights, matrices
from zoo.models.sdnet.network import SDNetNetwork
from zoo.models.sdnet.settings import SDNetSettings
from zoo.tasks.base import Table
from zoo.tasks.conversation.records import CONVERSATION, SPECIAL_ANSWERS, Conversation, TurnAnswer
from zoo.tasks.types import Collection


class SDNetPipeline(Pipeline):
    task = CONVERSATION
    settings_type = SDNetSettings
    network_type = SDNetNetwork
    settings: SDNetSettings
    network: SDNetNetwork

    def __init__(self, settings: SDNetSettings) -> None:
        super().__init__(settings)
        self.others: list[SDNetPipeline] = []
        """The other members of its ensemble."""
        self._featuriser = SDNetFeaturiser(settings, self.network.encoder, self.network.glove)

    def featuriser(self, collection: Collection) -> SDNetFeaturiser:
        return self._featuriser

    def retrieval(self, collection: Collection, cache: Path | None) -> TrainingExcerpts:
        return TrainingExcerpts(self.settings)

    def weights_changed(self) -> None:
        self.network.encoding.forget()

    def backbones(self) -> dict[str, dict[str, str]]:
        glove = self.network.glove
        vectors = {"name": Path(self.settings.word_vectors).name, "fingerprint": glove.fingerprint if glove else ""}
        return super().backbones() | {"word_vectors": vectors}

    def join(self, others: Sequence[Pipeline]) -> None:
        for other in others:
            if not isinstance(other, SDNetPipeline):
                raise UserError("an ensemble needs SDNet models")
            self.others.append(other)
            self.provenance.trained_on |= other.provenance.trained_on

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        super().place(device, dtype)
        self.network.encoding.forget()
        for other in self.others:
            other.place(device, dtype)

    def tables(self) -> dict[str, Table]:
        rows = [list(row) for row in layer_weights(self.network.reader, self.network.encoder.depth).items()]
        return {"layer_weights": Table(["layer", "weight"], rows)} if rows else {}

    def matrices(self, batch: Batch) -> dict[str, LabelledMatrix]:
        network, inputs = self.network, batch.inputs[0][0]
        return matrices(
            network.reader, network.encoder.depth, batch.records[0].story, inputs, *network.encoding([inputs])
        )

    def decode(self, batch: Batch) -> list[TurnAnswer]:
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
        turns, depth = list(record.turns), max(member.settings.history for member in (self, *self.others))
        for index in range(record.given, len(turns)):
            recent = turns[max(0, index - depth) : index + 1]
            step = record.model_copy(update={"turns": recent, "given": len(recent) - 1})
            (answer,) = self._answer_story(step, self._inputs(step))
            if self.settings.own_history or turns[index].answer is None:
                turns[index] = turns[index].model_copy(update={"answer": answer.text})
            yield answer

    def _inputs(self, record: Conversation) -> list[Inputs]:
        return to_device(self.preparation({}).batch([record]).inputs[0], self.device)

    def _chances(self, story: list[Inputs], longest: int) -> tuple[Tensor, Tensor]:
        """Each turn's probabilities for spans of up to `longest` words, and the span head's lead over no answer."""
        chances, margins, own = [], [], self.settings.max_answer_words
        for inputs in story:
            logits, prior = self.network.reader.read(inputs, *self.network.encoding([inputs]))
            special, spans = logits.softmax(1).tensor_split([len(SPECIAL_ANSWERS)], 1)
            spans = functional.pad(spans.unflatten(1, (-1, own)), (0, longest - own))
            chances.append(torch.cat([special, spans.flatten(1)], 1))
            margins.append(prior.margin().cpu() if prior else torch.zeros(len(inputs.turns)))
        return torch.cat(chances).cpu(), torch.cat(margins)

    def _answer_story(self, record: Conversation, story: list[Inputs]) -> list[TurnAnswer]:
        longest = max(member.settings.max_answer_words for member in (self, *self.others))
        chances, margins = self._chances(story, longest)
        for other in self.others:
            theirs, _ = other._chances(other._inputs(record), longest)
            if theirs.shape != chances.shape:
                raise UserError("the models of an ensemble must split words alike; give them the same annotator")
            chances = chances + theirs
        chances = chances / (1 + len(self.others))
        rows = zip(range(record.given, len(record.turns)), chances, margins.tolist(), strict=True)
        return [
            decode(record, turn, story[0].words, row, margin, self.settings.consensus) for turn, row, margin in rows
        ]
