"""Files as users really have them, and the one line that a bad one gives."""

import csv
import json
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import (
    COMMAND,
    DEMO,
    READERS,
    SHARED,
    build,
    demo_file,
    needs_shared,
    read_json,
    rng,
    slow,
    tiny_flags,
    write_lines,
)
from zoo import registry
from zoo import rows as row_reading
from zoo.data.sources import Source
from zoo.datasets.reading import read_records
from zoo.errors import UserError
from zoo.retrieval.rule_files import read_rules
from zoo.rows import read_rows

ID_KEYS = {"sae": "_id", "eft": "utterance_id", "sdnet": "id"}
FORMS = {
    "array": lambda rows: json.dumps(rows, indent=2),
    "lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "bom, crlf and blank lines": lambda rows: (
        "\ufeff\r\n" + "\r\n\r\n".join(json.dumps(r, ensure_ascii=False) for r in rows)
    ),
    "wrapped": lambda rows: json.dumps({"version": 1, "data": rows}),
    "unknown keys": lambda rows: json.dumps([row | {"extra": {"deep": [None]}} for row in rows]),
}


def records(name, path, labelled=True):
    task = registry.dataset(registry.MODELS[name].benchmark).task
    split = Source(task, str(path)).split("dev")
    return list(read_records(split.dataset, split.files, labelled))


def rows_of(name):
    return list(read_rows(demo_file(name)))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(name, form):
    expected = records(name, demo_file(name))
    Path("data.TXT").write_bytes(FORMS[form](rows_of(name)).encode())
    assert records(name, "data.TXT") == expected
    assert list(row_reading._streamed_rows(Path("data.TXT"))) == list(read_rows(Path("data.TXT")))


@pytest.mark.parametrize("name", READERS)
def test_numeric_ids_are_text(name):
    assert records(name, write_lines(Path("f"), [rows_of(name)[0] | {ID_KEYS[name]: 7}]))[0].id == "7"


def test_hub_rows_parquet_and_unspaced_sentences_equal_official_json():
    def as_hub_row(row):
        (titles, sentences), (names, indices) = (
            zip(*row["context"], strict=True),
            zip(*row["supporting_facts"], strict=True),
        )
        context = {"title": titles, "sentences": [[text.strip() for text in own] for own in sentences]}
        facts = {"title": names, "sent_id": indices}
        return {
            "id": row["_id"],
            "question": row["question"],
            "answer": row["answer"],
            "context": context,
            "supporting_facts": facts,
        }

    hub = [as_hub_row(row) for row in rows_of("sae")]
    pq.write_table(pa.Table.from_pylist(hub), "rows.bin")
    assert records("sae", "rows.bin") == records("sae", write_lines(Path("f"), hub)) == records("sae", demo_file("sae"))


def test_original_sharc_brings_its_own_rule(trained, cli):
    history = [{"followup_question": "Do you swim?", "followup_answer": "Noe"}]
    row = {
        "utterance_id": 1,
        "snippet": "You may dive if you swim.",
        "question": "May I dive?",
        "history": history,
        "answer": "Irrelevant",
    }
    answer = json.loads(
        cli("predict", "--model", trained("eft"), "--data", write_lines(Path("f"), [row]), "--format", "jsonl").out
    )
    assert [item["text"] for item in answer["conditions"]] == ["You may dive", "if you swim."]


def test_squad_questions_stand_alone_and_quac_ones_form_a_dialogue():
    qas = [
        {
            "id": "a",
            "question": "Who?",
            "answers": [{"text": "Bo", "answer_start": 0}, {"text": "Bo ran", "answer_start": 0}],
        },
        {"id": "b", "question": "Why?", "answers": [], "is_impossible": True},
    ]
    squad = records("sdnet", write_lines(Path("f"), [{"data": [{"paragraphs": [{"context": "Bo ran.", "qas": qas}]}]}]))
    assert [(r.id, r.turns[0].answer, r.turns[0].other_answers) for r in squad] == [
        ("a", "Bo", ["Bo ran"]),
        ("b", "unknown", []),
    ]
    qas[1] = {"id": "b", "question": "Why?", "answers": [{"text": "CANNOTANSWER", "answer_start": 8}]}
    (quac,) = records(
        "sdnet", write_lines(Path("f"), [{"paragraphs": [{"id": "d", "context": "Bo ran. CANNOTANSWER", "qas": qas}]}])
    )
    assert (quac.story, [turn.answer for turn in quac.turns]) == ("Bo ran.", ["Bo", "unknown"])


