"""A file to typed blocks, and blocks to the passages and sentences that the models read."""

from zoo.documents.blocks import Block, ParsedDocument
from zoo.documents.folders import LeftOut, Listing, list_folder
from zoo.documents.passages import merged_paragraphs, paragraphs, sections
from zoo.documents.reading import (
    SUFFIXES,
    TEXT_SUFFIXES,
    UnreadableDocument,
    name_of,
    read_bytes,
    read_file,
    read_string,
    read_text,
)

__all__ = [
    "SUFFIXES",
    "TEXT_SUFFIXES",
    "Block",
    "LeftOut",
    "Listing",
    "ParsedDocument",
    "UnreadableDocument",
    "list_folder",
    "merged_paragraphs",
    "name_of",
    "paragraphs",
    "read_bytes",
    "read_file",
    "read_string",
    "read_text",
    "sections",
]
