"""No command destroys what it reads, or shares what it should not."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import COMMAND, DEMO, read_json, write_lines


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "data", "output"),
    [
        ("sae", "store/hotpotqa", "store/hotpotqa/dev.json"),
        ("sae", "store/hotpotqa", "store/hotpotqa/train.json"),
        ("sae", "store/hotpotqa", "store/hotpotqa/dev-predictions.json"),
        ("sae", "store/hotpotqa/dev.json", "link.json"),
        ("sae", "store/hotpotqa/dev.json", "run/model/model.json"),
        ("sae", "store/hotpotqa/dev.json", "run/config.yaml"),
        ("sdnet", "coqa", "store/coqa/coqa-dev-v1.0.json"),
        ("eft", "store/or_sharc", "store/or_sharc/id2snippet.json"),
    ],
)
@pytest.mark.parametrize("verb", ["predict", "validate"])
def test_an_output_never_replaces_an_input(verb, name, data, output, trained, refused, monkeypatch):
    shutil.copytree(trained(name), "run")
    shutil.copytree(DEMO, "store")
    Path("store/coqa/dev.json").rename("store/coqa/coqa-dev-v1.0.json")
    os.link("store/hotpotqa/dev.json", "link.json")
    monkeypatch.setenv("ZOO_DATA", "store")
    before = contents(".")
    assert "--output" in refused(verb, "--model=run", "--data", data, "--output", output)
    assert contents(".") == before


@pytest.mark.parametrize("inline", [False, True])
def test_a_fine_tuned_model_does_not_share_its_parents_rules(inline, trained, cli):
    rule = "You may fly a kite if it is windy."
    own = {"snippet": rule} if inline else {"gold_snippet_id": "kites"}
    rows = [{"utterance_id": f"u{i}", "question": f"May I fly kite {i}?", "answer": "Yes"} | own for i in range(4)]
    Path("rules.json").write_text(json.dumps({"kites": rule}))
    flags = [] if inline else ["--data.rules=rules.json"]
    cli("fit", "--model", trained("eft"), "--data", write_lines(Path("mine"), rows), *flags, "--run_dir=run")
    cli("export", "--model=run", "shared")
    assert b"Auberlin" in b"".join(contents(trained("eft") / "model").values())
    assert b"Auberlin" not in b"".join(contents("shared").values())
    assert inline or list(read_json("shared/rules.json")) == ["kites"]


def test_an_old_model_is_exported_without_its_retrievers_copy_of_the_rules(cli):
    cli("export", "--model", Path(__file__).parent / "fixtures/format1/eft", "shared")
    assert [str(path) for path in Path("shared").rglob("rules.json")] == [os.path.join("shared", "rules.json")]


def test_a_console_that_is_not_utf8_gets_the_same_json(trained):
    row = {"id": "橋🌉", "question": "Who?", "documents": ["Zoë 橋 built it."]}
    command = [
        *COMMAND,
        "predict",
        "--model",
        trained("sae"),
        "--data",
        write_lines(Path("q"), [row]),
        "--format=jsonl",
    ]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert json.loads(output.decode("cp1252"))["id"] == "橋🌉"
