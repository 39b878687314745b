"""The page of `zoo serve`, in Chromium, over one server with a tiny model and the example notes."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import zoo
from tests.serving import running
from tests.support import ROOT
from tests.test_inference import pdf
from tests.visitor import Visitor, answer, node, quoted
from zoo.serving.api.limits import MAX_FILE_BYTES, MAX_LINES
from zoo.serving.server import build_app

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")

SIZES = {"desktop": (1280, 760), "390": (390, 700), "320": (320, 568)}
at_every_size = pytest.mark.parametrize("size", SIZES)
at_both_extremes = pytest.mark.parametrize("size", ["desktop", "320"])
on_a_phone = pytest.mark.parametrize("size", ["390"])

NOTES = ROOT / "examples" / "notes"
FIRMS = str(NOTES / "firms.md")
FOUNDER = quoted(FIRMS, (NOTES / "firms.md").read_bytes().decode(), "It was founded in 1871 by Edda Marlow.")
STORY = "🌉 Velm is a town. <img src=x onerror=alert(1)> You may fish if you have a permit."
RULE = "# Roof grant\n\nYou can get a grant if you own your home and are over 65 or ill, unless it is new."
NO_DOCUMENTS = {"count": 0, "matches": 0, "names": [], "left_out": [], "example": None}


@pytest.fixture(scope="module")
def address(trained):
    reader = zoo.load(trained("sae"))
    with running(build_app(reader, reader.index(NOTES), "127.0.0.1", model_name="tiny-sae")) as port:
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=BROWSER, args=["--disable-quic", "--disable-gpu"]
        ).new_context()


@pytest.fixture
def size():
    return "desktop"


@pytest.fixture
def visitor(browser, address, size):
    """In a new tab. No test may leave a script's error, a request to another site or a sideways scroll."""
    page, errors, requested = browser.new_page(), [], []
    page.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested.append(request.url))
    visitor = Visitor(page, address)
    yield visitor
    is_too_wide = visitor.scrolls_sideways()
    page.close()
    assert not errors and not is_too_wide
    assert all(url.startswith(address) for url in requested)


def names_sent(body):
    return [item["name"] for item in body["documents"]]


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


@on_a_phone
def test_a_hung_question_is_pending_and_can_be_cancelled(visitor):
    page = visitor.page
    page.clock.install()
    visitor.arrive().hold("chat")
    with page.expect_request("**/api/chat"):
        visitor.say("Who built it?")
    expect(visitor.turns).to_contain_text(re.compile("Who built it.*Reading…"))
    visitor.say("Typed meanwhile")
    expect(page.locator("#problem")).to_contain_text("still being answered")
    page.clock.fast_forward(20_000)
    expect(visitor.turns).to_contain_text("Still waiting")

    with page.expect_event("requestfailed"):
        visitor.button("Cancel").click()
    expect(visitor.turns).to_contain_text("Cancelled.")
    visitor.release("chat")
    visitor.button("Try again").click()
    expect(visitor.turns.locator(".answer")).to_be_visible()
    expect(visitor.input).to_have_value("Typed meanwhile")
    expect(visitor.input).to_be_focused()


@on_a_phone
def test_starting_again_during_a_wait_is_a_clean_start(visitor):
    visitor.be_answered(answer("Do you own it?", decision="inquire"))
    visitor.arrive().ask("Can I get a grant?")
    visitor.hold("chat")
    with visitor.page.expect_request("**/api/chat"):
        visitor.button("Yes").click()
    with visitor.page.expect_event("requestfailed"):
        visitor.button("Start again").click()
    expect(visitor.page.locator("#welcome")).to_be_visible()
    expect(visitor.button("Yes")).to_be_hidden()
    visitor.release("chat")
    assert visitor.ask("Who built it")["state"] is None
    expect(visitor.turns).to_have_count(1)


@at_every_size
def test_the_answer_and_the_input_stay_in_view(visitor):
    long = answer("Edda Marlow", *[FOUNDER] * 12)
    visitor.be_answered(answer("W" * 60, FOUNDER), long, answer("1871", FOUNDER), long)
    visitor.arrive()
    for question in ("W" * 90, "Who founded it?", "When?", "Who, " * 300):
        visitor.ask(question)
        expect(visitor.turns.last.locator(".verdict")).to_be_in_viewport(ratio=1)
        expect(visitor.input).to_be_in_viewport(ratio=1)
        expect(visitor.input).to_be_focused()
    visitor.say("Who? " * 500)
    expect(visitor.page.locator("#problem")).to_contain_text("may have 2,000 characters")
    expect(visitor.input).to_have_value("Who? " * 500)


