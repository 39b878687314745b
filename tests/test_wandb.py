"""The real client, offline; what it wrote is read back from its log file."""

import json
import struct
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import wandb
import yaml
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from tests.support import read_json, tiny_flags
from zoo import registry
from zoo.recipes.presets import Recipes
from zoo.reporting.dashboards import workspace
from zoo.training.checkpoints import Checkpoints, Interrupted


@pytest.fixture(autouse=True)
def _no_key(monkeypatch, tmp_path):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    yield
    wandb.teardown()


def records(run):
    """The file is a LevelDB log: 32 KB blocks of chunks, each with a checksum, a length and a kind."""
    for path in sorted(Path(run, "wandb").glob("offline-run-*/*.wandb")):
        data, position, pending = path.read_bytes(), 7, b""
        while position + 7 <= len(data):
            if 0 < (left := -position % 32768) < 7:
                position += left
            _, length, kind = struct.unpack_from("<IHB", data, position)
            pending += data[position + 7 : position + 7 + length]
            position += 7 + length
            if kind in (1, 4):
                yield Record.FromString(pending)
                pending = b""


def fit_args(name, backbones):
    flags = tiny_flags(name, backbones, **({"dense": None} if name == "eft" else {}))
    return (
        "fit",
        "--model",
        name,
        "--data",
        "demo",
        "--run_dir",
        "run",
        "--wandb",
        "--trainer.log_every_n_steps=2",
        *flags,
    )


@pytest.mark.parametrize(
    ("name", "keys", "tables"),
    [
        ("sae", {"train/pair", "train/span", "val/joint_f1", "val/em_s"}, []),
        ("eft", {"train/entailment", "val/micro"}, ["confusion"]),
        ("sdnet", {"val/f1"}, ["layer_weights", "f1_by_turn"]),
        ("dpr", {"val/top5"}, []),
    ],
)
def test_without_a_key_everything_is_logged_offline(name, keys, tables, backbones, cli):
    assert "wandb sync" in cli(*fit_args(name, backbones)).err
    written = list(records("run"))
    logged = {item.key or item.nested_key[0] for record in written for item in record.history.item}
    assert keys | {"train/loss", "train/lr", "train/records_per_second", "predictions", *tables} <= logged
    panels = [panel for section in workspace(name, "team", "zoo").sections for panel in section.panels]
    shown = {key for panel in panels for key in ([panel.x, *panel.y] if hasattr(panel, "y") else [panel.table_name])}
    assert set(tables) <= shown <= logged and Recipes.of(name).notes("sweep")["metric"]["name"] in logged
    config = {item.key: json.loads(item.value_json) for record in written for item in record.run.config.update}
    assert config["architecture"] == name
    (model,) = (record.artifact for record in written if record.artifact.type == "model")
    assert "weights.safetensors" in {entry.path for entry in model.manifest.contents}
    (table,) = map(read_json, Path("run/wandb").glob("offline-run-*/files/media/table/predictions*"))
    assert table["columns"][-1] == "evidence" and all(row[-1] or row[2] == "unknown" for row in table["data"])
    assert table["data"][0][0].startswith("demo-dev-01")


def test_a_resumed_run_continues_the_same_one(backbones, cli, monkeypatch):
    def stop(self, trainer):
        raise Interrupted(15)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_stop_if_asked", stop)
        cli(*fit_args("sae", backbones), status=143)
    calls, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **options: calls.append(options) or init(**options))
    cli("fit", "--resume", "run")
    starts = [record.run.run_id for record in records("run") if record.HasField("run")]
    assert len(starts) >= 2 and set(starts) == {Path("run/wandb-id").read_text()}
    assert [options["resume"] for options in calls] == ["allow"]


def test_ablations_are_grouped_and_tagged(backbones, cli):
    flags = ["--seeds=0", "--ablation=no_graph", "--trainer.max_steps=1", *tiny_flags("sae", backbones)]
    cli("ablate", "--model=sae", "--data=demo", "--run_dir=study", "--wandb", *flags)
    run = next(record.run for record in records("study/no_graph-seed0") if record.HasField("run"))
    assert (run.run_group, run.job_type, set(run.tags)) == ("study", "ablation", {"sae", "small", "no_graph"})


def test_a_failure_in_wandb_does_not_cost_the_run(backbones, cli, monkeypatch):
    monkeypatch.setattr(wandb.Run, "log", None)
    assert "W&B logging has stopped" in cli(*fit_args("sae", backbones)).err
    assert Path("run/metrics.json").exists()


@pytest.mark.parametrize("name", registry.MODELS)
@pytest.mark.parametrize("end", [0, -1])
def test_the_command_line_of_a_sweep_is_accepted(name, end, cli):
    sweep = Recipes.of(name).notes("sweep")
    trial = {key: (item.get("values") or [item["min"], item["max"]])[end] for key, item in sweep["parameters"].items()}
    macros = create_sweep_command_args({"args": {key: {"value": value} for key, value in trial.items()}})
    macros["program"] = [sweep["program"]]
    program, *args = (word for part in sweep["command"] for word in macros.get(part[2:-1], [part]))
    config = yaml.safe_load(cli(*args, "--print_config").out)
    assert program == "zoo" and config["architecture"] == name
    assert {key: config["model"][key.removeprefix("model.")] for key in trial} == trial


def test_a_sweep_trial_is_one_run_even_with_a_stage(backbones, cli, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "trial")
    cli(
        "fit",
        "--model=eft",
        "--data=demo",
        "--run_dir=run",
        "--wandb",
        "--trainer.max_steps=1",
        *tiny_flags("eft", backbones),
    )
    assert {record.run.run_id for record in records("run") if record.HasField("run")} == {"trial"}
    assert Path("run/wandb-id").read_text() == "trial" and not Path("run/stages/dense/wandb").exists()


def test_dashboards_are_saved_for_each_model(cli, refused, loopback, monkeypatch):
    views = []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            data = {"viewer": {"id": "1", "entity": "team", "username": "team", "teams": {"edges": []}}}
            if "upsertView" in request["query"]:
                views.append(request["variables"])
                data = {"upsertView": {"view": {"id": "1", "name": views[-1]["name"]}, "inserted": True}}
            body = json.dumps({"data": data}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with loopback(Server) as address:
        monkeypatch.setenv("WANDB_BASE_URL", address)
        assert "wandb login" in refused("dashboards")
        wandb.teardown()
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        assert cli("dashboards", "--project=mine").out.count("/team/mine?nw=") == len(registry.MODELS)
    assert [view["displayName"] for view in views] == [f"zoo: {name}" for name in registry.MODELS]
    assert "val/joint_f1" in views[0]["spec"] and "confusion" in views[1]["spec"]
