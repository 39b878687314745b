"""The rows of a JSON, JSON Lines, parquet or Arrow file, whatever its extension, or of a spreadsheet's CSV."""

import codecs
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from zoo.errors import UserError

MAX_ROW_CHARACTERS = 2_000_000
MAX_NESTING = 32
MAX_BYTES_AT_ONCE = 64_000_000
"""A JSON file up to this size is parsed whole, which is faster and can name a bad line. A larger one is streamed."""

SPREADSHEET_SUFFIXES = frozenset({".csv", ".tsv"})
SUFFIXES = SPREADSHEET_SUFFIXES | {".json", ".jsonl", ".ndjson", ".parquet", ".arrow"}
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


def read_rows(path: Path, unique_keys: bool = False) -> Iterator[Any]:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    with path.open("rb") as stream:
        opening = stream.read(6)
    try:
        if opening.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
            yield from _table_rows(path, opening)
        elif path.suffix.lower() in SPREADSHEET_SUFFIXES:
            yield from _spreadsheet_rows(path)
        elif path.stat().st_size > MAX_BYTES_AT_ONCE:
            yield from _streamed_rows(path)
        else:
            yield from _json_rows(path.read_text(encoding="utf-8-sig"), unique_keys)
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: line {error.lineno} is not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise UserError(f"{path}: {_TOO_DEEP}") from error
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from error


def check_size(row: Any) -> None:
    level, characters = [row], 0
    for _ in range(MAX_NESTING):
        deeper: list[Any] = []
        for value in level:
            if isinstance(value, str):
                characters += len(value)
                if not value.isascii():
                    value.encode()  # Raises on half a surrogate pair, which JSON can spell and tokenizers cannot read.
            elif isinstance(value, list):
                deeper += value
            elif isinstance(value, dict):
                deeper += value.values()
        if characters + len(deeper) > MAX_ROW_CHARACTERS:
            raise ValueError(f"holds more than {MAX_ROW_CHARACTERS:,} characters")
        if not (level := deeper):
            return
    raise ValueError(_TOO_DEEP)


def _table_rows(path: Path, opening: bytes) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with pa.memory_map(str(path)) as file:
        if opening.startswith(b"PAR1"):
            batches = ParquetFile(file).iter_batches(256)
        else:
            # `datasets` saves Arrow's stream format.
            open_table = pa.ipc.open_file if opening == b"ARROW1" else pa.ipc.open_stream
            batches = open_table(file).read_all().to_batches(256)
        for batch in batches:
            yield from batch.to_pylist()


def _json_rows(text: str, unique_keys: bool) -> Iterator[Any]:
    """Values may follow one another, as in JSON Lines. An array, or an object's `data` array, gives its items."""
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeats if unique_keys else None)
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        if isinstance(value, dict) and isinstance(value.get("data"), list) and "question" not in value:
            value = value["data"]
        yield from value if isinstance(value, list) else [value]


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"the id '{key}' is used twice")
    return dict(pairs)


class _Metered:
    """A stream that refuses to be read far past the last finished row."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.row_start = stream, 0

    def read(self, size: int) -> bytes:
        if self.stream.tell() - self.row_start > MAX_BYTES_AT_ONCE:
            raise ValueError(f"one record is longer than {MAX_BYTES_AT_ONCE:,} bytes; split it, and use JSON Lines")
        return self.stream.read(size)


def _streamed_rows(path: Path) -> Iterator[Any]:
    """The same rows as `_json_rows`. ijson's own `items` would take quadratic memory on deep nesting."""
    import ijson

    with path.open("rb") as stream:
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        source, row = _Metered(stream), ijson.ObjectBuilder()
        events = ijson.basic_parse(source, multiple_values=True, use_float=True, buf_size=1 << 20)
        depth, row_depth, key, wraps_rows = 0, 0, None, False
        try:
            for event, value in events:
                depth += (event in ("start_map", "start_array")) - (event in ("end_map", "end_array"))
                if depth > MAX_NESTING + 2:
                    raise ValueError(_TOO_DEEP)
                key = value if event == "map_key" else key
                opens_rows = depth == 1 or (depth == 2 and key == "data" and "question" not in row.value)
                if event == "start_array" and not row_depth and opens_rows:
                    row_depth, wraps_rows, row = depth, depth == 2, ijson.ObjectBuilder()
                elif depth < row_depth:
                    row_depth = 0
                elif wraps_rows and not row_depth:
                    # What follows the rows in their wrapper, such as a version.
                    wraps_rows = depth > 0
                else:
                    row.event(event, value)
                    if depth == row_depth:
                        yield row.value
                        row, source.row_start = ijson.ObjectBuilder(), stream.tell()
        except ijson.JSONError as error:
            raise ValueError(f"not valid JSON: {' '.join(str(error).split())[:160]}") from error


def _spreadsheet_rows(path: Path) -> Iterator[dict[str, str]]:
    """The header is the first row that has a `question` column, in any letter case. An empty cell is empty text."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        for separator in ",;\t|":
            stream.seek(0)
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=separator != "\t")
            # A title or a note may stand above the header.
            candidates = (
                ["_".join(cell.lower().split()) for cell in cells] for _, cells in zip(range(20), reader, strict=False)
            )
            if header := next((names for names in candidates if "question" in names and len(names) > 1), None):
                break
        else:
            stream.seek(0)
            reader = csv.reader(stream)
            header = next(([name.strip().lower() for name in cells] for cells in reader if any(cells)), [])
            if header != ["question"]:
                raise ValueError("no row of column names with 'question' among them")
        _refuse_repeated_columns(header)
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header; quote text that holds commas")
            if any(cell.strip() for cell in cells):
                cells += [""] * (len(header) - len(cells))
                if not cells[header.index("question")].strip():
                    raise ValueError(f"line {reader.line_num} has no question")
                yield {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}


def _refuse_repeated_columns(header: list[str]) -> None:
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise ValueError(f"two columns are named '{name}'")
