"""Reads an EPUB book, whose chapters are HTML."""

from urllib.parse import unquote

from zoo.documents.archives import open_archive, resolved, xml_of
from zoo.documents.blocks import ParsedDocument, Unreadable
from zoo.documents.html import html_parts
from zoo.documents.outline import LONGEST_HEADING
from zoo.documents.writing import Part, folded, write


def read_epub(content: bytes) -> ParsedDocument:
    with open_archive(content) as archive:
        name = xml_of(archive, "META-INF/container.xml").find(".//rootfile").get("full-path")
        package = xml_of(archive, name)
        files = {item.get("id"): resolved(name, unquote(item.get("href"))) for item in package.iter("item")}
        chapters = dict.fromkeys(files[item.get("idref")] for item in package.iter("itemref"))
        if "META-INF/encryption.xml" in archive.NameToInfo:
            locked = xml_of(archive, "META-INF/encryption.xml").iter("CipherReference")
            if any(unquote(item.get("URI")) in chapters for item in locked):
                raise Unreadable("its text is encrypted")
        parts: list[Part] = []
        for chapter in chapters:
            parts += html_parts(archive.read(chapter))[1]
    title = folded(package.findtext(".//title") or "")[:LONGEST_HEADING]
    return write(parts).model_copy(update={"title": title})
