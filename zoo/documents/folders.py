"""Lists the files of a folder, and says what was left out and why."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from zoo.documents.reading import SUFFIXES, name_of
from zoo.errors import UserError

MAX_FILES = 100_000


class LeftOut(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Listing(NamedTuple):
    files: list[Path]
    left_out: list[LeftOut]


def list_folder(folder: Path, suffixes: Collection[str] = SUFFIXES) -> Listing:
    """Files at any depth, in order of path. Hidden files and an editor's lock files are not documents.

    Links to folders are followed, and each folder is read once however many ways lead to it.
    """
    files, left_out = walk_folder(folder, suffixes)
    return Listing([Path(path) for path in files], left_out)


def walk_folder(folder: Path, suffixes: Collection[str] = SUFFIXES) -> tuple[list[str], list[LeftOut]]:
    """`list_folder` with paths as strings, which is twice as fast."""
    files: list[str] = []
    left_out: list[LeftOut] = []
    seen: dict[tuple[int, int], str] = {}
    folders, links = [str(folder)], list[str]()
    while folders or links:
        # Links come last, so that a folder goes by its own name if it can.
        current = (folders or links).pop()
        try:
            stat = os.stat(current)
            first_name = seen.setdefault((stat.st_dev, stat.st_ino), current)
            if first_name != current:
                left_out.append(LeftOut(name_of(current), f"a link to {name_of(first_name)}, which is read already"))
                continue
            with os.scandir(current) as found:
                entries = sorted(found, key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            if current == str(folder):
                raise UserError(f"{name_of(folder)}: {error.strerror}") from error
            left_out.append(LeftOut(name_of(current), f"could not be opened: {error.strerror}"))
            continue
        for entry in entries:
            if entry.name.startswith((".", "~$")):
                continue
            path = entry.name if current == "." else entry.path
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):
                if reason := _why_not(entry, suffixes):
                    left_out.append(LeftOut(name_of(path), reason))
                else:
                    files.append(path)
            elif not entry.is_symlink():
                folders.append(path)
            elif _is_above(path, folder):
                left_out.append(LeftOut(name_of(path), "a link to a folder that holds it"))
            else:
                links.append(path)
        if len(files) > MAX_FILES:
            raise UserError(f"{name_of(folder)}: more than {MAX_FILES:,} files; split it")
    return sorted(files), sorted(left_out)


def _is_above(link: str, folder: Path) -> bool:
    """Following a link to `..` or `/` would read the folder's neighbours, which nobody asked for."""
    return folder.resolve().is_relative_to(os.path.realpath(link))


def _why_not(entry: os.DirEntry[str], suffixes: Collection[str]) -> str | None:
    if entry.is_symlink() and not os.path.exists(entry.path):
        return "a link that leads nowhere, or back to itself"
    if not entry.is_file():
        return "not a regular file"
    suffix = os.path.splitext(entry.name)[1].lower()
    if suffix not in suffixes:
        return f"{name_of(suffix)} files are not read" if suffix else "it has no extension to tell its type"
    return None
