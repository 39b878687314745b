"""Imports point one way, and no model knows another."""

import ast
import subprocess
import sys
from pathlib import Path

import zoo
from tests.support import READERS
from zoo import registry

PACKAGE = Path(zoo.__file__).parent
ORDER = ["text", "tasks", "documents", "layers", "retrieval", "datasets", "data", "models", "config", "training"]
LEVELS = {"recipes": 0.5} | {name: level for level, name in enumerate([*ORDER, "reporting", "serving", "cli"], 1)}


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
    imports = ", ".join(entry.module.rpartition(".")[0] for entry in registry.MODELS.values())
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules.update(spacy=None, wandb=None); import {imports}"], check=True
    )


def test_answering_imports_no_training_library(trained):
    runs = [str(trained(name)) for name in READERS]
    script = (
        f"import sys, zoo; [zoo.load(run).ask('Who?', 'Bo ran.') for run in {runs!r}]; "
        "print(sorted({'pytorch_lightning', 'torchmetrics', 'wandb', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