@at_both_extremes
def test_an_earlier_answer_shows_its_evidence_in_its_document(visitor):
    long = "🌉 Filler goes on. " * 1300 + "Filler goes on. Ann ran. " + "More follows. " * 100
    twice = quoted("Pasted text", long, "Filler goes on. Ann") | {"text": "Filler goes on."}
    visitor.be_answered(answer("Edda Marlow", FOUNDER), answer("yes", twice), answer("no"))
    visitor.arrive().paste(long)
    for question in ("Who founded it?", "Does it go on?", "Is there more?"):
        visitor.ask(question)

    visitor.turns.first.locator(".verdict").click()
    expect(visitor.marks).to_have_text([FOUNDER["text"]])
    expect(visitor.marks.locator("strong")).to_have_text("Edda Marlow")
    expect(visitor.page.locator("#viewer .text")).to_contain_text("The firm made boilers")

    visitor.show("conversation")
    visitor.turns.nth(1).get_by_role("button", name="Show evidence").press("Enter")
    expect(visitor.marks).to_have_text(["Filler goes on."])
    expect(visitor.marks).to_be_in_viewport()
    assert visitor.marks.evaluate("mark => mark.nextSibling.data").startswith(" Ann ran.")
    while visitor.page.locator(".fold").count():
        visitor.page.locator(".fold").first.click()
    assert visitor.page.locator("#viewer .text").text_content() == long


def test_evidence_outlives_its_document(visitor):
    edited = FOUNDER | {"text": "It was founded by nobody."}
    visitor.be_answered(answer("Velm", quoted("Pasted text", STORY, "Velm is a town."), edited))
    visitor.arrive().paste(STORY)
    visitor.ask("Which town?")
    visitor.button("Remove Pasted text").click()
    visitor.button("Show evidence").click()
    expect(visitor.page.locator("#viewer .note")).to_contain_text(["no longer in your list", "has changed"])
    expect(visitor.marks).to_have_text(["Velm is a town.", edited["text"]])


def about_the_roof(text, decision, owns, old, ill, new):
    def condition(words, state):
        return node("condition", "open" if state == "asked" else state, text=words, asked=state == "asked")

    either = node("any", "met" if ill == "met" else "open", condition("over 65", old), condition("ill", ill))
    unless = node("not", "met" if new == "failed" else "open", condition("it is new", new))
    logic = node("all", "met" if decision == "yes" else "open", condition("you own it", owns), either, unless)
    return answer(text, quoted("Pasted text", RULE, RULE), decision=decision, logic=logic, conditions=[])


@at_every_size
def test_a_rule_is_one_checklist_that_fills_in(visitor):
    visitor.be_answered(
        about_the_roof("Are you over 65?", "inquire", "met", "asked", "open", "open"),
        about_the_roof("Are you ill?", "inquire", "met", "open", "asked", "open"),
        about_the_roof("Is it new?", "inquire", "met", "open", "met", "asked"),
        about_the_roof("Yes", "yes", "met", "open", "met", "failed"),
    )
    page = visitor.arrive().page
    visitor.paste(RULE)
    visitor.ask("I own my home. Can I get a grant?")
    for asked, reply in (("over 65", "Not sure"), ("ill", "Yes"), ("it is new", "No")):
        expect(page.locator(".checklist .asked")).to_have_text(f"{asked} Asking now")
        expect(page.locator(".verdict").last).to_be_in_viewport(ratio=1)
        with page.expect_request("**/api/chat") as request:
            visitor.button(reply).click()
        assert request.value.post_data_json["message"] == reply
        expect(visitor.input).to_be_focused()

    expect(page.locator(".verdict")).to_have_text(["Are you over 65?", "Are you ill?", "Is it new?", "Yes"])
    rows = ["All of these Met", "you own it Met", "Any of these Met", "over 65 Open", "ill Met"]
    expect(page.locator(".checklist .row")).to_have_text([*rows, "Unless No exception", "it is new Does not apply"])
    expect(page.locator(".checklist li li li")).to_have_count(3)
    expect(page.locator("#replies")).to_be_hidden()
    assert "You can get a grant if" not in page.inner_text("#turns")


def test_conditions_without_logic_are_a_plain_checklist(visitor):
    states = {"# Roof grant": "open", "* you own it": "met", "* you are ill": "failed"}
    conditions = [{"text": text, "state": state} for text, state in states.items()]
    asking = answer("Are you old?", decision="inquire", logic=None, conditions=conditions)
    visitor.be_answered(asking, answer("No", decision="no", conditions=conditions[1:2]))
    visitor.arrive().ask("Can I get a grant?")
    expect(visitor.page.locator(".row")).to_have_text(["you own it Met", "you are ill Not met"])
    visitor.ask("Can I get a permit instead?")
    expect(visitor.page.locator(".checklist")).to_have_count(2)


def test_an_undecided_rule_is_no_guess_and_can_be_taken_up_again(visitor):
    undecided = about_the_roof("Cannot tell yet.", None, "met", "open", "open", "failed")
    visitor.be_answered(
        about_the_roof("Are you ill?", "inquire", "met", "open", "asked", "failed"),
        undecided | {"answered": False, "unknown": ["ill"]},
        about_the_roof("Yes", "yes", "met", "open", "met", "failed"),
    )
    visitor.arrive().paste(RULE)
    for message in ("Can I get a grant?", "Not sure", "I am ill."):
        visitor.ask(message)
    expect(visitor.page.locator(".verdict")).to_have_text(["Are you ill?", "Cannot tell yet.", "Yes"])
    expect(visitor.page.locator(".checklist")).to_have_count(1)


