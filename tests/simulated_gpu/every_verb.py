"""Takes one model through every verb on whichever GPU torch sees: `every_verb.py FIT_FLAGS...`."""

import sys
from pathlib import Path
from unittest import mock

import zoo
from zoo.cli.main import run
from zoo.training.checkpoints import Checkpoints, Interrupted

data = ["--data=demo", "--data.workers=0"]
fit = [
    "fit",
    *data,
    "--run_dir=run",
    "--checkpoint_minutes=0",
    "--trainer.max_steps=3",
    "--trainer.log_every_n_steps=1",
]
with mock.patch.object(Checkpoints, "_stop_if_asked", side_effect=Interrupted(15)):
    assert run([*fit, "--trainer.limit_val_batches=1", *sys.argv[1:]]) == 143
assert run(["fit", "--resume=run"]) == 0
assert run(["validate", "--model=run", *data, "--trainer.limit_val_batches=1"]) == 0
assert run(["predict", "--model=run", *data, "--trainer.limit_predict_batches=1", "--output=out.json"]) == 0
assert Path("out.json").stat().st_size > 10

reader = zoo.load("run")
answer = reader.ask("Who built the bridge?", ["Tarn Works built the bridge.", "You may fish if you have a permit."])
print(f"answered on {reader.pipeline.device.type} in {reader.pipeline.compute_dtype}: {0 <= answer.score <= 1}")
