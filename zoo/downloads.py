"""Checksummed downloads of single files. `huggingface_hub` does the transfer, with its retries and proxy settings."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

HUB = "https://huggingface.co"


class Download(NamedTuple):
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fetch(download: Download, folder: Path) -> Path:
    """Returns the file in `folder`, downloading it if absent. Raises `OSError`; the next call continues a cut one."""
    target, partial = folder / download.name, folder / f".{download.name}.incomplete"
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{download.name}.lock"):
        if target.exists():
            return target
        if not (partial.exists() and sha256_of(partial) == download.sha256):
            _transfer(download.url, partial)
        if (found := sha256_of(partial)) != download.sha256:
            partial.unlink()
            raise OSError(f"its SHA-256 is {found}, not {download.sha256}")
        partial.replace(target)
    return target


def _transfer(url: str, partial: Path) -> None:
    from huggingface_hub import constants
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers

    # Only the hub, or the mirror that HF_ENDPOINT names, is sent the user's token.
    on_hub = url.startswith(f"{HUB}/")
    address = constants.ENDPOINT + url.removeprefix(HUB) if on_hub else url
    try:
        with partial.open("ab") as stream:
            http_get(address, stream, resume_size=stream.tell(), headers=build_hf_headers() if on_hub else None)
    except Exception as error:
        # The HTTP library's errors are not OSErrors, and which library that is depends on the release.
        refused = getattr(getattr(error, "response", None), "status_code", None) == 416
        if partial.exists() and (refused or not partial.stat().st_size):
            partial.unlink()
        raise OSError(first_line(error)) from error


def first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
