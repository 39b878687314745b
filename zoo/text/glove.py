"""GloVe vectors, converted once to a memory-mapped table so that any word can be looked up at any time."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock

from zoo.errors import UserError
from zoo.files import atomic, cache_folder, digest, file_digest, remove
from zoo.hub import hub_folder
from zoo.progress import progress
from zoo.text.words import word_hash

HUB_REPOSITORY = "stanfordnlp/glove"
HUB_FILES = {"glove.840B.300d": "glove.840B.300d.zip", "glove.6B.300d": "glove.6B.zip"}


class GloVe:
    def __init__(self, source: str) -> None:
        """`source` is a name in `HUB_FILES`, a text file, or a zip file that holds one."""
        path = _locate(source)
        stat = path.stat()
        self.folder = cache_folder("glove") / digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns)
        with FileLock(self.folder.with_suffix(".lock")):
            try:
                self._open()
            except (OSError, ValueError, EOFError):
                # Not converted yet, or cut short.
                remove(self.folder)
                with atomic(self.folder) as scratch:
                    _convert(path, scratch)
                self._open()

    def _open(self) -> None:
        self.fingerprint = (self.folder / "fingerprint").read_text()
        self._hashes, self._rows = np.load(self.folder / "index.npy")
        self.width = int((self.folder / "width").read_text())
        self._vectors = np.memmap(self.folder / "vectors", np.float32, "r").reshape(-1, self.width)
        if len(self._vectors) <= self._rows.max() or not self.fingerprint:
            raise EOFError

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.folder = state["folder"]
        self._open()

    def vectors(self, cased: np.ndarray, lower: np.ndarray) -> np.ndarray:
        """The vector of each word as written, else in lower case, else zeros."""
        result = np.zeros((len(cased), self.width), np.float32)
        for hashes in (lower, cased):
            places = np.searchsorted(self._hashes, hashes) % len(self._hashes)
            found = self._hashes[places] == hashes
            result[found] = self._vectors[self._rows[places[found]]]
        return result


def _locate(source: str) -> Path:
    if source in HUB_FILES:
        name = HUB_FILES[source]
        try:
            return hub_folder(HUB_REPOSITORY, [name], [[name]]) / name
        except UserError as error:
            raise UserError(
                f"{error}. Get {name} from the GloVe project and give its path as --model.word_vectors"
            ) from error
    if not (path := Path(source).expanduser()).is_file():
        raise UserError(f"--model.word_vectors {source}: give a GloVe file, encoder, or {' or '.join(HUB_FILES)}")
    return path


@contextmanager
def _text(path: Path) -> Iterator[IO[bytes]]:
    if not zipfile.is_zipfile(path):
        with path.open("rb") as stream:
            yield stream
        return
    # The 6B archive has several widths, and its largest file is the widest.
    with (
        zipfile.ZipFile(path) as archive,
        archive.open(max(archive.infolist(), key=lambda item: item.file_size)) as member,
    ):
        yield member


def _convert(path: Path, folder: Path) -> None:
    folder.mkdir()
    hashes, width = [], 0
    with _text(path) as stream, (folder / "vectors").open("wb") as output:
        lines = io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="\n")
        for number, line in enumerate(progress(f"Converting {path.name}", iterable=lines, unit=" words"), 1):
            if not (line := line.rstrip()):
                continue
            width = width or line.count(" ")
            # Some tokens hold spaces, so a row is split from the right.
            word, *values = line.rsplit(" ", width)
            try:
                output.write(np.array(values, np.float32).reshape(max(width, 2)).tobytes())
            except ValueError as error:
                raise UserError(f"{path}: line {number} is not a word followed by {width} numbers") from error
            hashes.append(word_hash(word))
    if not hashes:
        raise UserError(f"{path}: holds no word vectors")
    np.save(folder / "index.npy", np.stack(np.unique(np.array(hashes, np.int64), return_index=True)))
    (folder / "width").write_text(str(width))
    (folder / "fingerprint").write_text(digest(file_digest(folder / "index.npy"), file_digest(folder / "vectors")))
