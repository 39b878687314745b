"""The page's list of documents, and what a reload keeps."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.page.scenes import (
    FIRMS,
    STORY,
    at_both_extremes,
    names_sent,
    on_a_phone,
)
from tests.test_inference import pdf
from zoo.serving.api.limits import MAX_FILE_BYTES, MAX_LINES

NO_DOCUMENTS = {"count": 0, "matches": 0, "names": [], "left_out": [], "example": None}


@at_both_extremes
def test_documents_are_added_opened_and_removed(visitor):
    visitor.arrive().pick({"a.md": "Ann ran.", "b.pdf": pdf(["First page.", "Second page."])})
    visitor.pick({"photo.png": b"\x89PNG", "broken.docx": b"broken", f"{'c' * 80}.txt": "Cy sat."})
    expect(visitor.own).to_contain_text(["a.md 8 characters", "b.pdf 2 pages", "cc.txt 7 characters"])
    expect(visitor.refusals).to_contain_text(["photo.png was not added. Its type", "broken.docx was not added."])
    expect(visitor.refusals.last).to_be_in_viewport()

    visitor.button("b.pdf 2 pages").click()
    visitor.button("Next").click()
    expect(visitor.page.locator("#viewer .text")).to_have_text("Second page.")
    visitor.show("documents")
    visitor.button("Remove a.md").click()
    expect(visitor.button("Add files")).to_be_focused()
    assert names_sent(visitor.ask("Who sat?")) == ["b.pdf", "b.pdf", f"{'c' * 80}.txt"]


def test_the_stated_limits_hold(visitor):
    expect(visitor.arrive().page.locator("#file-limit")).to_contain_text("up to 10 MB each, and 150,000 lines")
    large = pdf(["A large file."])
    Path("large.pdf").write_bytes(large.ljust(8_000_000, b"\n"))
    Path("larger.pdf").write_bytes(large.ljust(MAX_FILE_BYTES + 1, b"\n"))
    Path("long.txt").write_text("a\n" * MAX_LINES)
    visitor.page.set_input_files("#files", [Path(name).resolve() for name in ("large.pdf", "larger.pdf", "long.txt")])
    expect(visitor.refusals).to_contain_text(["It is 10.1 MB, and a file may be at most 10 MB", "150,000 lines in all"])
    assert names_sent(visitor.ask("What is large?")) == ["large.pdf"]


@on_a_phone
def test_a_scan_and_a_shared_name_are_told_at_upload(visitor):
    pages = [{"name": "scan.pdf", "text": "A cover.", "title": "", "page": 1, "warnings": ["page 2: a scan"]}]
    visitor.page.route("**/api/extract", lambda route: route.fulfill(json=pages), times=1)
    visitor.arrive().pick({"scan.pdf": b"%PDF", "blank.pdf": pdf([""]), "notes.md": "Ann ran."})
    visitor.pick({"notes.md": "Bo sat."})
    visitor.pick({"notes.md": "Bo sat."})
    expect(visitor.own).to_contain_text(["Page 2: a scan.", "notes.md", "Renamed, since another document"])
    expect(visitor.refusals).to_contain_text(["blank.pdf was not added. It holds no text.", "as “notes (2).md”"])
    assert names_sent(visitor.ask("Who sat?")) == ["scan.pdf", "notes.md", "notes (2).md"]


def test_an_upload_can_be_cancelled_or_tried_again(visitor):
    def hang_or_fail(route):
        if route.request.post_data_json["name"] != "hung.md":
            route.fulfill(status=502, body="<html>")

    visitor.page.route("**/api/extract", hang_or_fail)
    visitor.arrive().pick({"hung.md": "Ann ran.", "next.md": "Bo sat."})
    visitor.button("Cancel hung.md").click()
    expect(visitor.refusals).to_contain_text(["next.md was not added. The server is not answering"])
    visitor.release("extract")
    visitor.button("Try again").click()
    expect(visitor.own).to_have_text(["next.md 7 characters"])
    expect(visitor.refusals).to_have_count(0)


@at_both_extremes
def test_the_welcome_gives_the_model_its_documents_and_an_example(visitor):
    welcome = visitor.arrive().page.locator("#welcome")
    expect(welcome).to_contain_text(re.compile("tiny-sae is good for.*Questions of fact.*3 documents on the server"))
    visitor.button("Try What is Velm Bridge?").click()
    expect(visitor.turns.locator(".answer")).to_be_visible()
    visitor.show("documents")
    expect(visitor.page.locator("#served-list li")).to_contain_text(["bridge.md", "firms.md", "places.md"])
    visitor.button(FIRMS).click()
    expect(visitor.page.locator("#viewer .text")).to_contain_text("Halcott Ferries carried passengers")


@on_a_phone
def test_a_server_without_documents_offers_a_sample(visitor):
    visitor.page.route("**/api/documents?*", lambda route: route.fulfill(json=NO_DOCUMENTS))
    visitor.arrive().say("Who built it?")
    expect(visitor.page.locator("#problem")).to_contain_text("There is nothing to read yet")
    expect(visitor.input).to_have_value("Who built it?")
    assert not re.search("--docs|[Oo]n the server", visitor.page.inner_text("body"))
    with visitor.page.expect_request("**/api/chat") as request:
        visitor.page.click(".example")
    assert names_sent(request.value.post_data_json) == ["Sample: a bridge"]
    expect(visitor.turns.locator(".answer")).to_be_visible()


def test_many_served_documents_are_found_by_name(visitor):
    listing = {"count": 500, "matches": 500, "names": ["a.md"], "left_out": ["x.png: not read"], "example": None}
    visitor.page.route(re.compile(r"api/documents\?$"), lambda route: route.fulfill(json=listing))
    served = visitor.arrive().page.locator("#served")
    expect(served).to_contain_text(re.compile("And 499 more.*x.png: not read", re.DOTALL))
    served.get_by_role("searchbox").fill("FIRMS.MD")
    expect(served.locator("#served-list li")).to_have_text([FIRMS])


@at_both_extremes
def test_it_is_clear_what_is_being_read(visitor):
    expect(visitor.arrive().reading).to_have_text("Reading 3 documents on the server")
    visitor.paste(STORY)
    expect(visitor.reading).to_have_text("Reading 3 documents on the server and 1 of yours")
    body = visitor.ask("May I fish?")
    assert body["server_documents"] and names_sent(body) == ["Pasted text"]

    visitor.show("documents")
    visitor.page.get_by_label("Read these").uncheck()
    expect(visitor.reading).to_have_text("Reading only 1 document of yours")
    visitor.page.fill("#pasted", "Text whose button is never pressed.")
    body = visitor.ask("May I fish?")
    assert not body["server_documents"] and names_sent(body) == ["Pasted text", "Pasted text (2)"]


@on_a_phone
def test_a_reload_or_a_link_and_back_loses_nothing(visitor, browser):
    page = visitor.arrive().page
    visitor.paste(STORY)
    visitor.ask("May I fish?")
    verdict = page.inner_text(".verdict")
    visitor.input.fill("Half a quest")
    visitor.show("documents")
    page.fill("#pasted", "Half a text")

    page.reload()
    page.get_by_role("link", name="API schema").click()
    page.wait_for_url("**/openapi.json")
    page.go_back()
    expect(page.locator(".verdict")).to_have_text(verdict)
    expect(visitor.input).to_have_value("Half a quest")
    expect(page.locator("#pasted")).to_have_value("Half a text")
    body = visitor.ask("And swim?")
    assert body["state"]["question"] == "May I fish?" and body["documents"][0]["text"] == STORY
    assert not browser.cookies()


def test_what_a_reload_cannot_keep_is_named(visitor):
    pages = [{"name": "big.txt", "text": "word " * 900_000, "title": "", "page": None, "warnings": []}]
    visitor.page.route("**/api/extract", lambda route: route.fulfill(json=pages))
    visitor.arrive().pick({"big.txt": "word"})
    expect(visitor.own).to_contain_text("no room to keep it")
    visitor.hold("extract")
    visitor.pick({"slow.md": "Ann ran."})
    visitor.say("Who ran?")
    visitor.page.reload()
    expect(visitor.refusals).to_contain_text(["big.txt was not added", "slow.md was not added"])
    expect(visitor.turns).to_contain_text("The page was left before the answer came.")
    visitor.button("Try again").click()
    expect(visitor.turns.locator(".answer")).to_be_visible()
