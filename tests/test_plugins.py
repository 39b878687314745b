"""Models, presets and data sets from outside the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import zoo
from tests.support import COMMAND, DEMO, ROOT, read_json, tiny_flags, tiny_settings, write_lines

EXAMPLE = ROOT / "examples/cite"
SUBCLASS = """
import torch, zoo

open("imported", "w").close()

class MySAE(zoo.SAE):
    def __init__(self, *args, scale: float = 1.0, **settings):
        super().__init__(*args, **settings)
        self.scale, self.shift = scale, torch.nn.Parameter(torch.ones(()))

    def losses(self, batch):
        return {"loss": self.scale * super().losses(batch)["loss"] + self.shift**2}
"""


def test_the_guide_shows_the_examples_own_code():
    blocks = re.findall(r"```(?:python|toml)\n(.*?)```", (ROOT / "docs/adding-a-model.md").read_text(), re.DOTALL)
    files = [path.read_text() for path in EXAMPLE.rglob("*") if path.suffix in (".py", ".toml")]
    assert len(blocks) >= 3 and all(any(block in text for text in files) for block in blocks)


def test_the_guides_package_is_installed_and_trains_on_its_own_data_set(backbones):
    shutil.copytree(EXAMPLE, "source")
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target=site", "./source"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    notes = {"Tarn Works": "Tarn Works built the bridge.", "Orsa": "The Orsa is a river."}
    Path("store/quiz").mkdir(parents=True)
    for split in ("train", "dev"):
        rows = [{"clue": f"Who built {split} {i}?", "notes": notes, "solution": "Tarn Works"} for i in range(16)]
        write_lines(Path(f"store/quiz/{split}.jsonl"), rows)
    encoder = f"--model.encoder={backbones / 'bert'}"
    commands = [
        ["list"],
        ["fit", "--model=cite", "--data=demo", "--run_dir=run", encoder],
        ["validate", "--model=run", "--data=demo", "--model.cited=3"],
        ["ask", "--model=run", f"--docs={ROOT / 'examples/notes'}", "Who built the bridge?"],
        ["export", "--model=run", "exported"],
        [
            "fit",
            "--model=cite",
            "--data=quiz",
            "--run_dir=quiz-run",
            "--model.lr=0.02",
            "--ablation=one_sentence",
            encoder,
        ],
        ["validate", "--model=quiz-run", "--data=store/quiz/dev.jsonl", "--output=answers.json"],
        ["score", "--data=quiz", "store/quiz/dev.jsonl", "answers.json", "--json"],
        ["fit", "--model=sdnet", "--data=quiz", "--trainer.max_steps=1", *tiny_flags("sdnet", backbones)],
        ["report", "run", "quiz-run"],
    ]
    program = f"from zoo.cli.main import run; assert not any(map(run, {commands!r}))"
    environment = os.environ | {"PYTHONPATH": "site", "ZOO_DATA": "store"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert all(
        text in result.stdout for text in ("cite.model.Cite", "support_f1", ".md (", '{"solved": 100.0}', "## cite")
    )
    assert read_json("quiz-run/metrics.json") == {"solved": 100}


def test_a_subclass_inherits_presets_and_is_imported_only_with_consent(backbones, cli, refused):
    Path("my_package.py").write_text(SUBCLASS)
    flags = ["--data=demo", "--run_dir=run", "--model.scale=2", "--trainer.max_steps=2", *tiny_flags("sae", backbones)]
    subprocess.run([*COMMAND, "fit", "--model", "my_package.MySAE", *flags], check=True)
    settings = read_json("run/model/model.json")["settings"]
    assert settings["scale"] == 2 and settings["chain"]
    Path("imported").unlink()

    for command in ("validate --model run --data demo", "fit --config run/config.yaml", "fit --resume run"):
        assert "--allow my_package" in refused(*command.split())
    with pytest.raises(zoo.UserError, match="allow="):
        zoo.load("run")
    assert "## my_package.MySAE" in cli("report", "run").out
    cli("export", "--model=run", "exported")
    assert not Path("imported").exists()

    validate = ["validate", "--model=run", "--data=demo", "--json", "--trainer.precision=32", "--allow=my_package"]
    assert json.loads(cli(*validate).out) == read_json("run/metrics.json")
    assert zoo.load("exported", allow="my_package").ask("Who?", "Bo ran.").evidence


def test_a_subclass_saves_from_python(backbones):
    class Local(zoo.SAE):
        pass

    Local(preset="small", **tiny_settings("sae", backbones)).save("saved")
    assert read_json("saved/model.json")["architecture"].endswith("Local")


def test_a_preset_an_ablation_and_a_data_set_may_be_yaml_files(backbones, cli):
    shutil.copytree(DEMO / "hotpotqa", "files")
    Path("mine.yaml").write_text("preset: small\nmodel: {hops: 1}\ntrainer: {max_steps: 1}")
    Path("flat.yaml").write_text("model: {pooling: mean}")
    Path("set.yaml").write_text("name: bridges\ncredit: Ours, CC0\ntrain: files/train.json\ndev: files/dev.json")
    flags = ["--preset=mine.yaml", "--ablation=flat.yaml", "--data=set.yaml", *tiny_flags("sae", backbones)]
    cli("fit", "--model=sae", *flags, "--run_dir=run")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (config["preset"], config["ablation"]) == ("mine", ["flat"])
    assert {"hops": 1, "pooling": "mean", "chain": True}.items() <= config["model"].items()
    assert read_json("run/model/model.json")["card"]["credits"] == {"bridges": "Ours, CC0"}
    for name in ("mine.yaml", "flat.yaml"):
        Path(name).unlink()
    assert "already finished" in cli("fit", "--resume=run").err


def test_a_package_adds_presets_to_one_of_our_models(cli, monkeypatch, tmp_path):
    for folder, name, text in (
        ("more_presets", "tiny.yaml", "model: {hops: 1}"),
        ("more-1.dist-info", "METADATA", "Name: more\nVersion: 1"),
        ("more-1.dist-info", "entry_points.txt", "[zoo.configs]\nsae = more_presets"),
    ):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert yaml.safe_load(cli("fit", "--model=sae", "--preset=tiny", "--print_config").out)["model"]["hops"] == 1
