import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from tests.search_models import search_models, write_notes  # noqa: F401
from zoo.documents import LeftOut, read_file
from zoo.errors import UserError
from zoo.layers.encoder import Encoder
from zoo.retrieval.encoders import Embedder, Reranker, SearchModels
from zoo.retrieval.index import DocumentIndex
from zoo.retrieval.library import Library, summary
from zoo.retrieval.search import ConversationSearch, Search
from zoo.retrieval.sources import Document
from zoo.retrieval.store import Contents
from zoo.tasks.types import Exchange, Passage, Query


@pytest.fixture
def notes(monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")
    return write_notes(Path("notes"), 200)


@pytest.fixture
def files_read(monkeypatch):
    names = []
    monkeypatch.setattr("zoo.retrieval.contents.read_file", lambda path: names.append(path.name) or read_file(path))
    return names


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr("zoo.retrieval.library.log.warning", lines.append)
    return lines


def contents(**texts):
    return {name: Contents([Passage(document=name, text=text)], {(name, None): text}) for name, text in texts.items()}


def found(index, query, count=1):
    return [hit.name for hit in index.search(query, count)]


def first(library, question):
    return library.search(question, 1)[0].text


def test_sources_are_added_replaced_and_removed():
    index = DocumentIndex(models=SearchModels())
    index.add(contents(a="Otters swim.", b="Larks sing.", c="Moles dig."))
    assert found(index, "Who sings?") == ["b"]
    index.add(contents(b="Larks fly.", d="Wrens sing."))
    assert found(index, "Who sings?") == ["d"] and index.store.text_of("b", None) == "Larks fly."
    index.remove(["d", "a"])
    assert sorted(found(index, "Who sings?", 5)) == ["b", "c"] and len(index.by_meaning("Who sings?")) == 2


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("Zoë", "zoe"),
        ("Zoe\u0308", "Zoë"),
        ("ﬁnance", "FINANCE"),
        ("Łódź", "Lodz"),
        ("Straße", "strasse"),
        ("橋", "橋"),
    ],
)
def test_accents_and_unicode_forms_do_not_matter(written, asked):
    index = DocumentIndex()
    index.add(contents(a="Otters swim.", b="Larks sing.", c=f"It is {written}."))
    assert found(index, asked) == ["c"]


@pytest.mark.parametrize("query", ['" OR *', "NEAR(a b)", "the", "\x00", "terms: ^x"])
def test_any_query_finds_something(query):
    index = DocumentIndex()
    index.add(contents(a="Otters swim.", b="the"))
    assert len(found(index, query, 5)) == 2


def test_meaning_finds_what_shares_no_word(monkeypatch):
    def embed(self, texts):
        return torch.eye(2)[[int("Murdock" in text or "founder" in text) for text in texts]]

    monkeypatch.setattr(Embedder, "embed", embed)
    index = DocumentIndex(models=SearchModels())
    index.add(contents(**{f"n{i}": f"Note {i}." for i in range(40)}, gold="Murdock began it."))
    assert found(index, "Who is the founder?") == ["gold"]


def test_the_reranker_reads_the_part_of_a_long_passage_that_matches(monkeypatch):
    monkeypatch.setattr(Reranker, "score", lambda _, query, texts: torch.tensor([50.0 * ("Yes" in t) for t in texts]))
    index = DocumentIndex(models=SearchModels())
    index.add(contents(a="Otters, otters.", b="Filler here. " * 300 + "Yes, otters.", c="Moles."))
    assert found(index, "Otters?") == ["b"]


def test_the_reranker_scores_as_transformers_does(monkeypatch):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder, texts = os.environ["ZOO_RERANKER"], ["the river", "a town on the river with a bridge"]
    monkeypatch.setattr("zoo.retrieval.encoders.fast_at_bf16", lambda device: False)
    inputs = AutoTokenizer.from_pretrained(folder)(["where"] * 2, texts, padding=True, return_tensors="pt")
    expected = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits[:, 0]
    assert Reranker(Encoder(folder, 0, score_head=True).eval()).score("where", texts) == pytest.approx(
        expected.tolist(), abs=1e-6
    )


def test_history_and_scenario_guide_the_search_and_a_new_topic_is_not_drowned():
    index = DocumentIndex()
    bridges = {f"bridge{i}": f"The old stone bridge of Velm has {i} arches." for i in range(6)}
    index.add(contents(**{f"n{i}": f"Note {i}." for i in range(20)}, **bridges, fish="Fishing needs a permit."))
    history = [Exchange(question="Who built the old stone bridge of Velm?", answer="Its arches are by Tarn Works")] * 2
    assert found(index, Query("1", "When?", history))[0] in bridges
    assert "fish" in found(index, Query("1", "May I fish?", history), 2)
    assert found(index, Query("1", "What do I do?", scenario="I go fishing.")) == ["fish"]


def test_the_history_is_dropped_only_for_a_question_that_stands_alone(notes, monkeypatch):
    monkeypatch.setattr(Reranker, "score", lambda _, query, texts: torch.full([len(texts)], 9 - 18 * ("it" in query)))
    library, history = Library(Search(), [notes]), [Exchange(question="Is town 5 old?", answer="yes")]
    assert library.find(Query("1", "Who crosses it?", history)).query.history == history
    assert not library.find(Query("1", "How is the bridge in town 77?", history)).query.history


