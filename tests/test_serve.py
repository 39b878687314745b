import base64
import http.client
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import zoo
from tests.search_models import search_models, write_notes  # noqa: F401
from tests.serving import client_of
from tests.support import READERS
from tests.test_inference import pdf
from zoo.documents import read_bytes
from zoo.serving.api.limits import MAX_DOCUMENTS, MAX_LINES, MAX_REQUEST_BYTES
from zoo.serving.server import build_app

STORY = "🌉 Velm is a town. <img src=x onerror=alert(1)> You may fish if you have a permit."
shares_servers = pytest.mark.xdist_group("servers")


@pytest.fixture(scope="module")
def servers(trained):
    processes = {
        name: subprocess.Popen(
            [sys.executable, "-m", "zoo", "serve", "--model", trained(name), "--port", "0"],
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in READERS
    }
    try:
        yield {name: process.stdout.readline().strip() for name, process in processes.items()}
    finally:
        for process in processes.values():
            process.kill()
            process.communicate()


def send(address, path, body=None, headers=None):
    with closing(http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)) as connection:
        content = None if body is None else json.dumps(body)
        connection.request(
            "POST" if content else "GET", path, content, {"Content-Type": "application/json"} | (headers or {})
        )
        response = connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if text.startswith(("{", "[")) else text


@pytest.mark.parametrize("name", READERS)
@shares_servers
def test_eight_clients_at_once_get_what_one_gets(name, servers, trained):
    def converse(number):
        state, answers = None, []
        for message in (f"May visitor {number} fish?", "yes"):
            status, reply = send(
                servers[name], "/api/chat", {"message": message, "documents": [f"{STORY} {number}"], "state": state}
            )
            assert status == 200
            state = reply["state"]
            answers.append(reply["answer"])
        return answers

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(converse, range(8)))
    assert together == [converse(number) for number in range(8)]
    reader = zoo.load(trained(name))
    chat = reader.chat(f"{STORY} 0")
    assert together[0] == [json.loads(chat.ask(text).model_dump_json()) for text in ("May visitor 0 fish?", "yes")]
    answer = send(servers[name], "/api/ask", {"question": "Where?", "documents": [STORY]})[1]
    assert answer == json.loads(reader.ask("Where?", STORY).model_dump_json())


@shares_servers
def test_the_server_guards_itself(servers, tmp_path):
    address, secret = servers["eft"], tmp_path / "secret.txt"
    secret.write_text("hidden words")
    assert address.startswith("http://127.0.0.1:")
    _, answer = send(address, "/api/ask", {"question": "What?", "documents": [str(secret)]})
    assert answer["evidence"][0]["text"] == str(secret)
    _, (document,) = send(address, "/api/extract", {"name": str(secret), "content": base64.b64encode(b"mine").decode()})
    assert document["text"] == "mine" and secret.read_text() == "hidden words"
    assert send(address, "/../server.py")[0] == 404
    assert send(address, "/", headers={"Host": "elsewhere.invalid"})[0] == 400
    assert send(address, "/api/ask", {}, {"Content-Length": str(MAX_REQUEST_BYTES + 1)})[0] == 413
    assert send(address, "/api/ask", {"question": "x" * 3000})[0] == 422
    assert send(servers["sae"], "/api/ask", {"question": "Where?"})[0] == 400
    assert send(address, f"/api/document?name={secret}")[0] == 404
    assert send(address, "/api/model")[1]["name"] == "eft"
    endpoints = ("ask", "chat", "extract", "model", "documents", "document")
    assert set(send(address, "/openapi.json")[1]["paths"]) == {f"/api/{name}" for name in endpoints}


def test_a_hostname_refuses_other_names_on_any_address(trained):
    client = TestClient(build_app(zoo.load(trained("sae")), None, "0.0.0.0", ["zoo.test"]))
    statuses = [client.get("/", headers={"Host": name}).status_code for name in ("zoo.test", "localhost", "other.test")]
    assert statuses == [200, 200, 400]


def test_the_server_follows_its_folder_and_names_what_it_left_out(trained):
    reader, folder = zoo.load(trained("eft")), Path("rules")
    folder.mkdir()
    (folder / "fish.md").write_text("You may fish if you have a permit.")
    client = client_of(reader, reader.index(folder))
    assert "left_out" not in client.post("/api/ask", json={"question": "May I fish?"}).json()
    (folder / "fish.md").write_text("You may fish on Sundays.")
    (folder / "broken.pdf").write_bytes(b"broken")
    answer = client.post("/api/ask", json={"question": "May I fish?"}).json()
    assert answer["evidence"][0]["text"] == "You may fish on Sundays."
    reply = client.post("/api/chat", json={"message": "May I fish?"}).json()
    assert reply["left_out"] == answer["left_out"] and "broken.pdf: could not be read" in answer["left_out"][0]
    assert client.post("/api/chat", json={"message": "May I fish?", "documents": [STORY]}).json()["left_out"] == []


def test_the_server_embeds_its_folder_while_idle(trained, monkeypatch):
    monkeypatch.setattr("zoo.serving.reader._IDLE_SECONDS", 0.01)
    reader, done = zoo.load(trained("sae")), threading.Event()
    library = reader.index(write_notes(Path("notes"), 200))
    embed = library.embed
    monkeypatch.setattr(library, "embed", lambda most: embed(most) or done.set() or 0)
    with client_of(reader, library):
        assert done.wait(60)
    assert library.unembedded == 0


def test_extracted_text_comes_with_its_warnings(trained, monkeypatch):
    content = pdf(["First page.", "Second page."])
    document = read_bytes(content, "a.pdf").model_copy(update={"warnings": ["page 3 is a scan"]})
    monkeypatch.setattr("zoo.serving.api.routes.read_bytes", lambda *_: document)
    client = client_of(zoo.load(trained("sae")))
    pages = client.post("/api/extract", json={"name": "a.pdf", "content": base64.b64encode(content).decode()}).json()
    assert [page["warnings"] for page in pages] == [["page 3 is a scan"], []]
    assert client.post("/api/ask", json={"question": "Which page?", "documents": pages}).status_code == 200


@shares_servers
def test_odd_requests_are_answered_or_refused_in_a_line(servers):
    odd = "Velm \ud83d"
    history = [{"question": odd, "answer": odd}]
    body = {"question": odd, "scenario": odd, "history": history, "documents": [odd, {"name": odd, "text": odd}]}
    assert all(send(address, "/api/ask", body)[0] == 200 for address in servers.values())
    flood = {"question": "Where?", "documents": ["a"] * (MAX_DOCUMENTS + 1)}
    assert send(servers["sae"], "/api/ask", flood)[0] == 422
    status, reply = send(servers["sae"], "/api/ask", flood | {"documents": ["a\n\n" * (MAX_LINES + 1)]})
    assert status == 400 and "lines of text" in reply["detail"]
