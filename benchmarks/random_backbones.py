"""Backbones with random weights, for machines with no hub and for the tests."""

import re
import string
from collections import Counter
from pathlib import Path

import torch
import transformers

_LETTERS = string.ascii_lowercase + string.digits + string.punctuation


def common_words(text: str, count: int) -> list[str]:
    return [word for word, _ in Counter(re.findall(r"[a-z]{2,}", text.lower())).most_common(count)]


def write_encoder(
    folder: Path, words: list[str], width: int, layers: int, heads: int, kind: str = "bert", **options: object
) -> str:
    """A BERT-like model with a question-answering head."""
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
    vocabulary = [*special, *_LETTERS, *(f"##{letter}" for letter in _LETTERS), *words]
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(vocabulary)}).save_pretrained(folder)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(vocabulary), pad_token_id=1, intermediate_size=4 * width, **sizes | options
    )
    torch.manual_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(folder)
    return str(folder)


def write_t5(folder: Path, words: list[str], width: int, layers: int, heads: int, gated: bool = False) -> str:
    pieces = ["▁", *_LETTERS, *string.ascii_uppercase, *(f"▁{word}" for word in dict.fromkeys(["yes", "no", *words]))]
    vocabulary = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((piece, -5.0) for piece in pieces)]
    vocabulary += [(f"<extra_id_{i}>", 0.0) for i in (2, 1, 0)]
    transformers.T5Tokenizer(vocab=vocabulary, extra_ids=3).save_pretrained(folder)
    config = transformers.T5Config(
        vocab_size=len(vocabulary),
        d_model=width,
        d_kv=width // heads,
        d_ff=4 * width,
        num_layers=layers,
        num_heads=heads,
        feed_forward_proj="gated-gelu" if gated else "relu",
        decoder_start_token_id=0,
    )
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)