def test_only_what_changed_is_read_again(notes, files_read):
    library = Library(Search(), [notes])
    assert "town 77 " in first(library, "Is town 77 old?") and library.unembedded == 0
    files_read.clear()
    (notes / "77.md").write_text("Town 77 has a ferry.")
    (notes / "78.md").rename(notes / "moved.md")
    (notes / "79.md").unlink()
    later = Library(Search(), [notes])
    library.refresh()
    assert sorted(files_read) == ["77.md", "moved.md"] and later.unembedded == 2
    for each in (library, later, pickle.loads(pickle.dumps(library))):
        assert first(each, "Is there a ferry in town 77?") == "Town 77 has a ferry." and each.size == 199
        with pytest.raises(KeyError):
            each.text_of(str(notes / "79.md"))


def test_every_spelling_of_a_folder_shares_its_index_and_keeps_its_names(notes, files_read, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(Path("cache").resolve()))
    monkeypatch.chdir(notes)
    for spelling in (Path(), Path.cwd(), Path("../notes")):
        library = Library(Search(), [spelling])
        (passage,) = library.search("Is town 77 old?", 1)
        assert passage.document == str(spelling / "77.md") and library.text_of(passage.document) == passage.text
    assert len(files_read) == 200


def test_a_large_folder_is_searched_before_it_is_embedded(notes, monkeypatch):
    monkeypatch.setattr("zoo.retrieval.index._PASSAGES_WAITED_FOR", 50)
    monkeypatch.setattr("zoo.retrieval.index._MOST_SCORED", 20)
    library = Library(Search(), [notes])
    assert "town 77 " in first(library, "Is the bridge in town 77 old?") and library.unembedded == 200
    before = library.signature
    assert library.embed(30) == 30 and library.embed() == 170 and library.signature != before


def test_text_given_directly_never_reaches_the_disk_and_files_are_private(notes):
    first(Library(Search(), [notes, Document("mine", "A secret.")]), "Secret?")
    assert not Path("cache").exists()
    Library(Search(), [notes])
    assert list(Path("cache").rglob("*.sqlite")) and not Path("cache/indexes").stat().st_mode & 0o077


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:8192] + b"x" * len(data)])
@pytest.mark.parametrize("is_open", [False, True])
def test_a_damaged_index_is_built_again(notes, damage, is_open):
    library = Library(Search(), [notes])
    (file,) = Path("cache").rglob("*.sqlite")
    file.write_bytes(damage(file.read_bytes()))
    (notes / "77.md").write_text("Town 77 has a ferry.")
    library = library if is_open else Library(Search(), [notes])
    library.refresh()
    assert first(library, "A ferry?") == "Town 77 has a ferry." and library.is_on_disk


def test_an_index_that_is_cleared_away_or_cannot_be_kept_stops_nothing(notes):
    library = Library(Search(), [notes])
    shutil.rmtree("cache")
    Path("cache").write_text("not a folder")
    (notes / "77.md").write_text("Town 77 has a ferry.")
    library.refresh()
    for each in (library, Library(Search(), [notes])):
        assert first(each, "A ferry?") == "Town 77 has a ferry." and not each.is_on_disk


def test_two_processes_build_one_index(notes):
    code = (
        "from pathlib import Path; from zoo.retrieval import library, search; library._PASSAGES_AT_ONCE = 5;"
        "built = library.Library(search.Search(), [Path('notes')]); print(built.size, built.is_on_disk)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["200 True\n"] * 2


@pytest.mark.parametrize("role", ["EMBEDDER", "RERANKER"])
def test_a_missing_model_is_an_error_only_where_a_search_is_needed(notes, monkeypatch, role):
    monkeypatch.setenv(f"ZOO_{role}", "nobody/nothing")
    assert Library(ConversationSearch(), [notes / "1.md"]).find(Query("1", "Is it old?")).passages
    with pytest.raises(UserError, match=f"hf download nobody/nothing.*ZOO_{role}"):
        Library(Search(), [notes]).search("Is it old?")


def test_what_is_left_out_is_named_once_a_process(notes, said, files_read):
    (notes / "broken.docx").write_bytes(b"broken")
    (notes / "picture.png").write_bytes(b"")
    library = Library(Search(), [notes])
    library.refresh()
    assert [Path(item.name).name for item in library.left_out] == ["broken.docx", "picture.png"] and len(said) == 2
    assert Library(Search(), [notes]).left_out == library.left_out and len(said) == 4
    assert files_read.count("broken.docx") == 1
    (notes / "broken.docx").unlink()
    library.refresh()
    assert len(library.left_out) == 1


def test_many_left_out_are_summarised_by_reason():
    pictures = [LeftOut(f"{i}.png", ".png files are not read") for i in range(500)]
    assert summary([*pictures, LeftOut("z.pdf", "a scan")]) == [
        "z.pdf: a scan",
        "0.png, 1.png, 2.png and 497 more: .png files are not read",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8(notes):
    (notes / os.fsdecode(b"caf\xe9.md")).write_text("The ferry leaves at noon.")
    library = Library(Search(), [notes])
    assert library.search("A ferry?")[0].document.endswith("caf\\xe9.md") and library.signature


def test_expected_queries_are_embedded_together_and_find_the_same(notes):
    library = Library(Search(), [notes])
    library.embed()
    queries = [
        Query("", "Which bridge is in town 7?"),
        Query("", "Is it old?", (Exchange(question="Town 9?", answer="Yes"),)),
    ]
    alone = [library.search(query) for query in queries]
    with mock.patch.object(Embedder, "embed", autospec=True, side_effect=Embedder.embed) as embed:
        library.using(lambda index: index.expect(queries))
        assert [library.search(query) for query in queries] == alone
    assert embed.call_count == 1
