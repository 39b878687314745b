"""Files from a Hugging Face repository, at the revision that a saved model was trained on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from zoo.downloads import first_line
from zoo.errors import UserError

_pinned: ContextVar[Mapping[str, str] | None] = ContextVar("pinned", default=None)


class MissingFile(UserError):
    """A folder or hub repository exists but lacks a file."""


@contextmanager
def pinned(revisions: Mapping[str, str]) -> Iterator[None]:
    """Within the block, each named repository is fetched at its given commit."""
    token = _pinned.set(revisions)
    try:
        yield
    finally:
        _pinned.reset(token)


def revision_of(folder: Path) -> str | None:
    """The commit of a folder in the hub's cache; None for any other folder."""
    return folder.name if folder.parent.name == "snapshots" else None


def hub_folder(name: str, patterns: list[str], needed: list[list[str]]) -> Path:
    """A local folder, or a hub repository's files. `needed` lists groups of which one file each must be there."""

    def lacking(folder: Path) -> list[str] | None:
        return next((group for group in needed if not any((folder / file).exists() for file in group)), None)

    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _snapshot(name, patterns, lambda folder: not lacking(folder))
    if group := lacking(folder):
        raise MissingFile(f"'{name}' has no {' or '.join(group)}")
    return folder


def _snapshot(name: str, patterns: list[str], is_complete: Callable[[Path], bool]) -> Path:
    """A complete snapshot in the cache is used without contacting the hub.

    Where a pinned commit cannot be had, as from a mirror, another one is tried: the backbone's fingerprint then shows
    whether it is the same model.
    """
    from huggingface_hub import snapshot_download

    commit = (_pinned.get() or {}).get(name)
    cached = [
        folder
        for folder in _cached_snapshots(name)
        if is_complete(folder) and not _was_cut_short(name, folder, patterns)
    ]
    for revision in [commit, None] if commit else [None]:
        if found := [folder for folder in cached if revision in (None, folder.name)]:
            return found[0]
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
        except Exception as error:
            # The HTTP library's errors are not OSErrors, and which library that is depends on the release.
            failure = error
    raise UserError(f"'{name}' is not a folder and could not be fetched from the hub: {first_line(failure)}")


def _was_cut_short(name: str, snapshot: Path, patterns: list[str]) -> bool:
    """An interrupted download can leave enough files to seem whole. The hub's client keeps a list of them all."""
    from huggingface_hub import errors, snapshot_download

    try:
        snapshot_download(name, revision=snapshot.name, allow_patterns=patterns, local_files_only=True)
    except errors.LocalEntryNotFoundError:
        return True
    return False


def _cached_snapshots(name: str) -> list[Path]:
    """The main branch first, then the newest. A snapshot that was fetched by its commit has no branch."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    branch = repository / "refs" / "main"
    main = branch.read_text().strip() if branch.is_file() else None
    return sorted(repository.glob("snapshots/*"), key=lambda path: (path.name != main, -path.stat().st_mtime))
