"""Imports point one way, and no model knows another."""

import ast
import subprocess
import sys
from pathlib import Path

import zoo
from zoo import registry

PACKAGE = Path(zoo.__file__).parent
LEVELS = {"text": 1, "tasks": 2, "data": 3, "layers": 3, "models": 4, "training": 5, "inference": 5, "cli": 6}


def test_imports_point_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("zoo."):
                theirs = tuple(node.module.split(".")[1:])
                assert theirs[0] == own[0] or LEVELS.get(theirs[0], 0) < LEVELS[own[0]], (path, node.module)
                if theirs[0] == "models" and theirs[1:2] and theirs[1] in registry.MODELS:
                    assert own[:2] == theirs[:2], (path, node.module)


def test_models_import_without_spacy_or_wandb():
    imports = ", ".join(entry.path.split(":")[0] for entry in registry.MODELS.values())
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules.update(spacy=None, wandb=None); import {imports}"], check=True
    )
