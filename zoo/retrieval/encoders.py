"""The two small models of the search: one embeds text, and one reranks a shortlist."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo import hub
from zoo.errors import UserError
from zoo.layers.common import group_means, longs
from zoo.layers.devices import fast_at_bf16, send
from zoo.layers.encoder import Encoder
from zoo.layers.onnx_backbone import converted
from zoo.text.windows import Sequences

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_REVISIONS = {
    EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}
_WINDOW_TOKENS = 256
_QUERY_TOKENS = 96
_SPARE_TOKENS = 16


class Embedder:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.tokenizer, self.device = encoder, encoder.tokenizer, encoder.device

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors: the mean of each text's tokens."""
        sequences, rows = Sequences(), []
        for text, ids in zip(texts, self.tokenizer.ids(texts), strict=True):
            # Prose has four characters a token. A table of numbers has one, and must not cost four times as much.
            ids = ids[: _SPARE_TOKENS + len(text) // 3]
            placed = sequences.add_single(self.tokenizer, ids, min(_WINDOW_TOKENS, self.encoder.max_length))
            rows.append(np.concatenate([placed.prefix, placed.body, placed.suffix]))
        owners = longs(np.repeat(np.arange(len(texts)), [len(own) for own in rows]))
        with _inferring(self.device):
            means = group_means(self.encoder(sequences, np.concatenate(rows)), send(owners, self.device), len(texts))
            return functional.normalize(means.float()).cpu()


class Reranker:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.tokenizer, self.device = encoder, encoder.tokenizer, encoder.device

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        """The log-odds that each text answers the query. A long query keeps its end, and a long text its start."""
        tokenizer, limit = self.tokenizer, min(_WINDOW_TOKENS + _QUERY_TOKENS, self.encoder.max_length)
        asked, *bodies = tokenizer.ids([query, *texts])
        asked = asked[-min(_QUERY_TOKENS, limit // 2) :]
        marks = len(tokenizer.opening) + len(tokenizer.middle) + len(tokenizer.closing)
        room = min(_WINDOW_TOKENS, limit - marks - len(asked))
        sequences = Sequences()
        firsts = [sequences.add_pair(tokenizer, asked, body[:room], limit).firsts[0] for body in bodies]
        with _inferring(self.device):
            states = self.encoder(sequences, np.array(firsts))
        with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
            return self.encoder.scores(states.float()).cpu().numpy()


class SearchModels:
    """Each is loaded when a search first needs it. Documents that a model can read whole need neither."""

    def __init__(self, device: torch.device | None = None, in_onnx: bool = False) -> None:
        self.device, self.in_onnx = device or torch.device("cpu"), in_onnx
        self.embedder_name = os.environ.get("ZOO_EMBEDDER") or EMBEDDER
        self.reranker_name = os.environ.get("ZOO_RERANKER") or RERANKER

    @property
    def embedder(self) -> Embedder:
        return Embedder(_loaded("embedder", self.embedder_name, self.device, self.in_onnx))

    @property
    def reranker(self) -> Reranker:
        return Reranker(_loaded("reranker", self.reranker_name, self.device, self.in_onnx))

    def keys(self) -> tuple[Any, Any]:
        """What tells the embedder and the reranker from others, without loading them."""
        return _key(self.embedder_name), _key(self.reranker_name)


def _key(name: str) -> Any:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return [str(folder.resolve()), sorted(file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file())]
    return [name, _REVISIONS.get(name)]


@lru_cache(4)
def _loaded(role: str, name: str, device: torch.device, in_onnx: bool) -> Any:
    build = partial(Encoder, name, lora_rank=0, score_head=role == "reranker")
    try:
        # Whether a search has run must not change the random numbers that training draws.
        with hub.pinned(_REVISIONS), torch.random.fork_rng(devices=[]):
            model = converted([role, _key(name)], build) if in_onnx else build()
    except UserError as error:
        raise UserError(
            f"the search needs its {role}: {error}. Run `hf download {name}` where the hub can be reached, "
            f"or set ZOO_{role.upper()} to a folder that holds the model"
        ) from error
    if fast_at_bf16(device) and not in_onnx:
        # The head stays in full precision, since rounded scores would tie.
        model.model.to(torch.bfloat16)
    return model.to(device).eval()


@contextmanager
def _inferring(device: torch.device) -> Iterator[None]:
    in_bf16 = fast_at_bf16(device)
    with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16 if in_bf16 else None, enabled=in_bf16):
        yield
