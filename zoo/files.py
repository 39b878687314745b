"""Where things are kept, and writes that either finish or leave nothing."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import xxhash

_INDEXES_KEPT = 8


def cache_folder(*parts: str) -> Path:
    root = Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_dir("zoo")).expanduser()
    # Cached features hold users' text.
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def index_folder(key: str) -> Path:
    """A folder for the search indexes of one set of texts. Only the most recently used are kept."""
    folder = cache_folder("indexes", key)
    folder.touch()
    # Another process may be clearing them too.
    with suppress(FileNotFoundError):
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_INDEXES_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
    return folder


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or a new folder, which becomes `target` only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        os.replace(scratch, target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    if target.exists() and not target.is_file():
        # A device or a pipe must be written to, and not replaced.
        target.write_text(text, encoding="utf-8")
        return
    with atomic(target.resolve()) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def digest(*values: Any) -> str:
    """A key for JSON values. It detects change; it is no defence against forgery."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(1 << 22):
            hasher.update(block)
    return hasher.hexdigest()
