"""Loads a pretrained network by name and decides which of its weights train."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import xxhash
from torch import Tensor, nn

from zoo.errors import UserError
from zoo.hub import MissingFile, hub_folder, revision_of
from zoo.layers import int8
from zoo.layers.lora import Adapters
from zoo.text.tokenizer import Tokenizer

_TEXT_FILES = [
    "config.json",
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "special_tokens_map.json",
    "s*piece*.model",
    "spm.model",
]
_VOCABULARY = ["tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "spm.model"]
_SAFETENSORS = ["model.safetensors", "model.safetensors.index.json"]


def backbone_folder(name: str) -> Path:
    needed = [["config.json"], _VOCABULARY]
    try:
        return hub_folder(name, [*_TEXT_FILES, "model*.safetensors*"], [*needed, _SAFETENSORS])
    except MissingFile:
        # Older repositories have only this file, which transformers reads with weights_only=True.
        return hub_folder(name, [*_TEXT_FILES, "pytorch_model.bin"], [*needed, [*_SAFETENSORS, "pytorch_model.bin"]])


def is_t5(name: str) -> bool:
    return _config(name, backbone_folder(name)).model_type == "t5"


def is_reranker(name: str) -> bool:
    config = _config(name, backbone_folder(name))
    return config.num_labels == 1 and any(
        kind.endswith("SequenceClassification") for kind in config.architectures or ()
    )


def _config(name: str, folder: Path) -> Any:
    from transformers import AutoConfig

    try:
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except ValueError as error:
        raise UserError(f"'{name}' is not a model that transformers can load without running its code") from error


@contextmanager
def _quiet_loading() -> Iterator[None]:
    """transformers would report each pretraining head that goes unused. Missing weights are checked apart."""
    from transformers.utils import logging

    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


class Graph(NamedTuple):
    """A function that can be traced, with inputs to trace it on."""

    run: Callable[..., Any]
    example: tuple[Tensor, ...]
    varying: Sequence[Sequence[int]] | None = None
    """Each input's dimensions that vary in size. By default its first, which counts tokens."""
    batched: bool = False
    """Whether it takes several questions at once, because one is too little work for the weights that it reads."""


class Backbone(nn.Module):
    """A hub model with its tokenizer."""

    model: Any
    width: int
    heads: int
    max_length: int
    embedding_width: int
    depth = 0
    layers = 0
    """How many of its top layers' states it gives. With 0, it gives the last layer's, with no axis for layers."""
    has_decoder = False
    layers_with_outliers: tuple[str, ...] = ()
    """The names of linear layers whose input is far larger at a few tokens than at the rest."""

    def __init__(self, name: str, dropout: float | None, recompute: bool) -> None:
        super().__init__()
        self.name, self.recompute, self.folder = name, recompute, backbone_folder(name)
        self.config = _config(name, self.folder)
        rates = [key for key, value in self.config.to_dict().items() if "dropout" in key and isinstance(value, float)]
        if dropout is not None:
            self.config.update(dict.fromkeys(rates, dropout))
        self.has_dropout = any(getattr(self.config, key) for key in rates)
        self.tokenizer = Tokenizer(self.folder)
        self.fingerprint = ""
        self.adapters = Adapters([], 0)

    def description(self) -> dict[str, str]:
        """What a saved model needs to fetch this backbone again, and to know that it is the same."""
        revision = revision_of(self.folder)
        return {"name": self.name, "fingerprint": self.fingerprint} | ({"revision": revision} if revision else {})

    def graphs(self) -> dict[str, Graph]:
        """What another back end must be able to run in its place. Afterwards it may be fit only for tracing."""
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        """What a network needs to know of it, beside its graphs."""
        names = ("width", "heads", "max_length", "embedding_width", "depth", "layers", "has_decoder")
        sizes = {name: getattr(self, name) for name in names}
        return {"description": self.description(), **sizes}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        return self.model.dtype

    def embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids)

    def _load(self, loader: Any) -> Any:
        with _quiet_loading():
            model, report = loader.from_pretrained(
                self.folder,
                config=self.config,
                dtype=torch.float32,
                output_loading_info=True,
                trust_remote_code=False,
                # On CUDA, transformers would otherwise download kernels from the hub and run them.
                use_kernels=False,
            )
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise UserError(f"'{self.name}' has no weights for {missing[0]}, which these settings need")
        # from_pretrained leaves a model in evaluation mode, and Lightning would keep it there.
        return model.train()

    def _tune(self, layers: list[nn.Module], lora_rank: int | None) -> None:
        """`lora_rank` None trains every weight; 0 freezes them; more freezes them and adapts `layers`."""
        hasher = xxhash.xxh3_128(self.tokenizer.fingerprint.encode())
        if lora_rank is not None:
            self.requires_grad_(False)
            # Sorted sums, so that the fingerprint survives transformers renaming or reordering its modules.
            for part in sorted(xxhash.xxh3_64_digest(p.detach().contiguous().numpy().data) for p in self.parameters()):
                hasher.update(part)
        self.fingerprint = hasher.hexdigest()
        # Longformer's projections for global attention go unused, and distributed training allows no such weights.
        unused = [module.requires_grad_(False) for name, module in self.named_modules() if name.endswith("_global")]
        if lora_rank:
            self.adapters = Adapters(layers, lora_rank, unused)

    def cast_frozen(self, dtype: torch.dtype) -> None:
        """Frozen weights need no full-precision copy, so they are cast once and not at every use."""
        for parameter in self.parameters():
            if not parameter.requires_grad and parameter.dtype != dtype:
                parameter.data = parameter.data.to(dtype)


def train_in_int8(network: nn.Module, dtype: torch.dtype) -> None:
    adapted = [module for module in network.modules() if isinstance(module, Backbone) and module.adapters.layers]
    if not (adapted and adapted[0].device.type == "cpu" and dtype == torch.float32 and int8.is_fast()):
        raise UserError("int8_training needs a lora_rank, the precision 32-true, and a CPU with AVX-512 VNNI")
    for backbone in adapted:
        backbone.adapters.trains_in_int8 = True
