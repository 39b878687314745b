"""Asking, waiting, failing, and the evidence of an answer."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.scenes import (
    FOUNDER,
    RULE,
    STORY,
    about_the_roof,
    at_both_extremes,
    at_every_size,
    on_a_phone,
)
from tests.page.visitor import answer, quoted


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
