"""Streams the rows of a JSON array, a JSON Lines file or a parquet file, whatever its extension."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from zoo.errors import UserError

MAX_VALUE_CHARACTERS = 128_000_000
"""For one JSON value. A file of the form `{"data": [...]}` is one value; CoQA's training file has 49 million."""
MAX_ROW_CHARACTERS = 2_000_000
MAX_NESTING = 32

_BLOCK = 1 << 22
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*")


def read_rows(path: Path, unique_keys: bool = False) -> Iterator[Any]:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    with path.open("rb") as stream:
        is_parquet = stream.read(4) == b"PAR1"
    try:
        yield from _parquet_rows(path) if is_parquet else _json_rows(path, unique_keys)
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise UserError(f"{path}: nested more than {MAX_NESTING} levels deep") from error
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error


def check_size(row: Any) -> None:
    level, characters = [row], 0
    for _ in range(MAX_NESTING):
        deeper: list[Any] = []
        for value in level:
            if isinstance(value, str):
                characters += len(value)
                if not value.isascii():
                    value.encode()  # Raises on half a surrogate pair, which JSON can spell and tokenisers cannot read.
            elif isinstance(value, list):
                deeper += value
            elif isinstance(value, dict):
                deeper += value.values()
        if characters + len(deeper) > MAX_ROW_CHARACTERS:
            raise ValueError(f"holds more than {MAX_ROW_CHARACTERS:,} characters")
        if not (level := deeper):
            return
    raise ValueError(f"nested more than {MAX_NESTING} levels deep")


def _parquet_rows(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    for batch in ParquetFile(path).iter_batches(256):
        yield from batch.to_pylist()


def _json_rows(path: Path, unique_keys: bool) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeats if unique_keys else None)
    with path.open(encoding="utf-8-sig") as stream:
        for value in _Scanner(stream).values(decoder):
            if isinstance(value, dict) and isinstance(value.get("data"), list) and "question" not in value:
                yield from value["data"]
            else:
                yield value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"the id '{key}' is used twice")
    return dict(pairs)


class _Scanner:
    """Yields top-level values, or the items of a top-level array, holding only a block of the file at a time."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.text, self.position, self.lines_dropped = stream, "", 0, 0

    def values(self, decoder: json.JSONDecoder) -> Iterator[Any]:
        in_array = False
        while letter := self._next_letter():
            if letter == ("]" if in_array else "["):
                in_array = not in_array
                self.position += 1
                continue
            try:
                value, self.position = decoder.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                line = self.lines_dropped + error.lineno
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if not (cut_short and self._read_more()):
                    raise ValueError(f"line {line} is not valid JSON: {error.msg}") from error
            else:
                yield value
        if in_array:
            raise ValueError("the JSON array is never closed; the file may have been cut short")

    def _next_letter(self) -> str:
        while True:
            gap = _BETWEEN_ROWS.match(self.text, self.position)
            self.position = gap.end() if gap else self.position
            if self.position < len(self.text) or not self._read_more():
                return self.text[self.position : self.position + 1]

    def _read_more(self) -> bool:
        pending = len(self.text) - self.position
        if pending >= MAX_VALUE_CHARACTERS:
            raise ValueError(f"one JSON value is longer than {MAX_VALUE_CHARACTERS:,} characters; use JSON Lines")
        block = self.stream.read(min(max(_BLOCK, pending), MAX_VALUE_CHARACTERS - pending))
        if block:
            self.lines_dropped += self.text.count("\n", 0, self.position)
            self.text, self.position = self.text[self.position :] + block, 0
        return bool(block)
