"""Any BERT-like hub encoder, run without padding."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.layers.backbone import Backbone, Graph
from zoo.layers.devices import shape_free_attention
from zoo.layers.packing import Pack, attention, encode_packed, example_sequence, padding_bias
from zoo.text.windows import Sequences

_PACKED = "zoo_packed"
# Encoders that mix tokens only in attention and know position only from position_ids.
_PACKABLE = {"bert", "roberta", "xlm-roberta", "camembert", "distilbert", "electra"}


def _packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    *,
    pack: Pack,
    masks: list[Tensor],
    **options: Any,
) -> tuple[Tensor, None]:
    q, k, v = (tensor.squeeze(0).transpose(0, 1) for tensor in (query, key, value))
    return pack.attend(q * options["scaling"], k, v, masks, options["dropout"])[None], None


def _at_first_tokens(layer: Any, x: Tensor, pack: Pack) -> Tensor:
    """A BERT layer's output for the first token of each sequence. The others give only their keys and values."""
    own = layer.attention.self
    heads, dropout = (own.num_attention_heads, -1), own.dropout.p if layer.training else 0.0
    firsts = torch.cat([part[:, 0] for _, part in pack.split(x)])
    queries = (
        (own.query(firsts) * own.scaling).unflatten(1, heads)[:, :, None].split([g.sequences for g in pack.groups])
    )
    keys, values = (pack.split(project(x).unflatten(1, heads)) for project in (own.key, own.value))
    attended = [
        attention(query, key.transpose(1, 2), value.transpose(1, 2), padding_bias(group.real, x.dtype), dropout)
        for query, (group, key), (_, value) in zip(queries, keys, values, strict=True)
    ]
    return layer.feed_forward_chunk(layer.attention.output(torch.cat(attended).flatten(1), firsts))


def _span_head(whole: Any, name: str) -> nn.Module:
    if hasattr(whole, "qa_outputs"):
        return whole.qa_outputs
    if whole.config.model_type == "modernbert":
        return nn.Sequential(whole.head, whole.classifier)
    raise UserError(f"'{name}' has a kind of question-answering head that span_prior cannot use; set it to false")


def _score_head(whole: Any, name: str) -> nn.Module:
    """Families build this head in many ways, so it must be seen to give the whole model's score."""
    pooler = getattr(whole, "pooler", None) or getattr(whole.base_model, "pooler", None) or nn.Identity()
    head = nn.Sequential(pooler, getattr(whole, "classifier", nn.Identity()))
    with torch.no_grad():
        ids = example_sequence()[0][None]
        expected = whole.eval()(ids).logits
        score = head(whole.base_model(ids).last_hidden_state[:, :1])
    whole.train()
    if not (score.shape == expected.shape == (1, 1) and torch.allclose(score, expected, atol=1e-4)):
        raise UserError(f"'{name}' is not a BERT, RoBERTa, ELECTRA or DeBERTa cross-encoder with one score")
    return head