@needs_shared
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("sae", "2wiki.json"),
        ("sae", "hotpotqa_hub_rows.jsonl"),
        slow("sdnet", "quac.json"),
        slow("sdnet", "coqa_train_unmodified.json"),
    ],
)
def test_real_neighbouring_formats_are_answered(name, file, trained, cli):
    path = SHARED / "formats" / file
    lines = cli("predict", "--model", trained(name), "--data", path, "--format", "jsonl").out.split("\n")[:-1]
    assert [json.loads(line)["id"] for line in lines] == [
        key for record in records(name, path) for key in record.answer_ids()
    ]


@pytest.mark.parametrize(
    ("name", "changes", "field"),
    [
        ("sae", {"context": [["title", "not a list"]]}, "context.0.1"),
        ("sae", {"answer": None}, "answer"),
        ("sae", {"context": [["t", []]] * 501}, "context"),
        ("sae", {"question": "why " * 501}, "question"),
        ("eft", {"history": [{"follow_up_question": "?"}]}, "history.0.follow_up_answer"),
        ("eft", {"gold_snippet_id": "nowhere"}, "gold_snippet_id"),
        ("eft", {"question": None}, "question"),
        ("sdnet", {"story": None}, "story"),
        ("sdnet", {"answers": []}, "answers"),
        ("sdnet", {"questions": [{"input_text": "?"}] * 201}, "questions"),
    ],
)
def test_a_bad_record_is_named_before_training(name, changes, field, backbones, refused):
    rows = rows_of(name)
    rows[2] |= changes
    rules = ["--data.rules", DEMO / "or_sharc/id2snippet.json"] if name == "eft" else []
    line = refused(
        "fit",
        "--model",
        name,
        "--data",
        write_lines(Path("bad.json"), rows),
        "--run_dir",
        "run",
        *rules,
        *tiny_flags(name, backbones),
    )
    assert "bad.json: record 3" in line and rows[2][ID_KEYS[name]] in line and f"field '{field}'" in line
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no records"),
        (b"[1]", "record 1 is not a JSON object"),
        (b'\n\n{"a": oops}' + b" " * 99, "line 3 is not valid JSON"),
        (b"[", "not valid JSON"),
        ('[{"é": 1}]'.encode("utf-16"), "not UTF-8"),
        (b'{"a": "\\ud800"}', "surrogate"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than 32"),
        (b"[" * 100_000, "nested more than 32"),
        (b'{"a": "' + b"x" * 2_000_001 + b'"}', "more than 2,000,000 characters"),
        (b"PAR1 broken", "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(content, cause, refused):
    Path("gold").write_bytes(content)
    assert cause in refused("score", "--data", "hotpotqa", "gold", "gold")


def test_a_huge_value_is_refused_under_a_memory_cap():
    with Path("huge").open("w") as stream:
        stream.write('{"question": "')
        stream.writelines("x" * 2**20 for _ in range(600))
    capped = ["sh", "-c", 'ulimit -d 1200000; exec "$@"', "sh", *COMMAND, "score", "--data", "coqa", "huge", "huge"]
    result = subprocess.run(capped, capture_output=True, text=True)
    Path("huge").unlink()
    assert result.returncode == 2 and "use JSON Lines" in result.stderr


@pytest.mark.parametrize("name", READERS)
def test_duplicates_and_files_of_another_task_are_refused(name):
    with pytest.raises(UserError, match=r"record 2 .* used twice"):
        records(name, write_lines(Path("twice"), rows_of(name)[:1] * 2))
    other = "sae" if name == "eft" else "eft"
    with pytest.raises(UserError, match=f"--model {other}"):
        records(name, demo_file(other))


def test_rules_come_from_json_or_a_folder():
    rules = read_json(DEMO / "or_sharc/id2snippet.json")
    Path("rules").mkdir()
    for key, text in rules.items():
        Path("rules", f"{key}.TXT").write_text(text, encoding="utf-8-sig")
    assert read_rules(Path("rules")) == read_rules(DEMO / "or_sharc/id2snippet.json")
    Path("twice.json").write_text('{"a": "x", "a": "y"}')
    with pytest.raises(UserError, match="'a' is used twice"):
        read_rules(Path("twice.json"))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("text", ["", " ", "👩‍👩‍👧 橋 ${oc.env:HOME} [SEP] </s> <extra_id_0> <Q>"])
def test_empty_and_odd_text_trains_and_is_answered(name, text, backbones):
    row = {
        "sae": {"_id": text, "question": text, "context": [[text, [text]]], "supporting_facts": [[text, 0]]},
        "eft": {"utterance_id": text, "question": text, "snippet": f"{text} ", "scenario": text},
        "sdnet": {"id": text, "story": text, "questions": [{"input_text": text}], "answers": [{"input_text": text}]},
    }[name] | {"answer": text}
    model, found = build(name, backbones), records(name, write_lines(Path("f"), [row]))
    preparation = model.pipeline.preparation({})
    assert model.losses(preparation.batch(found, rng()))["loss"].isfinite()
    (answer,) = model.pipeline.answer(preparation.batch(found))
    assert all(f"{text} "[item.start : item.end] == item.text for item in answer.evidence)


SHEET = [["Who, if anyone?", "Bo ran.", "Bo"], ["Is it red?", "It is red.", "yes"], ["Why?", "Bo ran.", ""]]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("opening", ["", "\ufeffMy questions\r\n\r\n"])
def test_a_spreadsheet_reads_as_the_same_json(separator, opening):
    with Path("q.CSV").open("w", encoding="utf-8", newline="") as stream:
        stream.write(opening)
        csv.writer(stream, delimiter=separator).writerows(
            [["Question", " DOCUMENTS", "Answer"], *SHEET, [], ["", "", ""]]
        )
    rows = [dict(zip(("question", "documents", "answer"), cells, strict=True)) for cells in SHEET]
    assert records("sae", "q.CSV") == records("sae", write_lines(Path("q.jsonl"), rows))
    assert [record.answers for record in records("sae", "q.CSV")] == [["Bo"], ["yes"], []]
    with Path("q.CSV").open("a") as stream:
        stream.write(f"{separator}Total: 3")
    with pytest.raises(UserError, match="has no question"):
        records("sae", "q.CSV")


def test_the_hubs_rows_and_a_folder_saved_by_datasets_equal_the_official_file(trained, cli):
    context = "Tarn Works built it."
    flat = [
        {
            "id": key,
            "context": context,
            "question": "Who?",
            "answers": {"text": texts, "answer_start": [0] * len(texts)},
        }
        for key, texts in (("a", ["Tarn Works", "Tarn"]), ("b", []))
    ]
    qas = [row | {"answers": [{"text": text, "answer_start": 0} for text in row["answers"]["text"]]} for row in flat]
    official = records(
        "sdnet", write_lines(Path("official"), [{"data": [{"paragraphs": [{"context": context, "qas": qas}]}]}])
    )
    assert records("sdnet", write_lines(Path("flat"), flat)) == official
    assert records("sdnet", write_lines(Path("rows"), [{"context": context, "qas": qas}])) == official
    Path("saved/validation").mkdir(parents=True)
    for name in ("dataset_dict.json", "validation/state.json", "validation/dataset_info.json"):
        Path("saved", name).write_text("{}")
    table = pa.Table.from_pylist(flat)
    with pa.ipc.new_stream("saved/validation/data-00000-of-00001.arrow", table.schema) as writer:
        writer.write_table(table)
    assert records("sdnet", "saved") == records("sdnet", "saved/validation") == official


@pytest.mark.parametrize(
    ("row", "meant"),
    [
        ({"question": "Who?", "document": "A b."}, "documents"),
        ({"Question": "Who?", "documents": "A b.", "answer": "b"}, "question"),
        ({"question": "Who?", "documents": "A b.", "anwser": "b"}, "answer"),
        ({"question": "Who?", "documents": "A b.", "answer": "b", "evidense": ["b"]}, "evidence"),
        ({"id": "1", "stroy": "A b.", "questions": ["Who?"]}, "story"),
    ],
)
def test_a_misspelt_key_is_named(row, meant):
    with pytest.raises(UserError, match=f"misspelling of '{meant}'"):
        records("sdnet", write_lines(Path("f"), [row]))


def test_a_question_for_which_nothing_was_retrieved_is_declined(trained, cli):
    rows = [rows_of("sae")[0], rows_of("sae")[1] | {"context": []}]
    predicted = json.loads(cli("predict", "--model", trained("sae"), "--data", write_lines(Path("f"), rows)).out)
    assert [bool(text) for text in predicted["answer"].values()] == [True, False]
