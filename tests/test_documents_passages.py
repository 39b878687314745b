"""Passages and sentences."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.documents import ParsedDocument, merged_paragraphs, paragraphs, read_bytes, read_string, sections
from zoo.documents.passages import MAX_PARAGRAPH_CHARACTERS
from zoo.text import pipelines
from zoo.text.sentences import sentence_spans

SPLITS = [paragraphs, merged_paragraphs, sections]
PROSE = [
    "river",
    "Zoë",
    "橋",
    "👩‍👩‍👧",
    ". ",
    "? ",
    ":",
    " ",
    "\u00a0",
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    "\n\n# ",
    "\n* ",
    "\n    ",
]
MARKUP = ["**", "_", "`", "\n```\n", "[", "](u)", "![", "\n|a|b|\n|-|-|\n", "|", "\n===\n", "\n> ", "<div>", "<br>"]
MARKUP += ["<sup>", "<!--", "&amp;", "\\", "~~", "\t", "\x00", "[^1]", "\n[^1]: ", "\n1. "]
FILLER = "The council reviews the scheme each spring and publishes a report. " * 8


def texts_of(fragments):
    return st.builds(
        lambda parts, times: "".join(parts) * times,
        st.lists(st.sampled_from(fragments), max_size=20),
        st.sampled_from([1, 1, 100]),
    )


def split(function, text):
    return [passage.text for passage in function(read_string(text), "a")]


@settings(max_examples=150)
@given(texts_of(PROSE + MARKUP), st.sampled_from(SPLITS), st.randoms(use_true_random=False))
def test_evidence_is_always_cut_from_the_document(text, function, random):
    for passage in list(function(read_string(text), "a"))[:20]:
        anywhere = sorted(random.randint(0, len(passage.text)) for _ in range(2))
        for span in [(0, len(passage.text)), anywhere, *passage.sentences]:
            cited = passage.evidence(*span)
            assert text[cited.start : cited.end] == cited.text


@given(texts_of(PROSE), st.sampled_from(SPLITS))
def test_no_letter_is_lost_or_repeated(text, function):
    assert list(filter(str.isalpha, "".join(split(function, text)))) == list(filter(str.isalpha, text))


@given(texts_of(PROSE))
def test_paragraphs_are_bounded_and_sentences_hold_every_character(text):
    assert all(0 < len(passage) <= MAX_PARAGRAPH_CHARACTERS for passage in split(paragraphs, text))
    assert "".join("".join(text[start:end].split()) for start, end in sentence_spans(text)) == "".join(text.split())


@given(texts_of(PROSE + MARKUP))
def test_a_document_survives_json(text):
    document = read_string(text)
    assert ParsedDocument.model_validate_json(document.model_dump_json()) == document


def test_clean_text_is_read_as_it_was_written():
    text = "Intro.\n\n# Velm\n\nIt is old. It is small.\n\nYou need:\n\n* a map\n* a boat"
    found = list(paragraphs(read_string(text), "a.md", "a"))
    assert [(item.title, item.text, item.start, item.source) for item in found] == [
        ("a", "Intro.", 0, None),
        ("Velm", "# Velm\n\nIt is old. It is small.", 8, None),
        ("Velm", "You need:\n\n* a map\n* a boat", 41, None),
    ]
    assert [found[1].text[start:end] for start, end in found[1].sentences] == ["It is old.", "It is small."]
    assert split(merged_paragraphs, text) == [text]


def test_a_command_stays_with_its_lead_in():
    assert split(paragraphs, "Run this.\n\n```\nmake\n```\n\nThen rest.") == ["Run this.\n\nmake", "Then rest."]


def test_a_long_paragraph_is_cut_between_sentences():
    sentence = "The bell weighs approx. 900 kg and rings at noon."
    assert all(text.startswith("The") and text.endswith("noon.") for text in split(paragraphs, f"{sentence} " * 200))


def test_a_long_document_is_merged_under_each_heading():
    found = list(merged_paragraphs(read_string("".join(f"# {name}\n\n" + f"{FILLER}\n\n" * 6 for name in "AB")), "a"))
    assert [passage.title for passage in found] == list("AAABBB")


def test_a_rule_is_one_section_however_short_the_file_or_long_the_section():
    rules = ["# Bus pass\nFor students.", "# Grant\n\n## Who\n\nOwners.\n\n### Note\n\nNot landlords."]
    assert split(sections, "\n".join(rules)) == rules
    (whole,) = split(sections, "# Grant\n\n" + f"{FILLER}\n\n" * 10 + "Not if you have savings.")
    assert whole.endswith("savings.")


def test_a_passage_has_the_path_of_headings_under_the_title():
    document = read_bytes(b"<title>Grants</title><h1>Boats</h1><h2>Who</h2><p>Owners.<h1>Cars</h1><p>None.", "a.html")
    assert [(item.title, item.headings) for item in sections(document, "a")] == [
        ("Who", ("Grants", "Boats", "Who")),
        ("Cars", ("Grants", "Cars")),
    ]


def test_a_flood_of_tiny_paragraphs_makes_few_passages():
    assert len(split(paragraphs, "a\n\n" * 30_000)) < 500


@pytest.mark.parametrize(
    "marked",
    [
        "It is tall.|It weighs approx. 900 kg.|It is new.",
        "1. Open it.|Step 2. Shut it.|There are 3.|They are red.",
        "It was founded.[1]|It burned.[2][3]|It fell.²|It is a park.",
        'Dr. J. R. Roke left the U.S. in May.|"Why?" she asked.|"He went to the U.S."|Nobody knew.',
        "See Fig. 2 and No. 5.|The answer is no.|Ask Acme Inc.|They know 3.75 of example.org.",
        "The max. weight is 5 kg. or so.|It costs max. £5 a kg.|Bob pays.",
        "i am 65.|can i get it?",
        "橋です。|川です。",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", " ")
    assert [text[start:end] for start, end in sentence_spans(text)] == marked.split("|")


def test_a_long_run_of_marks_is_one_sentence_and_one_token():
    assert sentence_spans("=" * 5_900) == [(0, 5_900)]
    assert len(pipelines.pipeline()("=" * 5_900)) == 1


def test_a_pipeline_forgets_the_words_that_it_has_met(monkeypatch):
    monkeypatch.setattr(pipelines, "MAX_NEW_STRINGS", 100)
    pipelines.pipeline()(" ".join(f"visitor{number}" for number in range(200)))
    assert "visitor7" not in pipelines.pipeline().vocab.strings
    assert pipelines.pipeline() is pipelines.pipeline()


def test_a_sentence_ends_where_scraped_text_has_lost_the_space():
    text = "It had little income.It was a System.Console program ."
    assert [text[start:end] for start, end in sentence_spans(text)] == [text[:21], text[21:]]
