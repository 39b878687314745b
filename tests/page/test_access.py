"""Text stays text, and the page works by keyboard and has enough contrast."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.scenes import (
    RULE,
    STORY,
    about_the_roof,
    at_both_extremes,
)
from tests.page.visitor import answer, node, quoted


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
