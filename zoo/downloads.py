"""Checksummed downloads and hub snapshots: the only code that fetches anything."""

import hashlib
import http.client
import urllib.request
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from zoo.errors import UserError
from zoo.files import atomic
from zoo.progress import progress

TIMEOUT_SECONDS = 8


class Download(NamedTuple):
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


def fetch(download: Download, folder: Path) -> Path:
    """Returns the file in `folder`, downloading it if absent. Raises `OSError` and keeps nothing on failure."""
    target = folder / download.name
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{download.name}.lock"):
        if not target.exists():
            with atomic(target) as scratch:
                _copy(download, scratch)
    return target


def _copy(download: Download, scratch: Path) -> None:
    checksum = hashlib.sha256()
    try:
        with (
            urllib.request.urlopen(download.url, timeout=TIMEOUT_SECONDS) as response,
            scratch.open("wb") as stream,
            progress(download.name, total=response.length, unit="B", unit_scale=True) as bar,
        ):
            while block := response.read(1 << 20):
                stream.write(block)
                checksum.update(block)
                bar.update(len(block))
    except http.client.HTTPException as error:
        raise OSError(repr(error)) from error
    if checksum.hexdigest() != download.sha256:
        raise OSError(f"its SHA-256 is {checksum.hexdigest()}, not {download.sha256}")


def hub_folder(name: str, patterns: list[str], needed: list[list[str]]) -> Path:
    """A local folder, or a hub repository's files. `needed` lists groups of which one file each must be there.

    A snapshot that is already complete is used without contacting the hub.
    """
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    def lacking(folder: Path) -> list[str] | None:
        return next((group for group in needed if not any((folder / file).exists() for file in group)), None)

    folder = Path(name).expanduser()
    if not folder.is_dir():
        for offline in (True, False):
            try:
                folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))
            except (OSError, HFValidationError) as error:
                if offline:
                    continue
                cause = str(error).strip().splitlines()[0]
                raise UserError(f"'{name}' is not a folder and could not be fetched from the hub: {cause}") from error
            if not lacking(folder):
                break
    if group := lacking(folder):
        raise MissingFile(f"'{name}' has no {' or '.join(group)}")
    return folder


class MissingFile(UserError):
    """A folder or hub repository exists but lacks a file."""
