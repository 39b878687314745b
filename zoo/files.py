"""Where things are kept, and writes that either finish or leave nothing."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import xxhash

_INDEXES_KEPT = 8


def cache_folder(kind: str, *parts: str) -> Path:
    """A folder in the cache that only its owner can enter, since it may hold users' text."""
    root = Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_dir("zoo")).expanduser()
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    # The root may be a folder that others use too, so it is our folders inside it that are closed.
    (root / kind).mkdir(exist_ok=True, mode=0o700)
    if (root / kind).stat().st_mode & 0o077:
        (root / kind).chmod(0o700)
    folder = root.joinpath(kind, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def optional_cache(kind: str, *parts: str) -> Path | None:
    """For work that can be done again: None where the cache cannot be written to."""
    try:
        folder = cache_folder(kind, *parts)
        # Proves that it can be written to, and marks it as recently used.
        tempfile.TemporaryFile(dir=folder).close()
        folder.touch()
    except OSError:
        return None
    return folder


def index_folder(key: str) -> Path | None:
    """A folder for the search indexes of one set of texts."""
    return recent_folder("indexes", key, _INDEXES_KEPT)


def recent_folder(kind: str, key: str, kept: int) -> Path | None:
    """A folder in the cache. Of those of its kind, only the most recently used are kept."""
    if folder := optional_cache(kind, key):
        # Another process may be clearing them too.
        with suppress(FileNotFoundError):
            for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-kept]:
                shutil.rmtree(old, ignore_errors=True)
    return folder


def cached[T](
    path: Path | None, read: Callable[[Path], T], build: Callable[[], T], write: Callable[[T, Path], Any]
) -> T:
    """The entry at `path`, built afresh if it is absent or damaged. Failing to store it costs only time."""
    if path and path.exists():
        # A file cut short fails in as many ways as there are libraries to read it.
        with suppress(Exception):
            return read(path)
        remove(path)
    value = build()
    if path:
        with suppress(Exception), atomic(path) as scratch:
            write(value, scratch)
    return value


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there and can be deleted."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or a new folder, which becomes `target` only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        os.replace(scratch, target)
    finally:
        remove(scratch)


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
