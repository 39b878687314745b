"""The modules and the DataModule under a user's own Trainer, and LightningCLI's flags on the command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
import yaml
from pytorch_lightning.callbacks import EMAWeightAveraging, LambdaCallback, ModelCheckpoint, StochasticWeightAveraging
from safetensors.torch import load_file

import zoo
from tests import bare_trainer
from tests.support import COMMAND, READERS, build, demo, read_json, slow, tiny_flags, tiny_settings, trained_weights
from zoo import registry
from zoo.models.saved import EXTRA_STATE, read_checkpoint
from zoo.training.csv_log import read_log

CLASSES = {"sae": "SAE", "eft": "EFT", "sdnet": "SDNet", "dpr": "DPR"}
SIZES = {"sae": 6, "eft": 10, "sdnet": 3, "dpr": 10}


def trainer(**arguments):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
    return pl.Trainer(**quiet | {"max_epochs": 1, "enable_model_summary": False} | arguments)


def bare_job(name, backbones, **arguments):
    settings = tiny_settings(name, backbones)
    if name == "eft":
        settings["stages"] = {"dense": {"model": tiny_settings("dpr", backbones), "data": {"batch_size": 12}}}
    data, arguments = {"batch_size": SIZES[name]}, {"max_epochs": 2} | arguments
    return {"name": CLASSES[name], "settings": settings, "data": data, "trainer": arguments, "folder": "bare"}


def fit_args(name, backbones, *flags):
    own = [f"--data.batch_size={SIZES[name]}", "--trainer.max_epochs=2", *tiny_flags(name, backbones), *flags]
    return ["fit", f"--model={name}", "--data=demo", "--run_dir=run", *own]


def assert_same_weights(name):
    last = read_checkpoint(Path("run/checkpoints/last.ckpt"))["state_dict"]
    del last[EXTRA_STATE]
    torch.testing.assert_close(load_file("bare/weights.safetensors"), dict(last), atol=0, rtol=0)
    if name == "eft":
        parts = (Path(folder, "dense/weights.safetensors").read_bytes() for folder in ("bare", "run/model"))
        assert len(set(parts)) == 1


@pytest.mark.parametrize("name", registry.MODELS)
def test_a_bare_trainer_reaches_the_weights_of_the_command(name, backbones, cli):
    cli(*fit_args(name, backbones))
    bare_trainer.train(**bare_job(name, backbones))
    assert_same_weights(name)


# EFT's run trains DPR as a stage, and test_distributed.py starts SAE and EFT under ddp.
@pytest.mark.slow
@pytest.mark.parametrize(("name", "strategy"), [("sdnet", "ddp"), ("eft", "ddp_spawn")])
def test_a_bare_trainer_reaches_them_on_two_processes(name, strategy, backbones):
    flags = ["--trainer.devices=2", f"--trainer.strategy={strategy}"]
    job = bare_job(name, backbones, devices=2, strategy=strategy)
    for command in (
        [*COMMAND, *fit_args(name, backbones, *flags)],
        [sys.executable, bare_trainer.__file__, json.dumps([job])],
    ):
        subprocess.run(command, check=True, timeout=180)
    assert_same_weights(name)


@pytest.mark.parametrize("name", registry.MODELS)
def test_lightnings_own_calls_give_real_results(name, backbones):
    changes = bare_job(name, backbones)["settings"]
    model, data = getattr(zoo, CLASSES[name])(preset="small", **changes), zoo.DataModule("demo", batch_size=8)
    own = trainer(enable_checkpointing=True, callbacks=[ModelCheckpoint("checkpoints")])
    own.fit(model, datamodule=data)
    (scores,) = own.validate(model, datamodule=data, verbose=False)
    assert scores == pytest.approx({f"val/{key}": value for key, value in data.results.scores().items()}) and scores
    answers = [answer for batch in own.predict(model, datamodule=data) for answer in batch]
    assert [answer.id for answer in answers] == [key for item in demo(model, "dev")[0] for key in item.answer_ids()]

    path = own.checkpoint_callback.best_model_path
    again = type(model).load_from_checkpoint(path)
    assert again.hparams.preset == "small" and zoo.DataModule.load_from_checkpoint(path).hparams.batch_size == 8
    assert [item for batch in trainer().predict(again, datamodule=zoo.DataModule("demo")) for item in batch] == answers
    model.save("saved")
    asked = "Who built it?", "Tarn Works built it."
    assert zoo.load("saved").ask(*asked) == zoo.load(path).ask(*asked)


def test_each_epoch_has_new_batches_and_new_negatives(backbones):
    seen = [{}, {}]

    def note(trainer, model, batch, number):
        for record, candidates in zip(batch.records, batch.inputs.candidates.value, strict=True):
            seen[trainer.current_epoch][record.id] = [item.name for item in candidates]

    own = trainer(max_epochs=2, limit_val_batches=0, callbacks=[LambdaCallback(on_train_batch_start=note)])
    own.fit(build("eft", backbones, "paper").train(), datamodule=zoo.DataModule("demo"))
    first, second = seen
    assert first.keys() == second.keys() and len(first) == 48 and list(first) != list(second)
    assert sum(first[key] != second[key] for key in first) > 40


@pytest.mark.parametrize("saved_at", ["step=2", "step=4", "epoch end"])
def test_lightnings_own_resume_is_exact(saved_at, backbones):
    def fit(checkpoint=None, **arguments):
        model = build("sae", backbones).train()
        trainer(max_epochs=2, **arguments).fit(model, datamodule=zoo.DataModule("demo"), ckpt_path=checkpoint)
        return trained_weights(model)

    every = {} if saved_at == "epoch end" else {"every_n_train_steps": 2}
    whole = fit(enable_checkpointing=True, callbacks=[ModelCheckpoint("saved", "{step}", save_top_k=-1, **every)])
    torch.testing.assert_close(fit(f"saved/{saved_at if every else 'step=4'}.ckpt"), whole, atol=0, rtol=0)


def test_overfit_batches_repeats_one_batch(backbones, cli):
    seen = []
    note = LambdaCallback(on_train_batch_start=lambda _, __, batch, ___: seen.append([r.id for r in batch.records]))
    own = trainer(max_epochs=3, overfit_batches=1, callbacks=[note])
    own.fit(build("sae", backbones).train(), datamodule=zoo.DataModule("demo"))
    assert len(seen) == 3 and seen[0] == seen[1] == seen[2]
    assert "joint_f1" in cli(*fit_args("sae", backbones, "--trainer.overfit_batches=1")).out


@pytest.mark.parametrize("name", ["sae", slow("sdnet")])
@pytest.mark.parametrize("averaging", [EMAWeightAveraging, StochasticWeightAveraging])
def test_weight_averaging_changes_the_model_that_is_saved(name, averaging, backbones, cli):
    arguments = {"decay": 0.5} if averaging is EMAWeightAveraging else {"swa_lrs": 0.01, "swa_epoch_start": 1}
    spec = {"class_path": f"pytorch_lightning.callbacks.{averaging.__name__}", "init_args": arguments}
    cli(*fit_args(name, backbones, f"--trainer.callbacks={json.dumps(spec)}", "--trainer.max_epochs=3"))
    scores = json.loads(cli("validate", "--model=run", "--data=demo", "--trainer.precision=32", "--json").out)
    assert scores == read_json("run/metrics.json")
    last = read_checkpoint(Path("run/checkpoints/last.ckpt"))
    trained, saved = last.get("current_model_state", last["state_dict"]), load_file("run/model/weights.safetensors")
    assert any(not torch.equal(trained[key], weight) for key, weight in saved.items())


@pytest.mark.parametrize("name", ["dpr", *map(slow, READERS)])
def test_a_compiled_model_trains_to_the_same_weights(name, backbones):
    found = []
    for wrap in (lambda model: model, lambda model: torch.compile(model, backend="eager")):
        model = build(name, backbones).train()
        trainer(max_steps=2, limit_val_batches=1).fit(wrap(model), datamodule=zoo.DataModule("demo", batch_size=2))
        found.append(trained_weights(model))
    torch.compiler.reset()
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


def test_optimizer_and_scheduler_flags_act_as_in_lightning_cli(backbones, cli):
    flags = ["--optimizer=SGD", "--optimizer.lr=0.5", "--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.1"]
    cli(*fit_args("dpr", backbones, *flags, "--trainer.log_every_n_steps=1"))
    rates = [row["train/lr"] for row in read_log(Path("run/metrics.csv")) if "train/lr" in row]
    assert (rates[0], rates[-2]) == pytest.approx((0.5, 0.05))
    assert "momentum" in read_checkpoint(Path("run/checkpoints/last.ckpt"))["optimizer_states"][0]["param_groups"][0]
    assert "already finished" in cli("fit", "--resume=run").err


def test_the_logger_checkpoints_and_root_folder_obey_their_flags(backbones, cli):
    flags = ["--trainer.logger=false", "--trainer.enable_checkpointing=false", "--trainer.default_root_dir=elsewhere"]
    cli("fit", "--model=dpr", "--data=demo", *tiny_flags("dpr", backbones), *flags)
    (run,) = Path("elsewhere").iterdir()
    assert (run / "model/model.json").exists() and not Path("runs").exists()
    assert not (run / "metrics.csv").exists() and not (run / "checkpoints").exists()


def test_a_checkpoint_is_a_model_and_ckpt_path_says_so(trained, cli, refused):
    checkpoint = trained("eft") / "checkpoints/best.ckpt"
    scores = json.loads(cli("validate", "--model", checkpoint, "--data=demo", "--trainer.precision=32", "--json").out)
    assert scores == read_json(trained("eft") / "metrics.json")
    assert "--resume" in refused("fit", "--model=eft", "--ckpt_path", checkpoint)
    assert "--model" in refused("validate", "--model=eft", "--ckpt_path", checkpoint)


def test_a_config_may_name_its_model_as_lightning_cli_does(cli):
    Path("c.yaml").write_text(yaml.safe_dump({"model": {"class_path": "zoo.SAE", "init_args": {"top_k": 3}}}))
    config = yaml.safe_load(cli("fit", "--config=c.yaml", "--print_config").out)
    assert (config["architecture"], config["model"]["top_k"]) == ("sae", 3)


def test_a_misspelt_argument_is_named(backbones):
    with pytest.raises(zoo.UserError, match="topk"):
        zoo.SAE(preset="small", topk=3)
    with pytest.raises(zoo.UserError, match="batchsize"):
        zoo.DataModule("demo", batchsize=3)
