import base64
import hashlib
import json
import os
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import COMMAND, READERS

COMMIT = "a" * 40


@pytest.mark.parametrize("name", READERS)
def test_an_export_has_a_card_and_answers_the_same(name, trained, cli, refused):
    cli("export", "--model", trained(name), "mine")
    card = Path("mine/README.md").read_text()
    assert "model-written" in card and "| score | value |" in card and '"lr"' in card
    assert (
        cli("predict", "--model", "mine", "--data", "demo").out
        == cli("predict", "--model", trained(name), "--data", "demo").out
    )
    assert "never overwrites" in refused("export", "--model", trained(name), "mine")
    assert "local path" in refused("export", "--model", trained(name), "--push", "someone/model")


def hub(files, created):
    """The part of the hub's HTTP API that creating, uploading to and downloading one repository uses."""

    class Hub(BaseHTTPRequestHandler):
        def reply(self, content):
            body = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def do_POST(self):
            body, url = (
                self.rfile.read(int(self.headers["Content-Length"])),
                f"http://{self.headers['Host']}/someone/model",
            )
            if self.path.endswith("/repos/create"):
                created.append(json.loads(body))
            elif "/preupload/" in self.path:
                paths = [item["path"] for item in json.loads(body)["files"]]
                return self.reply(
                    {"files": [{"path": path, "uploadMode": "regular", "shouldIgnore": False} for path in paths]}
                )
            elif "/commit/" in self.path:
                parts = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
                files.update({part["path"]: base64.b64decode(part["content"]) for part in parts})
            return self.reply({"url": url, "commitUrl": f"{url}/commit/{COMMIT}", "commitOid": COMMIT})

        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            if "/resolve/" in path:
                self.reply(files[path.split("/", 5)[5]])
            elif "/tree/" in path:
                self.reply(
                    [
                        {"type": "file", "path": name, "size": len(body), "oid": hashlib.sha1(body).hexdigest()}
                        for name, body in files.items()
                    ]
                )
            else:
                self.reply({"id": "someone/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]})

        do_HEAD = do_GET

    return Hub


def test_a_pushed_model_loads_by_its_hub_id(loopback, cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/format1", ".", dirs_exist_ok=True)
    files, created = {}, []
    with loopback(hub(files, created)) as address:
        environment = {
            "HF_ENDPOINT": address,
            "HF_HOME": str(tmp_path / "hub"),
            "HF_TOKEN": "stand-in",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
        }

        def run(*args):
            return subprocess.check_output([*COMMAND, *args], env=os.environ | environment, text=True, timeout=120)

        assert run("export", "--model", "./eft", "--push", "someone/model").strip().endswith("someone/model")
        assert created[0].get("private") or created[0].get("visibility") == "private"
        assert {"README.md", "model.json", "dense/weights.safetensors"} <= files.keys()
        expected = cli("ask", "--model", "./eft", "May I fish?").out
        assert run("ask", "--model", "someone/model", "May I fish?") == expected
        # As a download that was interrupted leaves it.
        next((tmp_path / "hub").glob("**/dense/weights.safetensors")).unlink()
        assert run("ask", "--model", "someone/model", "May I fish?") == expected
