import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def test_the_manual_adds_a_model(backbones):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/adding-a-model.md").read_text(), re.DOTALL))
    shutil.copytree(ROOT / "zoo", "zoo", ignore=shutil.ignore_patterns("pretrained"))
    for name, kind in (("zoo/models/cite/module.py", "python"), ("configs/cite/small.yaml", "yaml")):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(blocks[kind])
    registry = Path("zoo/registry.py")
    registry.write_text(registry.read_text().replace("MODELS = {\n", "MODELS = {\n" + blocks["text"]))
    commands = [
        ["fit", "--model=cite", "--data=demo", "--run_dir=run", f"--model.network.encoder={backbones / 'bert'}"],
        ["validate", "--model=run", "--data=demo", "--model.cited=3"],
        ["ask", "--model=run", f"--docs={ROOT / 'examples/notes'}", "Who built the bridge?"],
        ["export", "--model=run", "exported"],
        ["report", "run"],
    ]
    program = f"from zoo.cli.main import run; assert not any(map(run, {commands!r}))"
    result = subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": "."}, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert all(text in result.stdout for text in (b"support_f1", b".md (", b"## cite"))
