import functools
import io
import json
from pathlib import Path

import docx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from tests.search_models import search_models, write_notes  # noqa: F401
from tests.support import READERS, read_json, write_lines
from zoo.models.calibration import Calibration, calibration_error
from zoo.models.eft.wording import repeats
from zoo.retrieval.library import Document
from zoo.tasks.types import Exchange, Query

DOCUMENTS = {
    "Velm": "Velm is on the Orsa. Its bridge was built by Tarn Works.\r\n\r\nYou may fish if you have a permit.",
    "Tarn Works": "Tarn Works is a firm. It was founded by Zoë Marsh in 1902.",
}
FRAGMENTS = [
    "river",
    "Zoë",
    "e\u0301",
    "👩‍👩‍👧",
    "橋",
    "мост",
    "İ",
    ". ",
    "? ",
    " ",
    "\r\n",
    "\r\n\r\n",
    "\n\n# ",
    "\n* ",
    " if you ",
    "\u00a0",
    "\u200b",
    "\x00",
    "[SEP]",
    "</s>",
    "<extra_id_0>",
    "<Q>",
    "${x}",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@pytest.fixture(scope="module")
def reader(trained):
    return functools.cache(lambda name: zoo.load(trained(name)))


def pdf(pages):
    streams = [f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET" for text in pages]
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for i, stream in enumerate(streams):
        fonts = "/Resources<</Font<</F1 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{fonts}/Contents {5 + 2 * i} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF".encode()


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=30)
@given(texts, texts, st.sampled_from([1, 9]))
def test_evidence_is_cut_from_the_original_text(name, reader, first, second, repeat):
    documents = {"a": first * repeat + "end", "b": second}
    answer = reader(name).ask(f"Who {second[:40]}?", documents)
    assert 0 <= answer.score <= 1
    for item in filter(None, [*answer.evidence, *getattr(answer, "conditions", []), getattr(answer, "span", None)]):
        assert documents[item.document][item.start : item.end] == item.text


@pytest.mark.parametrize("name", READERS)
def test_the_api_ask_and_predict_agree(name, reader, trained, cli):
    questions = ["Who founded the firm that built the bridge?", "May I fish?"]
    Path("notes").mkdir()
    for title, text in DOCUMENTS.items():
        Path("notes", f"{title}.txt").write_bytes(text.encode("utf-8-sig"))
    documents = [{"title": title, "text": text} for title, text in sorted(DOCUMENTS.items())]
    rows = write_lines(Path("q"), [{"question": question, "documents": documents} for question in questions])
    predicted = cli("predict", "--model", trained(name), "--data", rows, "--format", "jsonl").out.splitlines()

    def gist(answer):
        return (
            answer["text"],
            answer["answered"],
            [(Path(e["document"]).stem, e["start"], e["end"]) for e in answer["evidence"]],
        )

    for question, line, batched in zip(
        questions, predicted, reader(name).ask_many(questions, Path("notes")), strict=True
    ):
        asked = json.loads(cli("ask", "--model", trained(name), "--docs", "notes", question, "--json").out)
        assert gist(asked) == gist(json.loads(line)) == gist(batched.model_dump())
        assert asked["score"] == pytest.approx(json.loads(line)["score"], abs=0.02)


def test_files_of_each_kind_are_read(reader):
    Path("docs/.hidden").mkdir(parents=True)
    Path("docs/.hidden/skip.txt").write_text("skipped")
    Path("docs/a.HTML").write_text(
        "<title>x</title><script>bad()</script><h1>Velm</h1>"
        "<p>A <b>small</b>\ntown &amp; port.</p><ul><li>one<li>two</ul>"
    )
    Path("docs/c.pdf").write_bytes(pdf(["First page.", "Second page."]))
    word = docx.Document()
    word.add_heading("Orsa")
    word.add_paragraph("A river.")
    word.add_table(1, 1).cell(0, 0).text = "long"
    word.save("docs/b.docx")
    library = reader("sae").index(Path("docs"))
    places = [("a.HTML", None), ("b.docx", None), ("c.pdf", 1), ("c.pdf", 2)]
    assert [library.text_of(str(Path("docs", name)), page) for name, page in places] == [
        "# Velm\n\nA small town & port.\n\n* one\n* two",
        "## Orsa\n\nA river.\n\nlong",
        "First page.",
        "Second page.",
    ]
    for item in reader("sae").ask("Which page?", Path("docs/c.pdf")).evidence:
        assert library.text_of(item.document, item.page)[item.start : item.end] == item.text
    Path("docs/c.pdf").write_bytes(b"broken")
    with pytest.raises(zoo.UserError, match=r"c\.pdf: could not be read"):
        reader("sae").index(Path("docs/c.pdf"))
    assert [Path(item.name).name for item in reader("sae").index(Path("docs")).left_out] == ["c.pdf"]


def test_a_string_never_opens_a_file(reader):
    Path("secret.txt").write_text("The code is 7.")
    with pytest.raises(zoo.UserError, match="text or a path"):
        reader("sae").ask("What is the code?", "secret.txt")


def test_the_second_hop_follows_a_mention(reader):
    filler = {f"Note {i}": f"The bridge in town {i} is old." for i in range(300)}
    library = reader("sae").index(DOCUMENTS | filler)
    found = library.find(Query("1", "Who set up the maker of the bridge in Velm?")).passages
    assert set(DOCUMENTS) <= {passage.document for passage in found} and len(found) <= 16


@pytest.mark.parametrize("name", READERS)
def test_ask_and_chat_follow_an_edit(name, reader):
    folder = write_notes(Path("notes"), 200)
    chat = reader(name).chat(folder)
    for number in range(200):
        (folder / f"{number}.md").unlink()
    (folder / "new.md").write_text("You may fish if you have a permit.")
    for answer in (chat.ask("May I fish?"), reader(name).ask("May I fish?", folder)):
        assert {item.document for item in answer.evidence} <= {str(folder / "new.md")}
    assert chat.library.size == 1


@pytest.mark.parametrize("name", READERS)
def test_ask_and_predict_search_a_folder_alike(name, reader, trained, cli):
    folder = write_notes(Path("notes").resolve(), 200)
    asked = {"question": "Is the bridge old?", "scenario": "I live in town 77."}
    rows = write_lines(Path("q.jsonl"), [asked])
    predicted = cli("predict", "--model", trained(name), "--docs", folder, "--data", rows, "--format", "jsonl").out
    answer = reader(name).ask(asked["question"], folder, scenario=asked["scenario"]).model_dump()
    assert json.loads(predicted)["text"] == answer["text"] and json.loads(predicted)["evidence"] == answer["evidence"]
    if name == "eft":
        assert (
            json.loads(predicted)["retrieved"] == answer["retrieved"] and str(folder / "77.md") in answer["retrieved"]
        )


@pytest.mark.parametrize("name", READERS)
def test_fine_tuning_over_a_folder(name, trained, cli):
    folder, answer = write_notes(Path("notes"), 40), "yes" if name == "eft" else "old"
    rows = [{"question": "How is it?", "answer": answer, "evidence": [f"town {i} is old"]} for i in range(10)]
    questions = write_lines(Path("q.jsonl"), rows)
    flags = ["--docs", folder, "--data", questions, "--run_dir", "run", "--trainer.max_steps=1"]
    assert "8 training records" in cli("fit", "--model", trained(name), *flags).err


@pytest.mark.parametrize("name", READERS)
def test_half_a_surrogate_pair_is_read_as_a_question_mark(name, reader):
    odd = "Velm \ud83d"
    answer = reader(name).ask(f"{odd}?", {odd: f"{odd} is a town."}, history=[(odd, odd)], scenario=odd)
    assert {item.document for item in answer.evidence} <= {"Velm ?"}
    reader(name).chat(DOCUMENTS).ask(f"{odd}?")


def test_the_index_command_embeds_everything(trained, cli):
    folder = write_notes(Path("notes"), 200)
    for expected in ("200 passages, 200 newly embedded", "200 passages, 0 newly embedded"):
        assert cli("index", "--model", trained("sae"), "--docs", folder).out.strip() == expected


def test_a_chat_keeps_its_history(reader):
    chat = reader("sdnet").chat(DOCUMENTS)
    first = chat.ask("Where is Velm?")
    expected = reader("sdnet").ask("Who built it?", DOCUMENTS, history=[("Where is Velm?", first.text)])
    assert chat.ask("Who built it?").score == expected.score != reader("sdnet").ask("Who built it?", DOCUMENTS).score


def test_a_rules_chat_reaches_a_decision_without_repeating_itself(trained):
    chat = zoo.load(trained("eft"), never_repeat=False).chat(DOCUMENTS)
    answer, asked = chat.ask("I live in Velm. May I fish?"), []
    assert (chat.last[0].scenario, chat.last[0].question, answer.decision) == (
        "I live in Velm.",
        "May I fish?",
        "inquire",
    )
    while answer.decision == "inquire":
        assert not repeats(answer.text, asked) and len(asked) <= 12
        asked.append(Exchange(question=answer.text, answer="yes"))
        answer = chat.ask("yes")
    assert chat.last[0].history == asked and answer.conditions
    with pytest.raises(zoo.UserError, match="no follow-up"):
        chat.ask("yes")


@pytest.mark.parametrize("name", READERS)
def test_the_chat_command(name, trained, cli, monkeypatch):
    Path("story.txt").write_text(DOCUMENTS["Velm"] + "\x1b[2J")
    monkeypatch.setattr("sys.stdin", io.StringIO("May I fish?\r\n\r\nyes\n/new\nWhere is Velm?\n/quit\nignored\n"))
    output = cli("chat", "--model", trained(name), "--docs", "story.txt").out
    assert sum(line.startswith(("Answer:", "No answer found")) for line in output.splitlines()) == 3
    assert "\x1b" not in output


def test_notebook_display_shows_text_as_text(reader):
    shown = reader("eft").ask("May I?", Document("<i>", "`<script>alert(1)</script>`"))._repr_html_()
    assert "&lt;script&gt;" in shown and "<script>" not in shown and "<i>" not in shown


def test_calibration_recovers_true_chances():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(4000, 2))
    chances = 1 / (1 + np.exp(-2 * signals[:, 0] + 1))
    right = (rng.random(4000) < chances).astype(float)
    signals = [{"useful": useful, "noise": noise} for useful, noise in signals]
    calibration = Calibration.fit(signals[:2000], right[:2000])
    scores = calibration.scores(signals[2000:])
    assert np.abs(scores - chances[2000:]).max() < 0.08 and calibration_error(scores, right[2000:]) < 0.04
    assert right[2000:][scores >= calibration.threshold].sum() / right[2000:].sum() == pytest.approx(0.9, abs=0.03)
    assert calibration_error(np.array([0.95, 0.95, 0.2, 0.2]), np.array([1, 0, 0, 0])) == pytest.approx(0.325)


