"""Markdown and plain text."""

import pytest

from zoo.documents import UnreadableDocument, paragraphs, read_bytes, read_string


def blocks(text, name="a.md"):
    document = read_bytes(text.encode(), name)
    assert document.text_of() == text.removeprefix("\ufeff")
    return [(block.kind, document.read(block)) for block in document.blocks]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_blocks_are_typed_and_know_their_headings_whatever_the_line_ends(line_end):
    text = "\ufeffZoë\n===\n## Boats\nYou need:\n* a mast\n+ a sail\n\nCars\n----\n\n```sh\n# start\n```\n"
    document = read_bytes(text.replace("\n", line_end).encode(), "a.md")
    assert [(block.kind, document.read(block), block.headings) for block in document.blocks] == [
        ("heading", "# Zoë", ("Zoë",)),
        ("heading", "## Boats", ("Zoë", "Boats")),
        ("paragraph", "You need:", ("Zoë", "Boats")),
        ("item", "* a mast", ("Zoë", "Boats")),
        ("item", "* a sail", ("Zoë", "Boats")),
        ("heading", "## Cars", ("Zoë", "Cars")),
        ("code", "# start", ("Zoë", "Cars")),
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("In **the [cold vault](https://example.org/a)**.", "In the cold vault."),
        ("See [it][1] ![a map](map.png) now.\n\n[1]: https://example.org", "See it now."),
        ("By ~~4 June~~ <del>5 June</del> 18 June.", "By 18 June."),
        ("Run `ls *` &amp; pay \\$5<!-- or not -->.", "Run ls * & pay $5."),
        ("It holds 10<sup>6</sup> cells.", "It holds 10⁶ cells."),
        ("Put 2*3*4 in __init__.py, <your name>.", "Put 2*3*4 in __init__.py, <your name>."),
        ("> It is\n> quoted.", "It is quoted."),
        ('<div align="center">\n<b>Open</b> daily.\n</div>', "Open daily."),
        (
            "It is under\n£20 and you are over\n65. So live in\nScotland.",
            "It is under £20 and you are over 65. So live in Scotland.",
        ),
        ("    An indented line that\n    is only prose.", "An indented line that is only prose."),
        ("A closing line.\n---------------", "A closing line."),
    ],
)
def test_markup_and_wrapping_are_not_read(written, read):
    assert blocks(written) == [("paragraph", read)]


def test_plain_text_has_no_inline_markup():
    text = r"Copy C:\docs\*.txt to [a](b), *not* <b>_here_</b> &amp; `there`."
    assert blocks(text, "a.txt") == [("paragraph", text)]


def test_plain_text_has_underlined_titles_and_typed_lists():
    assert blocks("=====\nRules\n=====\n\nBoats\n~~~~~\nBring:\n• a mast\n(a) a sail\nb. an oar", "a.rst") == [
        ("heading", "# Rules"),
        ("heading", "## Boats"),
        ("paragraph", "Bring:"),
        ("item", "• a mast"),
        ("item", "(a) a sail"),
        ("item", "b. an oar"),
    ]


@pytest.mark.parametrize("front", ["---\nlayout: post\ntitle: 'Zoë Bridge'\n---\n", '+++\ntitle = "Zoë Bridge"\n+++\n'])
def test_front_matter_gives_the_title_and_is_not_read(front):
    (passage,) = paragraphs(read_string(f"{front}\nIt opened in 1931."), "p1.md", "p1")
    assert (passage.title, passage.text, passage.start) == ("Zoë Bridge", "It opened in 1931.", len(front) + 1)


def test_text_between_two_rules_is_not_front_matter():
    assert ("paragraph", "It opened in 1931.") in blocks("---\nIt opened in 1931.\n\n---\nMore.")


def test_a_row_is_read_with_its_heads_and_cited_as_written():
    text = "| Plan | **Price** | Seats |\n|---|---|---|\n| Basic | | 2 |\n| Team | $21 | 10 |\n"
    (passage,) = paragraphs(read_string(text), "a")
    assert [passage.text[start:end] for start, end in passage.sentences[1:]] == [
        "Plan: Basic; Seats: 2",
        "Plan: Team; Price: $21; Seats: 10",
    ]
    assert passage.evidence(*passage.sentences[2]).text == "| Team | $21 | 10 |"
    at = passage.text.index("$21")
    assert passage.evidence(at, at + 3).start == text.index("$21")


def test_evidence_leaves_out_the_markup_around_a_span_and_keeps_the_markup_in_it():
    (passage,) = paragraphs(read_string("First. **Backups** go to the [cold vault](u)."), "a")
    at = passage.text.index("cold vault")
    assert passage.evidence(at, at + len("cold vault")).text == "cold vault"
    assert passage.evidence(*passage.sentences[1]).text == "**Backups** go to the [cold vault](u)."


def test_fields_on_their_own_lines_are_sentences():
    (passage,) = paragraphs(read_string("Date: 2019\nLicence: open"), "a")
    assert [passage.evidence(*span).text for span in passage.sentences] == ["Date: 2019", "Licence: open"]


def test_half_a_surrogate_pair_keeps_its_place():
    (passage,) = paragraphs(read_string("a \ud83d b"), "a")
    assert passage.text == "a ? b"


def test_too_many_paragraphs_are_refused(monkeypatch):
    monkeypatch.setattr("zoo.documents.outline.MAX_BLOCKS", 3)
    with pytest.raises(UnreadableDocument, match=r"^notes: more than 3 paragraphs"):
        read_string("a\n\n" * 4, "notes")
