"""SDNet: a trained reader over a pretrained encoder and word vectors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.layers.backbone import is_t5
from zoo.layers.encoder import Encoder
from zoo.layers.onnx_backbone import replaceable
from zoo.layers.shared_passage import SharedPassageT5
from zoo.models.sdnet.encoding import Encoding
from zoo.models.sdnet.features import Inputs
from zoo.models.sdnet.reader import SDNetReader
from zoo.models.sdnet.settings import ENCODER_VECTORS, SDNetSettings
from zoo.text.glove import GloVe


def _encoder(settings: SDNetSettings) -> Encoder | SharedPassageT5:
    name, dropout = settings.encoder, settings.backbone_dropout
    # Without its states, the encoder only lends its embedding table.
    rank = settings.lora_rank if settings.contextual else 0
    if not is_t5(name):
        if settings.apart_layers is not None:
            raise UserError(f"apart_layers needs a T5 encoder, and '{name}' is not one")
        return Encoder(name, rank, dropout, span_head=settings.span_prior, layers=settings.layers or Encoder.ALL_LAYERS)
    encoder = SharedPassageT5(name, rank, dropout, settings.layers, settings.apart_layers, settings.joint)
    if not settings.span_prior:
        # Distributed training allows no unused weights.
        for unused in (encoder.model.decoder.block, encoder.model.decoder.final_layer_norm, encoder.model.lm_head):
            unused.requires_grad_(False)
    return encoder


class SDNetNetwork(nn.Module):
    def __init__(self, settings: SDNetSettings) -> None:
        super().__init__()
        self.glove = None if settings.word_vectors == ENCODER_VECTORS else GloVe(settings.word_vectors)
        self.encoder: Any = replaceable("encoder", partial(_encoder, settings))
        self.reader = SDNetReader(settings, self.glove.width if self.glove else None, self.encoder)
        self.encoding = Encoding(self.encoder, settings)

    def forward(self, inputs: Inputs) -> Tensor:
        """For some turns of one story: the logits of yes, no, unknown and each span."""
        return self.logits([inputs])[0]

    def logits(self, passes: Sequence[Inputs]) -> list[Tensor]:
        # Encoding hashes arrays and reads files, which cannot be compiled.
        encode = torch.compiler.disable(self.encoding.__call__) if torch.compiler.is_compiling() else self.encoding
        return [self.reader(inputs, encoded) for inputs, encoded in zip(passes, encode(passes), strict=True)]
