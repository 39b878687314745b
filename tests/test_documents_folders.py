"""Folders, and files that cannot be read."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from zoo.documents import UnreadableDocument, list_folder, name_of, read_file
from zoo.errors import UserError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and names in any bytes")


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("Text.")


def listed(folder):
    listing = list_folder(folder)
    left_out = {Path(item.name).relative_to(folder).as_posix(): item.reason for item in listing.left_out}
    return [path.relative_to(folder).as_posix() for path in listing.files], left_out


def test_unknown_types_are_named_and_hidden_files_are_not(tmp_path):
    make(tmp_path, "b.TXT", "a/c.pdf", "a/d.odt", "NOTES", ".git/e.md", "~$f.docx")
    assert listed(tmp_path) == (
        ["a/c.pdf", "b.TXT"],
        {"a/d.odt": ".odt files are not read", "NOTES": "it has no extension to tell its type"},
    )


@linux_only
def test_links_are_followed_once_and_never_upwards(tmp_path):
    make(tmp_path, "docs/z/a.md", "elsewhere/b.md", "private.md")
    docs = tmp_path / "docs"
    links = {"shared": "../elsewhere", "again": "z", "up": "..", "z/top": "..", "lost.md": "x", "self.md": "self.md"}
    for name, target in links.items():
        (docs / name).symlink_to(target)
    os.mkfifo(docs / "pipe.txt")
    files, left_out = listed(docs)
    assert files == ["shared/b.md", "z/a.md"]
    assert left_out == {
        "again": f"a link to {docs / 'z'}, which is read already",
        **dict.fromkeys(["up", "z/top"], "a link to a folder that holds it"),
        **dict.fromkeys(["lost.md", "self.md"], "a link that leads nowhere, or back to itself"),
        "pipe.txt": "not a regular file",
    }


def test_a_folder_that_cannot_be_opened_is_named(tmp_path, monkeypatch):
    make(tmp_path, "a.md", "locked/b.md")
    scandir = os.scandir

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert listed(tmp_path) == (["a.md"], {"locked": "could not be opened: Permission denied"})
    with pytest.raises(UserError, match="locked: Permission denied"):
        list_folder(tmp_path / "locked")


@linux_only
def test_a_name_that_is_not_utf8_is_read_and_can_be_printed(tmp_path):
    make(tmp_path, os.fsdecode(b"caf\xe9.txt"))
    (path,) = list_folder(tmp_path).files
    assert name_of(path).endswith(r"caf\xe9.txt") and read_file(path).text_of() == "Text."


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", b"\xa31", "not UTF-8 text"),
        ("a.md", b" \n", "it holds no text"),
        ("a.pdf", b"PK\x03\x04", "could not be read: it is not a PDF"),
        ("a.pdf", b"%PDF-1.4 cut off", "could not be read"),
        ("a.docx", b"text", "could not be read"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "it has a password"),
        ("gone.md", None, "could not be read: No such file"),
    ],
)
def test_an_unreadable_file_gives_its_name_and_a_reason(tmp_path, name, content, reason):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadableDocument) as caught:
        read_file(tmp_path / name)
    assert caught.value.name == str(tmp_path / name) and caught.value.reason.startswith(reason)
    assert "\n" not in str(caught.value)


def test_a_missing_library_says_how_to_get_it(tmp_path, monkeypatch):
    make(tmp_path, "a.pdf")
    monkeypatch.setitem(sys.modules, "liteparse", None)
    with pytest.raises(UnreadableDocument, match=r'pip install "\.\[documents\]"'):
        read_file(tmp_path / "a.pdf")


def test_text_is_split_without_heavy_libraries():
    blocked = "torch=None, spacy=None, liteparse=None, lxml=None, selectolax=None, w3lib=None"
    code = f"import sys; sys.modules.update({blocked}); from zoo.documents import paragraphs, read_string; "
    code += "list(paragraphs(read_string('a'), 'a'))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
