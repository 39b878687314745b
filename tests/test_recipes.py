"""A preset means the same on any number of devices, and no flag is ignored."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import demo_file, tiny_flags
from zoo.config import assemble, hardware
from zoo.config.request import Request
from zoo.recipes.scaling import split_batch


def printed(cli, *args):
    return yaml.safe_load(cli("fit", *args, "--print_config").out)


def total_batch(config, devices):
    return config["data"]["batch_size"] * config["trainer"]["accumulate_grad_batches"] * devices


@given(st.integers(1, 64), st.integers(1, 8), st.integers(1, 64))
def test_a_split_batch_keeps_its_total_where_it_can_and_takes_no_more_memory(size, accumulation, devices):
    split = split_batch(size, accumulation, devices)
    assert split.per_device <= size and split.total >= devices
    assert split.total == devices or abs(split.total - size * accumulation) <= devices / 2


@pytest.mark.parametrize("devices", [1, 2, 8])
def test_the_papers_batches_hold_on_any_number_of_devices(devices, cli):
    flags = ["--preset=paper", f"--trainer.devices={devices}"]
    eft = printed(cli, "--model=eft", *flags)
    assert (total_batch(eft, devices), total_batch(eft["stages"]["dense"], devices)) == (64, 32)
    assert total_batch(printed(cli, "--model=sae", *flags), devices) == 8


def test_a_saved_configuration_keeps_its_total_on_other_devices(cli, tmp_path):
    flags = ["--model=eft", "--preset=paper", "--trainer.devices=4", "--trainer.num_nodes=2", "--print_config"]
    (tmp_path / "c.yaml").write_text(cli("fit", *flags).out)
    again = printed(cli, "--config=c.yaml", "--trainer.devices=2", "--trainer.num_nodes=1")
    assert (total_batch(again, 2), total_batch(again["stages"]["dense"], 2)) == (64, 32)


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("sdnet", [], "is 8 (1 a device x 1 accumulated x 8 devices), and not the paper preset's 1"),
        (
            "sae",
            ["--data.batch_size=4"],
            "is 32 (4 a device x 1 accumulated x 8 devices), and not the paper preset's 8",
        ),
    ],
)
def test_a_batch_that_is_not_the_papers_is_announced_with_its_figures(name, flags, said):
    config = assemble.for_training(Request(name, preset="paper", flags=["--trainer.devices=8", *flags]))
    assert said in hardware.batch_notice(config)


@pytest.mark.parametrize(("epochs", "in_stage"), [(20, 5), (2, 2)])
def test_a_limit_shortens_a_stage_and_never_lengthens_it(epochs, in_stage, cli):
    config = printed(cli, "--model=eft", "--preset=paper", f"--trainer.max_epochs={epochs}")
    assert config["stages"]["dense"]["trainer"]["max_epochs"] == in_stage


def test_a_stage_keeps_its_own_settings_or_says_why_not(cli, refused):
    flags = ["--model=eft", "--preset=paper", "--trainer.max_epochs=2"]
    stage = printed(cli, *flags, "--stages.dense.trainer.max_epochs=9", "--stages.dense.seed=4")["stages"]["dense"]
    assert (stage["trainer"]["max_epochs"], stage["seed_everything"]) == (9, 4)
    assert "train it apart" in refused("fit", *flags, "--trainer.devices=2", "--stages.dense.trainer.devices=1")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--preset=paper", "--model.annotator=rules", "--trainer.val_check_interval=1"], "it finished its 3 epochs"),
        (["--patience=1", "--trainer.val_check_interval=1"], "stopped early, since val/joint_f1 had no gain in 1"),
        (["--trainer.max_steps=1"], "it reached --trainer.max_steps 1"),
        (["--trainer.max_time=00:00:00:00"], "it reached --trainer.max_time"),
    ],
)
def test_a_run_says_why_it_ended(flags, reason, backbones, cli):
    stuck = tiny_flags("sae", backbones, lr=1e-12, head_lr=1e-12)
    assert reason in cli("fit", "--model=sae", "--data=demo", "--data.batch_size=16", *stuck, *flags).err


def test_validate_reads_the_file_given_as_dev(trained, cli, refused, tmp_path):
    assert "no such file" in refused("validate", "--model", trained("sae"), "--data=demo", "--data.dev=absent.json")
    flags = ["--model", trained("sae"), "--data=demo", "--data.dev", demo_file("sae", "train")]
    assert "trained on all" in refused("validate", *flags)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("validate --trainer.max_epochs 2", "is for training"),
        ("validate --data.weights.demo 2", "is for training"),
        ("validate --optimizer SGD", "is for training"),
        ("validate --trainer.limit_test_batches 1", "use --trainer.limit_val_batches"),
        ("validate --format jsonl", "give --output"),
        ("validate --data.rules x", "does not apply"),
        ("test --data.dev x", "is a validation file"),
        ("predict --data.keep_trained true", "no effect"),
        ("predict --output a --output b", "given twice"),
        ("fit --trainer.limit_predict_batches 1", "no effect on training"),
        ("fit --optimizer SGD --model.lr 0.1", "replaces --model.lr"),
        ("fit --run_dir a --trainer.default_root_dir b", "--run_dir names it exactly"),
        ("fit --wandb --trainer.logger false", "conflicts"),
        ("fit --data.caps.other 3", "no source 'other'"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(command, cause, trained, refused):
    assert cause in refused(*command.split(), "--model", trained("sae"), "--data=demo")
