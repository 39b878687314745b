"""Downloads, the cache, and the order of batches."""

import hashlib
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.support import DEMO, build, demo_file, frozen_bert, read_json, tiny_flags, write_lines
from zoo.data.prepared import PreparedSplit
from zoo.data.sampling import Batches, EpochSampler, Position, Share
from zoo.data.sources import Source
from zoo.datasets.hotpotqa import HotpotQA
from zoo.downloads import HUB, Download, fetch
from zoo.models.saved import SavedModel

BODY = demo_file("sae").read_bytes()
SUM = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def host(loopback, monkeypatch):
    """Serves BODY at any path, and cuts the first transfer of one named `cut`. Gives its address and its requests."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    requests = []

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Range"]))
            if "refused" in self.path:
                return self.send_error(403)
            start = int((self.headers["Range"] or "bytes=0-")[6:-1])
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(BODY) - start))
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(BODY) - 1}/{len(BODY)}")
            self.end_headers()
            self.wfile.write(BODY[:100] if "cut" in self.path and len(requests) == 1 else BODY[start:])

        def log_message(self, *args):
            pass

    with loopback(Files) as address:
        yield address, requests


def test_downloads_are_checked_and_a_bad_one_leaves_nothing(host, tmp_path):
    address, _ = host
    assert fetch(Download(f"{address}/good", SUM), tmp_path).read_bytes() == BODY
    for name, checksum in (("other", "0" * 64), ("refused", SUM)):
        with pytest.raises(OSError, match=r"SHA-256|403"):
            fetch(Download(f"{address}/{name}", checksum), tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["good"]
    assert fetch(Download(f"{address}/good", "0" * 64), tmp_path).read_bytes() == BODY


def test_a_cut_transfer_is_tried_again_and_an_earlier_one_is_continued(host, tmp_path):
    address, requests = host
    assert fetch(Download(f"{address}/cut", SUM), tmp_path).read_bytes() == BODY and len(requests) == 2
    (tmp_path / ".half.incomplete").write_bytes(BODY[:500])
    assert fetch(Download(f"{address}/half", SUM), tmp_path).read_bytes() == BODY
    assert requests[-1] == ("/half", "bytes=500-")


def test_files_on_the_hub_obey_its_endpoint_and_its_offline_switch(host, monkeypatch, tmp_path):
    address, requests = host
    monkeypatch.setattr(constants, "ENDPOINT", address)
    assert fetch(Download(f"{HUB}/datasets/a/b", SUM), tmp_path).read_bytes() == BODY
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(OSError, match="offline"):
        fetch(Download(f"{HUB}/datasets/a/c", SUM), tmp_path)
    assert [path for path, _ in requests] == ["/datasets/a/b"]


def test_a_benchmark_is_downloaded_or_its_place_is_named(host, monkeypatch, backbones, cli, refused):
    monkeypatch.setenv("ZOO_DATA", "store")

    def fit(name):
        splits = {split: [Download(f"{host[0]}/{name}-{split}", SUM)] for split in ("train", "dev")}
        monkeypatch.setattr(HotpotQA, "downloads", splits)
        return "fit", "--model", "sae", "--trainer.max_steps=1", *tiny_flags("sae", backbones)

    line = refused(*fit("refused"))
    wanted = ("refused-dev", "hotpot_train_v1.1.json", os.path.join("store", "hotpotqa"), "--data demo")
    assert all(part in line for part in wanted)
    cli(*fit("good"), "--run_dir=run")
    assert Path("store/hotpotqa/good-train").read_bytes() == BODY
    # These files have the checksums that the data set names, and so count as its own.
    assert "| full hotpotqa |" in cli("report", "run").out


def test_a_saved_model_takes_the_commit_that_it_was_trained_on(backbones, monkeypatch, tmp_path):
    from benchmarks.random_backbones import write_encoder

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub/models--someone--encoder"

    def publish(commit, words):
        write_encoder(repository / "snapshots" / commit, words, 16, 1, 2)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    publish("a" * 40, ["first"])
    build("dpr", backbones, query_encoder="someone/encoder").save("saved")
    publish("b" * 40, ["second"])
    assert SavedModel.read(Path("saved")).manifest.revisions() == {"someone/encoder": "a" * 40}
    assert zoo.load("saved").pipeline.network.query_encoder.folder.name == "a" * 40
    assert build("dpr", backbones, query_encoder="someone/encoder").network.query_encoder.folder.name == "b" * 40


def test_the_cache_is_keyed_by_content_and_settings_and_can_be_shared(backbones):
    plain, untitled = (build("sae", backbones, titles=titles).pipeline for titles in (True, False))

    def cached(name, content, model=plain):
        Path(name).write_bytes(content)
        return PreparedSplit(name, Source(model.task, name).split("train"), "training", model, {}, None).table

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(cached, "ab", [BODY] * 2)
    assert first.source == second.source
    others = cached("a", BODY.replace(b"river", b"creek")), cached("a", BODY, untitled)
    assert len({table.source for table in (first, *others)}) == 3
    (fresh,) = plain.featuriser({}).prepare([first.record(3)], training=True)
    assert all(np.array_equal(first.features(3)[name], value) for name, value in fresh.items())


@pytest.mark.parametrize("name", ["eft", "sdnet"])
def test_the_cache_is_private_and_a_damaged_entry_is_rebuilt(name, backbones, cli, monkeypatch, tmp_path):
    for folder in ("cache", "cache/features", "cache/indexes", "cache/states"):
        Path(folder).mkdir()
        Path(folder).chmod(0o755)
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    # Only a frozen encoder's states are cached, and only for a later epoch.
    flags = tiny_flags(name, backbones, **(frozen_bert(backbones) if name == "sdnet" else {}))
    flags += ["--trainer.max_epochs=2"] * (name == "sdnet")
    fit = ["fit", f"--model={name}", "--data=demo", "--trainer.max_steps=2", *flags]
    cli(*fit, "--run_dir=first")
    entries = [path for path in Path("cache").rglob("*") if path.is_file() and path.stat().st_size]
    assert len(entries) > 2
    for path in entries:
        assert stat.S_IMODE(Path(*path.parts[:2]).stat().st_mode) == 0o700
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    cli(*fit, "--run_dir=second")
    assert read_json("second/metrics.json") == read_json("first/metrics.json")


def test_questions_to_predict_never_reach_the_disk(trained, cli, monkeypatch, tmp_path):
    run, written = trained("sae"), []
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("zoo.data.cache._write", lambda *args: written.append(args))
    assert "demo-dev-01" in cli("predict", "--model", run, "--data=demo").out
    assert not written and not any(path.is_file() for path in Path("cache").rglob("*"))


@pytest.mark.parametrize("name", ["sae", "eft"])
def test_a_cache_that_cannot_be_written_stops_nothing(name, trained, cli, monkeypatch):
    run = trained(name)
    # Unlike permissions, this also holds back root.
    Path("file").touch()
    monkeypatch.setenv("ZOO_CACHE", "file/cache")
    scores = json.loads(cli("validate", "--model", run, "--data=demo", "--json", "--trainer.precision=32").out)
    assert scores == read_json(run / "metrics.json")
    assert "score" in cli("ask", "--model", run, "--docs", DEMO / "or_sharc/id2snippet.json", "May I fish?").out


def test_trained_records_are_known_by_their_content_and_not_by_their_line(backbones, cli, refused):
    rule = "You may fish if you have a permit."
    rows = [{"question": f"May I fish on day {day}?", "documents": [rule], "answer": "Yes"} for day in range(12)]
    for name in ("eft", "sae"):
        flags = tiny_flags(name, backbones, **{"dense": None} if name == "eft" else {})
        data = write_lines(Path("train.jsonl"), rows)
        cli(
            "fit",
            f"--model={name}",
            "--data",
            data,
            "--data.dev",
            data,
            f"--run_dir={name}",
            "--trainer.max_steps=1",
            *flags,
        )
        assert "trained on all" in refused(
            "validate", "--model", f"./{name}", "--data", write_lines(Path("shifted"), rows[::-1])
        )
        elsewhere = [row | {"documents": ["You may fish in the lake."]} for row in rows]
        result = cli("validate", "--model", f"./{name}", "--data", write_lines(Path("other"), elsewhere))
        assert "Left out" not in result.err


@given(st.integers(1, 60), st.integers(1, 7), st.integers(1, 5), st.integers(1, 4), st.integers(0, 3))
def test_batches_cover_the_records_on_any_number_of_processes(count, size, window, world, epoch):
    class Table(list):
        record = features = list.__getitem__

        def numbers(self, name):
            return np.array(self) * 7 % 11

    share = Share(Table(range(count)), SimpleNamespace(collate=lambda *_: None), np.arange(count), count)

    def dealt(seed, rank, position=0, world=world):
        batches = Batches([share], size, window, seed, world)
        return [batches[number].records for number in EpochSampler(batches, rank, Position(epoch, position))]

    evaluation = [batch for rank in range(world) for batch in dealt(None, rank) if batch]
    assert sorted(i for batch in evaluation for i in batch) == list(range(count))
    assert sorted(evaluation) == sorted(dealt(None, 0, world=1))
    training = [dealt(1, rank) for rank in range(world)]
    assert all(batch for own in training for batch in own) and len(set(map(len, training))) == 1
    assert {i for own in training for batch in own for i in batch} == set(range(count))
    assert dealt(1, 0, position=1) == training[0][1:]