@on_a_phone
def test_failures_are_plain_words_with_a_way_to_retry(visitor):
    failures = {
        "could not be reached": lambda route: route.abort("connectionrefused"),
        "not answering (error 502)": lambda route: route.fulfill(status=502, body="<html>Bad Gateway</html>"),
        "could not be understood": lambda route: route.fulfill(status=200, body="<html>Sign in</html>"),
        "The documents hold no text.": lambda route: route.fulfill(
            status=400, json={"detail": "the documents hold no text"}
        ),
    }
    visitor.arrive().hold("chat")
    visitor.say("Who built it?")
    visitor.button("Cancel").click()
    for words, fail in failures.items():
        visitor.page.route("**/api/chat", fail)
        visitor.button("Try again").click()
        expect(visitor.turns.get_by_role("alert")).to_contain_text(words)
    visitor.release("chat")
    visitor.button("Try again").click()
    expect(visitor.turns.locator(".answer")).to_be_visible()
    expect(visitor.turns).to_have_count(1)


def test_a_page_that_cannot_reach_its_server_says_so(visitor):
    visitor.page.route("**/api/model?", lambda route: route.abort("connectionrefused"), times=1)
    visitor.page.goto(visitor.address)
    expect(visitor.page.locator("#banners")).to_contain_text("The server could not be reached.")
    visitor.button("Try again").click()
    expect(visitor.reading).to_have_text("Reading 3 documents on the server")
    expect(visitor.page.locator("#banners")).to_be_empty()


@pytest.mark.parametrize(
    ("is_calibrated", "meaning"), [(True, "on average about 62% right"), (False, "not calibrated")]
)
def test_other_candidates_and_the_meaning_of_a_score(visitor, is_calibrated, meaning):
    page = visitor.page
    page.route(
        "**/api/model?", lambda route: route.fulfill(json=route.fetch().json() | {"is_calibrated": is_calibrated})
    )
    other = {"text": "1871", "score": 0.2, "evidence": [FOUNDER]}
    visitor.be_answered(answer("Osric Penn", answered=False, alternatives=[other]))
    visitor.arrive().ask("Who founded it?")
    expect(visitor.turns).to_contain_text("No answer foundBest guess: Osric Penn")
    expect(page.locator("#announcer")).to_have_text("No answer found. Best guess: Osric Penn")
    page.get_by_text("Score 0.62").click()
    expect(page.locator(".score p")).to_contain_text(meaning)
    visitor.button("1871 score 0.20").click()
    expect(visitor.marks.locator("strong")).to_have_text("1871")


def test_text_stays_text(visitor):
    markup = "<img src=x onerror=alert(1)>"
    logic = node("all", "open", node("condition", "open", text=markup), text=markup)
    other = {"text": markup, "score": 0.1, "evidence": []}
    evidence = quoted(f"{markup}.md", STORY, STORY)
    visitor.be_answered(answer(markup, evidence, alternatives=[other]), answer(markup, evidence, logic=logic))
    visitor.arrive().pick({f"{markup}.md": STORY, f"{markup}.png": b""})
    visitor.ask(markup)
    visitor.ask(markup)
    expect(visitor.marks).to_have_text([STORY])
    expect(visitor.page.locator(".verdict")).to_have_text([markup] * 2)
    assert visitor.page.locator("main img").count() == 0


@at_both_extremes
def test_the_keyboard_reaches_every_control_and_each_has_a_name(visitor):
    page = visitor.page
    visitor.be_answered(about_the_roof("Are you over 65?", "inquire", "met", "asked", "open", "open"))
    visitor.arrive().paste(RULE)
    visitor.ask("Can I get a grant?")
    controls = page.locator(":is(a, button, input, textarea, summary):visible")
    unreached = controls.evaluate_all("nodes => (window.unreached = new Set(nodes)).size")
    page.evaluate("document.addEventListener('focusin', event => unreached.delete(event.target))")
    for _ in range(unreached + 6):
        page.keyboard.press("Tab")
    assert page.evaluate("[...unreached].map(node => node.outerHTML)") == []
    assert not re.search(
        r"- (button|textbox|checkbox|link)(:|$| \[)", page.locator("body").aria_snapshot(), re.MULTILINE
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(visitor, scheme):
    visitor.page.emulate_media(color_scheme=scheme)
    visitor.be_answered(about_the_roof("Are you ill?", "inquire", "met", "failed", "asked", "open"))
    visitor.arrive().paste(RULE)
    visitor.pick({"photo.png": b""})
    visitor.ask("Can I get a grant?")
    expect(visitor.marks).to_be_visible()
    pairs = visitor.colours()
    assert len(pairs) > 30 and min(contrast(*pair) for pair in pairs) >= 4.5
    assert (luminance(pairs[0][1]) < 0.1) == (scheme == "dark")


def luminance(colour):
    """As WCAG defines it."""
    shares = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)
