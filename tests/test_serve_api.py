"""What the HTTP API takes and refuses, and which documents it answers from."""

import base64
import functools
import http.client
import json
import threading
from contextlib import closing
from pathlib import Path

import pytest

import zoo
from tests.search_models import write_notes
from tests.serving import client_of, running
from tests.support import READERS
from tests.test_inference import pdf
from zoo.retrieval.extended import ExtendedLibrary
from zoo.retrieval.hops import MOST_READ
from zoo.retrieval.sources import Document
from zoo.serving.api.examples import question_about
from zoo.serving.api.limits import MAX_FILE_BYTES
from zoo.serving.server import build_app
from zoo.tasks.multihop.records import MULTIHOP
from zoo.tasks.rules.records import RULE_DIALOGUE
from zoo.tasks.types import Passage, Query

RULE = "You may fish if you have a permit."
ASKING = {"question": "May I fish?", "documents": [RULE]}


@pytest.fixture(scope="module")
def reader(trained):
    return functools.cache(lambda name: zoo.load(trained(name)))


@pytest.mark.parametrize(
    ("path", "body", "key"),
    [
        ("ask", ASKING | {"top_k": 3}, "top_k"),
        ("ask", ASKING | {"documents": [{"text": RULE, "titel": "Fish"}]}, "titel"),
        ("ask", ASKING | {"history": [{"question": "Who?", "answer": "Bo", "score": 1}]}, "score"),
        ("ask?top_k=3", ASKING, "top_k"),
        ("chat", {"message": "May I fish?", "documents": [RULE], "scenario": "I am 70."}, "scenario"),
        ("extract", {"name": "a.txt", "content": "", "ocr": True}, "ocr"),
        ("documents?limit=5", None, "limit"),
    ],
)
def test_an_unknown_key_is_refused_by_name(path, body, key, reader):
    response = client_of(reader("sae")).request("POST" if body else "GET", f"/api/{path}", json=body)
    assert response.is_client_error
    assert "unknown" in response.json()["detail"] and f"'{key}'" in response.json()["detail"]


def test_documents_may_be_the_plain_forms_mappings(reader):
    documents = [{"title": "Fishing", "text": RULE}]
    answer = client_of(reader("sae")).post("/api/ask", json=ASKING | {"documents": documents}).json()
    assert answer == json.loads(reader("sae").ask("May I fish?", documents).model_dump_json())


def test_a_file_may_be_as_large_as_the_stated_limit(reader):
    client = client_of(reader("sae"))
    assert client.get("/api/model").json()["limits"]["file_bytes"] == MAX_FILE_BYTES

    def upload(size):
        content = pdf(["A page."]).ljust(size, b"\n")
        return client.post("/api/extract", json={"name": "a.pdf", "content": base64.b64encode(content).decode()})

    assert upload(MAX_FILE_BYTES).json()[0]["text"] == "A page."
    assert upload(MAX_FILE_BYTES + 1).json() == {"detail": "a.pdf: a file may hold at most 10,000,000 bytes"}


def test_the_servers_documents_are_listed_and_opened(reader):
    folder = write_notes(Path("notes"), 120)
    (folder / "z.pdf").write_bytes(pdf(["First page.", "Second page."]))
    (folder / "photo.png").write_bytes(b"")
    client = client_of(reader("sae"), reader("sae").index(folder))
    listing = client.get("/api/documents").json()
    assert (listing["count"], listing["matches"], len(listing["names"])) == (121, 121, 100)
    assert listing["left_out"] == [f"{folder / 'photo.png'}: .png files are not read"]

    (name,) = client.get("/api/documents", params={"search": "Z.PDF"}).json()["names"]
    first = {"name": str(folder / "z.pdf"), "text": "First page.", "page": 1, "last_page": 2}
    assert client.get("/api/document", params={"name": name}).json() == first
    assert client.get("/api/document", params={"name": name, "page": 2}).json()["text"] == "Second page."
    Path("outside.md").write_text("Not served.")
    for place in ({"name": name, "page": 3}, {"name": "outside.md"}, {"name": "notes/../outside.md"}):
        assert client.get("/api/document", params=place).status_code == 404


