"""Text to tokens, for any hub tokenizer."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from zoo.errors import UserError
from zoo.files import digest

_ARRAYS = ("opening", "middle", "closing", "_plain")
_ODD_SPACE = re.compile(r"[^\S \n]")


def _plain_spaces(text: str) -> str:
    """Byte-level tokenizers would read CRLF and no-break spaces as rare symbols. Only CRLF changes the length."""
    return text if text.isprintable() else _ODD_SPACE.sub(" ", text.replace("\r\n", "\n"))


class Tokens(NamedTuple):
    """Token ids with the characters that each covers."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class Tokenizer:
    """Users' text never yields a special token: `[SEP]` or `<extra_id_0>` in a document is ordinary text."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._backend: tokenizers.Tokenizer = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.unknown: int = tokenizer.unk_token_id or 0
        self.padding: int = tokenizer.pad_token_id or 0
        # A unigram vocabulary can still spell a special token as a single token.
        self._plain = np.arange(self._backend.get_vocab_size(), dtype=np.int32)
        self._plain[[i for i, token in self._backend.get_added_tokens_decoder().items() if token.special]] = (
            self.unknown
        )
        self.fingerprint = digest(json.dumps(self._backend.get_vocab(), sort_keys=True))

        probe = self._backend.encode("a", "a")
        first = [i for i, owner in enumerate(probe.sequence_ids) if owner == 0]
        second = [i for i, owner in enumerate(probe.sequence_ids) if owner == 1]
        ids = np.array(probe.ids, dtype=np.int32)
        self.opening, self.middle, self.closing = ids[: first[0]], ids[first[-1] + 1 : second[0]], ids[second[-1] + 1 :]
        self.second_type: int = probe.type_ids[second[0]]

    def as_json(self) -> str:
        """All of it, so that `from_json` needs no `transformers`."""
        marks = {name: getattr(self, name).tolist() for name in _ARRAYS}
        plain = {name: value for name, value in vars(self).items() if isinstance(value, int | str)}
        return json.dumps(plain | marks | {"_backend": self._backend.to_str()})

    @classmethod
    def from_json(cls, text: str) -> "Tokenizer":
        state, tokenizer = json.loads(text), cls.__new__(cls)
        arrays = {name: np.array(state[name], np.int32) for name in _ARRAYS}
        tokenizer.__setstate__(state | arrays | {"_backend": tokenizers.Tokenizer.from_str(state["_backend"])})
        return tokenizer

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copied or unpickled back end forgets this setting.
        vars(self).update(state)
        self._backend.encode_special_tokens = True

    def ids(self, texts: Sequence[str]) -> list[np.ndarray]:
        encoded = self._backend.encode_batch_fast(list(map(_plain_spaces, texts)), add_special_tokens=False)
        return list(map(self._ids, encoded))

    def with_offsets(self, texts: Sequence[str]) -> list[Tokens]:
        found = []
        encoded = self._backend.encode_batch(list(map(_plain_spaces, texts)), add_special_tokens=False)
        for text, item in zip(texts, encoded, strict=True):
            offsets = np.array(item.offsets, dtype=np.int32).reshape(-1, 2).T
            dropped = [match.start() - count for count, match in enumerate(re.finditer("\r\n", text))]
            found.append(Tokens(self._ids(item), *(offsets + np.searchsorted(dropped, offsets).astype(np.int32))))
        return found

    def special(self, token: str) -> int:
        number = self._backend.token_to_id(token)
        if number is None:
            raise UserError(f"the backbone's vocabulary has no {token} token")
        return number

    def decode(self, ids: Sequence[int]) -> str:
        return self._backend.decode(list(ids), skip_special_tokens=True).strip()

    def _ids(self, encoding: tokenizers.Encoding) -> np.ndarray:
        return self._plain[encoding.ids]


def is_boundary(text: str, position: int) -> bool:
    """Whether `position` lies between words. Scripts written without spaces have a boundary at every character."""
    if not 0 < position < len(text):
        return True
    pair = text[position - 1 : position + 1]
    return not pair.isalnum() or any(letter >= "\u2e80" or "\u0e00" <= letter <= "\u0eff" for letter in pair)


def occurrences(text: str, phrase: str) -> list[int]:
    """Where `phrase` stands in `text` as whole words."""
    found = []
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        if is_boundary(text, start) and is_boundary(text, start + len(phrase)):
            found.append(start)
        start = text.find(phrase, start + 1)
    return found
