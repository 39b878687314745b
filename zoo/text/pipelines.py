"""Finds and loads spaCy pipelines. spaCy is imported only when one is needed."""

import re
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from zoo.downloads import Download, fetch
from zoo.errors import UserError
from zoo.files import atomic, cache_folder

RULE_BASED = "rules"
ENGLISH = "en_core_web_sm"
ENGLISH_WHEEL = Download(
    "https://github.com/explosion/spacy-models/releases/download/en_core_web_sm-3.8.0/"
    "en_core_web_sm-3.8.0-py3-none-any.whl",
    "1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85",
)
# spaCy keeps every word that it meets. After this many new ones, a pipeline is dropped and loaded afresh.
MAX_NEW_STRINGS = 200_000
# The tokenizer peels punctuation off a run one mark at a time, which is quadratic. A run this long is one token.
_LONG_RUN = re.compile(r"\S{200}")

_loaded: dict[str, tuple[Any, int]] = {}
"""Each pipeline, with the number of strings that it came with."""


def pipeline(name: str = RULE_BASED) -> Any:
    """`rules`, an installed spaCy model, or a model's folder. Ask for it at each use, and do not keep it."""
    nlp, own_strings = _loaded.get(name, (None, 0))
    if nlp is None or len(nlp.vocab.strings) > own_strings + MAX_NEW_STRINGS:
        nlp = _load(name)
        usual = nlp.tokenizer.token_match
        nlp.tokenizer.token_match = (lambda run: _LONG_RUN.match(run) or usual(run)) if usual else _LONG_RUN.match
        _loaded[name] = nlp, len(nlp.vocab.strings)
    return nlp


def _load(name: str) -> Any:
    import spacy
    from thinc.api import use_ops

    if name == RULE_BASED:
        return spacy.blank("en")
    # NumPy's matrix products are faster than the ones that spaCy brings.
    with use_ops("numpy", use_blis=False):
        # Loading by folder imports no package, so a name in someone else's config runs none of their code.
        return spacy.load(_folder(name))


def _folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        spec = find_spec(name) if name.isidentifier() else None
        if spec and spec.origin:
            folder = Path(spec.origin).parent
        elif name == ENGLISH:
            folder = _download_english()
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.exists():
            return config.parent
    raise UserError(f"no spaCy model '{name}': give an installed model's name, its folder, or '{RULE_BASED}'")


def _download_english() -> Path:
    root = cache_folder("spacy")
    unpacked = root / "english"
    with FileLock(root / ".lock"):
        if not unpacked.exists():
            try:
                wheel = fetch(ENGLISH_WHEEL, root)
            except OSError as error:
                raise UserError(
                    f"could not download {ENGLISH} ({error}). Install it (python -m spacy download {ENGLISH}), "
                    f"put {ENGLISH_WHEEL.url} in {root}, or give its folder as --model.annotator"
                ) from error
            with atomic(unpacked) as scratch, zipfile.ZipFile(wheel) as archive:
                archive.extractall(scratch)
    return unpacked / ENGLISH