@pytest.mark.parametrize("name", READERS)
def test_fine_tuning_on_a_plain_file_calibrates_and_declines(name, trained, cli, monkeypatch):
    monkeypatch.setattr("zoo.models.calibrate.MIN_ANSWERS", 6)
    answer = "yes" if name == "eft" else "Orsa"
    rows = [
        {"question": f"Is town {i} on a river?", "documents": [f"Town {i} is on the Orsa."], "answer": answer}
        for i in range(80)
    ]
    result = cli(
        "fit",
        "--model",
        trained(name),
        "--data",
        write_lines(Path("mine.jsonl"), rows),
        "--run_dir",
        "run",
        "--trainer.max_steps=2",
        "--model.lr=1e-4",
    )
    assert "72 training records, 8 validation records held out" in result.err
    manifest = read_json("run/model/model.json")
    assert (
        manifest["card"]["data"] == ["demo", "mine.jsonl"]
        and "declined_without_evidence" in manifest["card"]["calibration"]
    )
    manifest["calibration"]["threshold"] = 1.0
    Path("run/model/model.json").write_text(json.dumps(manifest))
    Path("doc.txt").write_text(DOCUMENTS["Velm"])
    assert cli("ask", "--model", "run", "--docs", "doc.txt", "Where?").out.startswith("No answer found. Best guess: ")
