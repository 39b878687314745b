"""Reads one file or text into what the index keeps of it."""

from collections.abc import Iterable
from pathlib import Path

from zoo.documents import LeftOut, UnreadableDocument, name_of, read_file
from zoo.retrieval.rule_files import read_rules
from zoo.retrieval.search import Search
from zoo.retrieval.sources import Document, encodable, title_of
from zoo.retrieval.store import Contents
from zoo.tasks.types import Passage


def read_contents(search: Search, key: str, item: Document | str, stamp: str) -> Contents:
    """`item` is a text or a file's path. A file goes by its `key`, and if unreadable gives only the reason."""
    if isinstance(item, Document):
        return _of_texts(search, [item], stamp)
    if item.lower().endswith(".json"):
        rules = read_rules(Path(item))
        return _of_texts(
            search, [Document(encodable(name), rule.text, is_rule=True) for name, rule in rules.items()], stamp
        )
    try:
        document = read_file(Path(item))
    except UnreadableDocument as error:
        # A missing package or a failing disk may be put right with no change to the file, so it is tried again.
        may_pass = isinstance(error.__cause__, ImportError | OSError)
        return Contents(left_out=[LeftOut(key, error.reason)], stamp="" if may_pass else stamp)
    return Contents(
        passages=list(search.passages(document, key, title_of(name_of(item)))),
        texts={(key, page): text for page, text in document.texts().items()},
        left_out=[LeftOut(key, warning) for warning in document.warnings],
        stamp=stamp,
    )


def _of_texts(search: Search, documents: Iterable[Document], stamp: str) -> Contents:
    passages, texts = [], {}
    for item in documents:
        texts[item.name, item.page] = item.text
        whole = Passage(document=item.name, text=item.text, title=item.title, page=item.page)
        passages += [whole] if item.is_rule and search.keeps_rules_whole else search.split(whole)
    return Contents(passages, texts, stamp=stamp)
