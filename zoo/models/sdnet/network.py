"""SDNet: a trained reader over a frozen encoder and frozen word vectors."""

import torch
from torch import Tensor, nn

from zoo.layers.encoder import Encoder
from zoo.models.sdnet.features import Inputs
from zoo.models.sdnet.frozen import FrozenFeatures
from zoo.models.sdnet.reader import SDNetReader
from zoo.models.sdnet.settings import ENCODER_VECTORS, SDNetSettings
from zoo.text.glove import GloVe


class SDNetNetwork(nn.Module):
    def __init__(self, settings: SDNetSettings) -> None:
        super().__init__()
        self.glove = None if settings.word_vectors == ENCODER_VECTORS else GloVe(settings.word_vectors)
        self.encoder = Encoder(settings.encoder, lora_rank=0, dropout=0.0, span_head=settings.span_prior)
        layers = min(settings.layers or self.encoder.depth, self.encoder.depth)
        vector_width = self.glove.width if self.glove else self.encoder.model.get_input_embeddings().embedding_dim
        self.reader = SDNetReader(settings, vector_width, self.glove is None, self.encoder.width, layers)
        self.frozen = FrozenFeatures(self.encoder, layers if settings.contextual else None)

    def forward(self, inputs: Inputs) -> Tensor:
        """For some turns of one story: the logits of yes, no, unknown and each span."""
        # The frozen part hashes arrays and reads files, which cannot be compiled.
        frozen = torch.compiler.disable(self.frozen.__call__) if torch.compiler.is_compiling() else self.frozen
        return self.reader(inputs, frozen(inputs))
