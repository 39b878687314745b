"""Takes models through every verb on whichever GPU torch sees: `every_verb.py JSON`, with each run's flags by name."""

import json
import sys
from pathlib import Path
from unittest import mock

import zoo
from zoo.cli.main import run
from zoo.training.checkpoints import Checkpoints, Interrupted

DATA = ["--data=demo", "--data.workers=0"]
SHORT = ["--trainer.max_steps=3", "--trainer.log_every_n_steps=1", "--trainer.limit_val_batches=1"]
DOCUMENTS = ["Tarn Works built the bridge.", "You may fish if you have a permit."]

for name, flags in json.loads(sys.argv[1]).items():
    print(f"Starting {name}", file=sys.stderr)
    with mock.patch.object(Checkpoints, "_stop_if_asked", side_effect=Interrupted(15)):
        assert run(["fit", *DATA, f"--run_dir={name}", "--checkpoint_minutes=0", *SHORT, *flags]) == 143
    assert run(["fit", f"--resume={name}"]) == 0
    assert run(["validate", f"--model={name}", *DATA, "--trainer.limit_val_batches=1"]) == 0
    assert run(["predict", f"--model={name}", *DATA, "--trainer.limit_predict_batches=1", f"--output={name}.json"]) == 0
    assert Path(f"{name}.json").stat().st_size > 10

    reader = zoo.load(name)
    answer = reader.ask("Who built the bridge?", DOCUMENTS)
    print(f"answered on {reader.pipeline.device.type} in {reader.pipeline.compute_dtype}: {0 <= answer.score <= 1}")
