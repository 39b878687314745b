"""Word and EPUB files are ZIP archives of XML parts."""

import io
import posixpath
import zipfile
from typing import Any

from zoo.documents.blocks import Unreadable, check_limit

MAX_UNPACKED_BYTES = 200_000_000
_OLD_OFFICE_SIGNATURE = bytes.fromhex("d0cf11e0")


def open_archive(content: bytes) -> zipfile.ZipFile:
    if content.startswith(_OLD_OFFICE_SIGNATURE):
        raise Unreadable("it has a password, or is in an old Office format; save a copy with neither")
    archive = zipfile.ZipFile(io.BytesIO(content))
    # `zipfile` reads no more of a member than the size that it declares.
    check_limit(sum(member.file_size for member in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
    return archive


def xml_of(archive: zipfile.ZipFile, name: str) -> Any:
    """A part with no namespaces, which are all that sets a strict Office file apart from an ordinary one."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    root = etree.fromstring(archive.read(name), parser)
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
        for key, setting in element.items():
            if "}" in key:
                element.set(key.rpartition("}")[2], setting)
    return root


def resolved(part: str, reference: str) -> str:
    """The name of the part that another refers to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), reference)).lstrip("/")


def related_parts(archive: zipfile.ZipFile, name: str) -> dict[str, tuple[str, str]]:
    """The parts that an Office part refers to, by id: the last word of each one's type, and its name."""
    folder, base = posixpath.split(name)
    listing = posixpath.join(folder, "_rels", f"{base}.rels")
    if listing not in archive.NameToInfo:
        return {}
    return {
        item.get("Id"): (item.get("Type").rpartition("/")[2], resolved(name, item.get("Target")))
        for item in xml_of(archive, listing)
    }


def main_part(archive: zipfile.ZipFile) -> str:
    by_type = dict(related_parts(archive, "").values())
    if "officeDocument" not in by_type:
        raise Unreadable("could not be read: it is not an Office document")
    return by_type["officeDocument"]