def test_a_request_chooses_whether_the_servers_documents_are_read(reader):
    eft = reader("eft")
    client = client_of(eft, eft.index({"swimming": "You may swim if you are over 8."}))

    def rules_read(**changes):
        return sorted(client.post("/api/ask", json=ASKING | changes).json()["retrieved"])

    assert rules_read() == rules_read(server_documents=False) == ["0"]
    assert rules_read(documents=[]) == ["swimming"]
    assert rules_read(server_documents=True) == ["0", "swimming"]

    def refusal(client, **changes):
        response = client.post("/api/ask", json=ASKING | changes)
        assert response.status_code == 400
        return response.json()["detail"]

    twin = {"name": "swimming", "text": RULE}
    assert "two documents are named" in refusal(client, documents=[twin], server_documents=True)
    assert "no documents to answer from" in refusal(client, documents=[], server_documents=False)
    assert "no documents of its own" in refusal(client_of(eft), server_documents=True)


@pytest.mark.parametrize("name", READERS)
def test_texts_beside_a_large_folder_are_searched_with_it(name, reader):
    folder = write_notes(Path("notes"), 200)
    (folder / "ferry.md").write_text("The ferry leaves the harbour at noon.")
    base = reader(name).index(folder)
    library = ExtendedLibrary(base, [Document("mine", RULE)])
    assert base.is_on_disk and (base.size, library.size) == (201, 1)
    for question, document in (("May I fish with a permit?", "mine"), ("When is the ferry?", str(folder / "ferry.md"))):
        found = library.find(Query("1", question))
        read = [*found.passages, *(hit.passage for hit in found.shortlist)]
        assert document in [passage.document for passage in read] and len(read) <= MOST_READ
        for item in reader(name).ask(question, library).evidence:
            assert library.text_of(item.document)[item.start : item.end] == item.text


@pytest.mark.parametrize(
    ("task", "title", "text", "question"),
    [
        (MULTIHOP, "", "It is a fact. Velm Bridge was an iron bridge.", "What was Velm Bridge?"),
        (MULTIHOP, "1.2. What is a port?", "Ships stop there.", "What is a port?"),
        (MULTIHOP, "Leave", "Ask your manager.", "What is “Leave” about?"),
        (MULTIHOP, "", "Ask your manager.", None),
        (RULE_DIALOGUE, "Roofs", "You can repair your roof if you own it.", "Can I repair my roof?"),
        (RULE_DIALOGUE, "Leave", "You may not go if it rains.", "Does “Leave” apply to me?"),
    ],
)
def test_an_example_question_is_made_from_the_documents(task, title, text, question):
    assert question_about([Passage(document="a", title=title, text=text)], task) == question


@pytest.mark.parametrize("name", READERS)
def test_each_model_can_be_asked_its_sample(name, reader):
    client = client_of(reader(name))
    sample = client.get("/api/model").json()["sample"]
    body = {"message": sample.pop("question"), "documents": [sample]}
    assert client.post("/api/chat", json=body).json()["state"]["question"] == body["message"]


def test_a_waiting_question_is_dropped_when_its_client_leaves(reader, monkeypatch):
    sae, asked = reader("sae"), []
    answer, has_begun, may_end = sae.answer, threading.Event(), threading.Event()

    def slow_answer(queries, library):
        asked.append(queries[0].question)
        has_begun.set()
        assert may_end.wait(60)
        return answer(queries, library)

    def start(port, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
        return closing(connection)

    def wait_for_the_server_to_catch_up(port):
        with start(port, "GET", "/api/model") as connection:
            assert connection.getresponse().status == 200

    monkeypatch.setattr(sae, "answer", slow_answer)
    with (
        running(build_app(sae, None, "127.0.0.1")) as port,
        start(port, "POST", "/api/ask", ASKING | {"question": "First?"}) as first,
    ):
        assert has_begun.wait(60)
        with start(port, "POST", "/api/chat", {"message": "Cancelled?", "documents": [RULE]}):
            wait_for_the_server_to_catch_up(port)
        wait_for_the_server_to_catch_up(port)
        with start(port, "POST", "/api/ask", ASKING | {"question": "Last?"}) as last:
            may_end.set()
            assert first.getresponse().status == last.getresponse().status == 200
    assert asked == ["First?", "Last?"]
