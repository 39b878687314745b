"""Several questions in one command, and documents given as the plain form's mappings."""

import json
from pathlib import Path

import pytest

import zoo
from zoo.datasets.plain import PlainRow
from zoo.retrieval.sources import Document, sources

TEXT = "Velm is on the Orsa. Its bridge was built by Tarn Works."
QUESTIONS = ["Who built the bridge?", "Where?"]


def test_ask_answers_each_question_as_it_would_alone(trained, cli):
    Path("velm.md").write_text(TEXT)
    command = ["ask", "--model", trained("sae"), "--docs", "velm.md", "--scenario", "I live in Velm."]
    together = [json.loads(line) for line in cli(*command, "--json", *QUESTIONS).out.splitlines()]
    assert [answer["id"] for answer in together] == ["1", "2"]
    reader = zoo.load(trained("sae"))
    for question, answer in zip(QUESTIONS, together, strict=True):
        alone = reader.ask(question, Path("velm.md"), scenario="I live in Velm.")
        assert (answer["text"], answer["score"]) == (alone.text, pytest.approx(alone.score, rel=0.02))

    blocks = cli(*command, *QUESTIONS).out.split("\n\n")
    assert [block.splitlines()[0] for block in blocks] == [f"Question: {question}" for question in QUESTIONS]
    assert "Question:" not in cli(*command, QUESTIONS[0]).out


def test_ask_refuses_what_the_shell_split_by_mistake(refused):
    for name in ("a.md", "b.md"):
        Path(name).write_text(TEXT)
    assert 'as in "Who built it?"' in refused("ask", "--docs", "a.md", "Who", "built", "it?")
    assert "'b.md' is a path" in refused("ask", "--docs", "a.md", "b.md", "Who built it?")


def test_mappings_are_named_as_the_plain_form_names_them():
    documents = [
        {"title": "Velm", "text": "One."},
        "Two.",
        {"text": "Three."},
        {"title": "Twin", "text": "Four."},
        {"title": "Twin", "text": "Five."},
        {"title": 1902, "text": "Six."},
    ]
    passages = PlainRow(question="Who?", documents=documents).example(1).documents
    assert sources(documents) == [Document(item.document, item.text, item.title) for item in passages]


def test_a_mapping_by_itself_is_of_names_unless_it_is_one_document():
    assert sources({"text": TEXT, "title": "Velm"}) == [Document("Velm", TEXT, "Velm")]
    assert [item.name for item in sources({"text": TEXT, "notes": TEXT})] == ["text", "notes"]
    assert sources([{"name": "a.pdf", "page": 2, "text": TEXT}]) == [Document("a.pdf", TEXT, "", 2)]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ({"text": TEXT, "titel": "Velm"}, "unknown key 'titel'"),
        ({"title": "Velm"}, "has no 'text'"),
        ({"text": None}, "give its text as a string"),
        ({"text": TEXT, "page": "two"}, "give a whole number"),
    ],
)
def test_a_bad_mapping_is_refused(document, problem):
    with pytest.raises(zoo.UserError, match=problem):
        sources([document])


def test_python_answers_from_mappings(trained):
    reader = zoo.load(trained("sae"))
    answer = reader.ask(QUESTIONS[0], [{"title": "Velm", "text": TEXT}])
    assert answer == reader.ask(QUESTIONS[0], {"Velm": TEXT})
    assert {item.document for item in answer.evidence} == {"Velm"}
