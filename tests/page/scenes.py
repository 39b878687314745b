"""The window sizes, documents and answers that the page's tests share."""

import pytest

from tests.page.visitor import answer, node, quoted
from tests.support import ROOT

SIZES = {"desktop": (1280, 760), "390": (390, 700), "320": (320, 568)}
at_every_size = pytest.mark.parametrize("size", SIZES)
at_both_extremes = pytest.mark.parametrize("size", ["desktop", "320"])
on_a_phone = pytest.mark.parametrize("size", ["390"])

NOTES = ROOT / "examples" / "notes"
FIRMS = str(NOTES / "firms.md")
FOUNDER = quoted(FIRMS, (NOTES / "firms.md").read_bytes().decode(), "It was founded in 1871 by Edda Marlow.")
STORY = "🌉 Velm is a town. <img src=x onerror=alert(1)> You may fish if you have a permit."
RULE = "# Roof grant\n\nYou can get a grant if you own your home and are over 65 or ill, unless it is new."


def names_sent(body):
    return [item["name"] for item in body["documents"]]


def about_the_roof(text, decision, owns, old, ill, new):
    def condition(words, state):
        return node("condition", "open" if state == "asked" else state, text=words, asked=state == "asked")

    either = node("any", "met" if ill == "met" else "open", condition("over 65", old), condition("ill", ill))
    unless = node("not", "met" if new == "failed" else "open", condition("it is new", new))
    logic = node("all", "met" if decision == "yes" else "open", condition("you own it", owns), either, unless)
    return answer(text, quoted("Pasted text", RULE, RULE), decision=decision, logic=logic, conditions=[])
