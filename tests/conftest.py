import functools
import gc
import os
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

from benchmarks.random_backbones import common_words, write_encoder, write_t5
from tests.search_models import search_models  # noqa: F401  (It is used automatically.)
from tests.support import DEMO, tiny_flags
from zoo.cli.main import run

# As the command does: searching the libraries' million objects for garbage takes seconds.
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """Tests use their own cache, never reach the hub, and take one thread, since their tensors are tiny."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        patch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        patch.delenv("ZOO_DATA", raising=False)
        torch.set_num_threads(1)
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    yield
    # Lightning leaves ranks and seeds in the environment.
    for name in os.environ.keys() - before.keys():
        del os.environ[name]


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    words = common_words(" ".join(path.read_text("utf-8") for path in sorted(DEMO.glob("*/*"))), 3000)
    write_encoder(folder / "bert", words, 32, 2, 2, initializer_range=0.2)
    write_t5(folder / "t5", words, 32, 2, 2, gated=True)
    return folder


@pytest.fixture(scope="session")
def trained(backbones, tmp_path_factory):
    """The run folder of a tiny model trained on the demo data."""

    @functools.cache
    def folder(name):
        path = tmp_path_factory.mktemp("runs") / name
        assert (
            run(["fit", "--model", name, "--data", "demo", "--run_dir", str(path), *tiny_flags(name, backbones)]) == 0
        )
        return path

    return folder


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and checks its exit status."""

    def call(*args, status=0):
        capsys.readouterr()
        result = Result(run([str(arg) for arg in args]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def refused(cli):
    """The one line that a user's mistake gives."""

    def call(*args):
        result = cli(*args, status=2)
        assert not result.out and "Traceback" not in result.err
        line = result.err.splitlines()[-1]
        assert "zoo: error: " in line
        return line

    return call


@pytest.fixture
def loopback():
    @contextmanager
    def serve(handler):
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return serve
