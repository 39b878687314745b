"""The notebooks run here on tiny models: a local folder is found before a shipped model of the same name."""

import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import zoo
from tests.support import READERS, ROOT, tiny_settings


def test_each_notebook_runs_and_shows_something(trained):
    shutil.copytree(ROOT / "examples", "examples")
    Path("notebooks").mkdir()
    for model in READERS:
        Path("notebooks", f"{model}-small").symlink_to(trained(model))
    cells = {name: nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4).cells for name in ["quick_start", *READERS]}
    # One kernel imports the libraries once. Its names are cleared between the notebooks.
    joined = nbformat.v4.new_notebook()
    joined.cells = [cell for own in cells.values() for cell in [nbformat.v4.new_code_cell("%reset -f"), *own]]
    NotebookClient(joined, timeout=120, resources={"metadata": {"path": "notebooks"}}).execute()
    for name, own in cells.items():
        kinds = {kind for cell in own for output in cell.get("outputs", []) for kind in output.get("data", {})}
        assert "text/html" in kinds and ("image/png" in kinds or name == "quick_start"), name


def test_the_experiment_notebook_trains_and_compares_two_runs(backbones):
    notebook = nbformat.read(ROOT / "notebooks" / "experiment.ipynb", 4)
    (settings,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    settings.source += f"\nSETTINGS, STEPS = {tiny_settings('sae', backbones)!r}, 2"
    NotebookClient(notebook, timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert any("joint_f1" in output.get("text", "") and "attention" in output["text"] for output in outputs)


@pytest.mark.parametrize(("name", "documents"), [("sae", "notes"), ("eft", "rules"), ("sdnet", "story.txt")])
def test_inspect_labels_every_value_and_agrees_with_ask(name, documents, trained):
    reader, asked = zoo.load(trained(name)), ("Who built it?", ROOT / "examples" / documents)
    inside, answer = reader.inspect(*asked), reader.ask(*asked)
    assert all(matrix.values.shape == (len(matrix.rows), len(matrix.columns)) for matrix in inside.values())
    if name == "sae":
        assert answer.evidence and {item.text for item in answer.evidence} <= set(inside["support"].rows)
        likely = [
            row for row, (chance,) in zip(inside["support"].rows, inside["support"].values, strict=True) if chance > 0.5
        ]
        assert set(likely) <= {item.text for item in answer.evidence}
    elif name == "eft":
        states = np.array(inside["conditions"].columns)[inside["conditions"].values.argmax(1)]
        assert states.tolist() == [item.state for item in answer.conditions]
    else:
        assert inside["attention_1"].columns == ["[Q]", "Who", "built", "it", "?"]
        assert inside["attention_1"].values.sum(1) == pytest.approx(1, abs=0.02)
