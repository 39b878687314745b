"""The baseline: the same models as a competent engineer would run them on stock `transformers`.

It keeps our features, heads and losses, and our frozen weights in the precision of the run. It differs in running
padded batches through the stock SDPA forward pass and `generate`, with adapters as PEFT computes them.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn
from transformers.modeling_outputs import BaseModelOutput

from zoo.data.features import Batch
from zoo.layers.backbone import Backbone
from zoo.layers.common import Ragged
from zoo.layers.encoder import Encoder
from zoo.layers.lora import SCALE, Adapters, LoraLinear
from zoo.layers.shared_passage import SharedPassageT5
from zoo.layers.t5_reader import FirstStep, T5Reader
from zoo.models.eft.features import Inputs
from zoo.models.eft.network import EFTNetwork
from zoo.models.eft.pipeline import EFTPipeline
from zoo.models.eft.t5 import T5
from zoo.models.module import ZooModule
from zoo.models.sdnet.jobs import SharedJob
from zoo.models.sdnet.layers import BiLSTM, side_by_side
from zoo.models.sdnet.network import SDNetNetwork
from zoo.models.sdnet.reader import SDNetReader
from zoo.models.sdnet.shared import SharedReading
from zoo.tasks.rules.records import DECISIONS
from zoo.text.windows import Sequences


class PlainLora(nn.Module):
    def __init__(self, ours: LoraLinear) -> None:
        super().__init__()
        self.weight, self.bias, self.down, self.up = ours.weight, ours.bias, ours.down, ours.up

    def forward(self, x: Tensor) -> Tensor:
        return (
            functional.linear(x, self.weight, self.bias)
            + functional.linear(functional.linear(x, self.down), self.up) * SCALE
        )


def padded(rows: Sequence[np.ndarray], fill: int, device: torch.device) -> Tensor:
    return rnn.pad_sequence([torch.tensor(row).long() for row in rows], batch_first=True, padding_value=fill).to(device)


def mask_of(sequences: Sequences, device: torch.device) -> tuple[Tensor, np.ndarray]:
    """The attention mask, and where each real token lies in the flattened batch."""
    mask = padded([np.ones(len(ids)) for ids in sequences.ids], 0, torch.device("cpu"))
    return mask.to(device), np.flatnonzero(mask.numpy())


class PlainEncoder(Encoder):
    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        mask, slots = mask_of(sequences, self.device)
        ids, types = padded(sequences.ids, self.tokenizer.padding, self.device), padded(sequences.types, 0, self.device)
        return self._run(ids, types, attention_mask=mask).index_select(0, torch.from_numpy(slots[rows]).to(self.device))


class PlainT5Reader(T5Reader):
    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        mask, slots = mask_of(sequences, self.device)
        states = self.model.encoder(padded(sequences.ids, 0, self.device), attention_mask=mask).last_hidden_state
        return states.flatten(0, 1).index_select(0, torch.from_numpy(slots[rows]).to(self.device))

    def first_step(self, states: Tensor, ids: Tensor, questions: Ragged) -> FirstStep:
        start = torch.full((len(questions.real), 1), self.start, device=self.device)
        memory = {"encoder_hidden_states": questions.pad(states), "encoder_attention_mask": questions.real}
        state = self.model.decoder(start, **memory, use_cache=False).last_hidden_state[:, 0]
        state = state * self.width**-0.5 if self.config.scale_decoder_outputs else state
        logits = self.model.lm_head(state).float()
        return FirstStep(
            state, logits[:, self.yes_no_ids].view(-1, 2, 2).logsumexp(2), logits.gather(1, questions.pad(ids))
        )


class PlainSharedPassageT5(SharedPassageT5):
    first_step = PlainT5Reader.first_step


class PlainSharedReading(SharedReading):
    """Reads the passage again with each question. A mask hides the question from it in the lower layers."""

    def states(self, jobs: Sequence[SharedJob]) -> Tensor:
        encoder, stack = self.encoder, self.encoder.model.encoder
        pairs = [(window, question) for job in jobs for question in job.questions for window in job.windows]
        ids = padded([np.concatenate(pair) for pair in pairs], 0, encoder.device)
        # 1 on the passage, 2 on the question, and 0 on padding.
        parts = padded([np.repeat([1, 2], list(map(len, pair))) for pair in pairs], 0, encoder.device)
        padding = (parts == 0)[:, None, None]
        unseen = (parts == 1)[:, None, :, None] & (parts == 2)[:, None, None]
        bias = stack.block[0].layer[0].SelfAttention.compute_bias(ids.shape[1], ids.shape[1]).contiguous()
        lower, upper = (torch.where(hidden, -1e9, bias) for hidden in (padding | unseen, padding))
        x, states = stack.embed_tokens(ids), []
        for number, block in enumerate(stack.block):
            x = block(x, position_bias=lower if number < encoder.apart else upper)[0]
            states = [*states, x][-encoder.layers :]
        return torch.stack([stack.final_layer_norm(x[parts > 0]) for x in states], 1)


def _fused(t5: T5, inputs: Inputs) -> tuple[Tensor, dict[str, Any]]:
    """The real tokens' states for our heads, and each example's padded candidates end to end for the decoder."""
    mask, slots = mask_of(inputs.sequences, t5.device)
    states = t5.model.encoder(padded(inputs.sequences.ids, 0, t5.device), attention_mask=mask).last_hidden_state
    ends = np.cumsum([len(ids) for ids in inputs.sequences.ids])
    cuts = np.searchsorted(ends, inputs.tokens.real.sum(1).cumsum(0).tolist())[:-1] + 1
    fused, fused_mask = (
        rnn.pad_sequence([part.flatten(0, 1) for part in whole.tensor_split(cuts.tolist())], batch_first=True)
        for whole in (states, mask)
    )
    real = states.flatten(0, 1).index_select(0, torch.from_numpy(slots).to(t5.device))
    return real, {"encoder_outputs": BaseModelOutput(last_hidden_state=fused), "attention_mask": fused_mask}


class PlainEFTNetwork(EFTNetwork):
    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        targets, (states, source) = inputs.targets, _fused(self.t5, inputs)
        logits = self.t5.model(**source, decoder_input_ids=targets.layout.pad(targets.inputs), use_cache=False).logits
        return states, targets.layout.flatten(logits).float()


class PlainEFTPipeline(EFTPipeline):
    def decode(self, batch: Batch) -> list[Any]:
        settings, network, t5 = self.settings, self.network, self.network.t5
        states, source = _fused(t5, batch.inputs)
        start = torch.full((len(batch.records), 1), t5.start, device=self.device)
        first = t5.model(**source, decoder_input_ids=start, use_cache=False).logits[:, 0].float().log_softmax(1)
        chances = network.decisions(first).exp().cpu()
        texts: list[str] = [DECISIONS[index] for index in chances.argmax(1)]
        rows = [row for row, text in enumerate(texts) if text == "inquire" or not settings.decide_first]
        if rows:
            generated = t5.model.generate(
                encoder_outputs=BaseModelOutput(last_hidden_state=source["encoder_outputs"].last_hidden_state[rows]),
                attention_mask=source["attention_mask"][rows],
                num_beams=settings.beams,
                length_penalty=settings.length_penalty,
                max_new_tokens=settings.max_answer_tokens,
                begin_suppress_tokens=[network.yes, network.no] if settings.decide_first else None,
            )
            for row, tokens in zip(rows, generated.tolist(), strict=True):
                texts[row] = t5.tokenizer.decode(tokens)
        return self.explained(batch, states, texts, chances)


class PlainBiLSTM(nn.Module):
    def __init__(self, ours: BiLSTM) -> None:
        super().__init__()
        self.dropout = ours.dropout
        self.lstm = nn.LSTM(ours.rightward.input_size, ours.rightward.hidden_size, batch_first=True, bidirectional=True)
        reverse = {f"{name}_reverse": weight for name, weight in ours.leftward.state_dict().items()}
        self.lstm.load_state_dict(ours.rightward.state_dict() | reverse)

    def forward(self, parts: Sequence[Tensor], real: Tensor | None = None) -> Tensor:
        x = self.dropout(side_by_side(parts))
        if real is None:
            return self.lstm(x)[0]
        packed = rnn.pack_padded_sequence(x.float(), real.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        return rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]


class PlainSDNetReader(SDNetReader):
    def integrate(
        self, passage: list[Tensor], question: list[Tensor], features: list[Tensor], real: Tensor
    ) -> tuple[Tensor, Tensor]:
        return super().integrate([part.expand(len(real), -1, -1) for part in passage], question, features, real)


_PLAIN_TYPES: dict[type, type] = {
    Encoder: PlainEncoder,
    T5Reader: PlainT5Reader,
    SharedPassageT5: PlainSharedPassageT5,
    EFTNetwork: PlainEFTNetwork,
    EFTPipeline: PlainEFTPipeline,
    SDNetReader: PlainSDNetReader,
}
_REPLACEMENTS: dict[type, Any] = {LoraLinear: PlainLora, BiLSTM: PlainBiLSTM}


def plain_copy(model: ZooModule) -> ZooModule:
    plain = copy.deepcopy(model)
    plain.pipeline.__class__ = _PLAIN_TYPES.get(type(plain.pipeline), type(plain.pipeline))
    for module in list(plain.modules()):
        if isinstance(module, Backbone):
            # The stock adapters need no merging.
            module.adapters = Adapters([], 0)
        if isinstance(module, Encoder):
            module.model.set_attn_implementation("sdpa")
        if isinstance(module, SDNetNetwork):
            module.encoding.shared = PlainSharedReading(module.encoder)
        module.__class__ = _PLAIN_TYPES.get(type(module), type(module))
        for name, child in module.named_children():
            if type(child) in _REPLACEMENTS:
                setattr(module, name, _REPLACEMENTS[type(child)](child).to(model.pipeline.device).train(model.training))
    return plain
