"""Reads a set of rules: a JSON object of id to text, or a folder of text files."""

import logging
from pathlib import Path

from zoo.documents import TEXT_SUFFIXES, list_folder, read_text
from zoo.errors import UserError
from zoo.rows import read_rows
from zoo.tasks.rules.records import MAX_RULE_CHARACTERS
from zoo.tasks.types import Collection, Passage


def read_rules(path: Path) -> Collection:
    """A file in a folder is one rule, and its path without the extension is its id."""
    if path.is_dir():
        files, left_out = list_folder(path, TEXT_SUFFIXES)
        for item in left_out:
            logging.getLogger("zoo").warning(f"left out {item}")
        pairs = [(file.relative_to(path).with_suffix("").as_posix(), read_text(file)) for file in files]
    elif path.suffix.lower() in TEXT_SUFFIXES and not read_text(path).lstrip().startswith("{"):
        pairs = [(path.stem, read_text(path))]
    else:
        rows = list(read_rows(path, unique_keys=True))
        if not all(isinstance(row, dict) for row in rows):
            raise UserError(f"{path}: rules must be a JSON object of id to text")
        pairs = [pair for row in rows for pair in row.items()]
    rules: Collection = {}
    for name, text in pairs:
        if not isinstance(text, str) or len(text) > MAX_RULE_CHARACTERS:
            raise UserError(f"{path}: rule '{name}' must be text of at most {MAX_RULE_CHARACTERS:,} characters")
        if name in rules:
            raise UserError(f"{path}: the rule id '{name}' is used twice")
        rules[name] = Passage(document=name, text=text.encode(errors="replace").decode())
    if not rules:
        raise UserError(f"{path}: holds no rules")
    return rules