class Encoder(Backbone):
    """`span_head` keeps a pretrained reader's own head, and `score_head` that of a pretrained reranker."""

    ALL_LAYERS = 1_000

    def __init__(
        self,
        name: str,
        lora_rank: int | None,
        dropout: float | None = None,
        span_head: bool = False,
        recompute: bool = False,
        score_head: bool = False,
        layers: int = 0,
    ) -> None:
        import transformers

        super().__init__(name, dropout, recompute)
        if self.config.is_encoder_decoder:
            raise UserError(f"'{name}' is an encoder-decoder, and a BERT-like encoder is needed here")
        self.span_head: nn.Module | None = None
        self.score_head: nn.Module | None = None
        if score_head:
            whole = self._load(transformers.AutoModelForSequenceClassification)
            self.model, self.score_head = whole.base_model, _score_head(whole, name)
        elif span_head:
            whole = self._load(transformers.AutoModelForQuestionAnswering)
            self.model, self.span_head = whole.base_model, _span_head(whole, name)
        elif self.config.model_type == "dpr":
            is_context = self.config.architectures == ["DPRContextEncoder"]
            whole = self._load(transformers.DPRContextEncoder if is_context else transformers.DPRQuestionEncoder)
            self.model = whole.base_model.bert_model
        else:
            self.model = self._load(transformers.AutoModel)
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = None
        self._tune([self.model], lora_rank)

        self.width, self.heads = self.config.hidden_size, self.config.num_attention_heads
        self.embedding_width = self.model.get_input_embeddings().embedding_dim
        self.depth = self.config.num_hidden_layers
        self.layers = min(layers, self.depth)
        # RoBERTa and its kin number positions from just after the padding id.
        positions = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        padding_position = getattr(positions, "padding_idx", None)
        self._first_position = 0 if padding_position is None else padding_position + 1
        self.max_length = self.config.max_position_embeddings - self._first_position
        self._typed = getattr(self.config, "type_vocab_size", 0) > 1
        self._packable = type(self.model).config_class.model_type in _PACKABLE
        self._gives_firsts = self._packable and score_head
        if self._packable:
            transformers.AttentionInterface.register(_PACKED, _packed_attention)
            self.model.set_attn_implementation(_PACKED)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A spawned process has run no constructor. transformers knows neither our attention, nor where this class of
        # model keeps its hidden states.
        from transformers import AttentionInterface

        super().__setstate__(state)
        with torch.device("meta"):
            type(self.model)(type(self.model.config).from_dict(self.model.config.to_dict()))
        AttentionInterface.register(_PACKED, _packed_attention)

    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        """(rows, width) final states; or, if it was made with `layers`, (rows, layers, width).

        A reranker may be asked only for the first tokens of sequences.
        """
        self.adapters.merge()
        return encode_packed(self._encode, self, sequences, rows, firsts_only=self._gives_firsts)

    def scores(self, firsts: Tensor) -> Tensor:
        """The pretrained reranker's log-odds, from the states of each sequence's first token."""
        assert self.score_head
        return self.score_head(firsts[:, None])[:, 0]

    def graphs(self) -> dict[str, Graph]:
        if not self._packable:
            raise UserError(f"the onnx backend cannot run a {self.config.model_type} model; use the torch backend")
        graphs = {"states": Graph(lambda ids, types: self._encode(Pack.single(ids, types)), example_sequence())}
        states = torch.zeros(len(example_sequence()[0]), self.width)
        if self.layers:
            graphs["embed"] = Graph(self.embed, example_sequence()[:1])
        if self.span_head:
            graphs["span_head"] = Graph(self.span_head.forward, (states,))
        if self.score_head:
            graphs["scores"] = Graph(self.scores, (states,))
        return graphs

    def _encode(self, pack: Pack) -> Tensor:
        if self._packable:
            positions = pack.positions[None] + self._first_position
            masks = pack.masks(self.model.dtype)
            if self._gives_firsts:
                return self._first_states(pack, positions, masks)
            return self._run(pack.ids[None], pack.types[None], position_ids=positions, pack=pack, masks=masks)
        groups = zip(pack.split(pack.ids), pack.split(pack.types), strict=True)
        parts = []
        for (group, ids), (_, types) in groups:
            ids, types, real = (tensor[:, : self.max_length] for tensor in (ids, types, group.real))
            states = self._run(ids.masked_fill(~real, self.tokenizer.padding), types, attention_mask=real.long())
            spare = states.new_zeros(group.sequences, group.width - ids.shape[1], *states.shape[1:])
            parts.append(torch.cat([states.unflatten(0, ids.shape), spare], 1).flatten(0, 1))
        return torch.cat(parts)

    def _first_states(self, pack: Pack, positions: Tensor, masks: list[Tensor]) -> Tensor:
        types = pack.types if self._typed else torch.zeros_like(pack.types)
        x = self.model.embeddings(input_ids=pack.ids[None], token_type_ids=types[None], position_ids=positions)
        if hasattr(self.model, "embeddings_project"):
            # ELECTRA's embeddings may be narrower than its layers.
            x = self.model.embeddings_project(x)
        *lower, last = self.model.encoder.layer
        for layer in lower:
            x = layer(x, pack=pack, masks=masks)
        return _at_first_tokens(last, x[0], pack)

    def _run(self, ids: Tensor, types: Tensor, **inputs: Any) -> Tensor:
        if self._typed:
            inputs["token_type_ids"] = types
        with shape_free_attention(ids.device):
            output = self.model(input_ids=ids, output_hidden_states=self.layers > 0, **inputs)
        states = torch.stack(output.hidden_states[-self.layers :], 2) if self.layers else output.last_hidden_state
        return states.flatten(0, 1)
