"""A few texts read beside a library, whose own index may be too large to build again with them."""

from collections.abc import Sequence
from dataclasses import replace

from zoo.errors import UserError
from zoo.retrieval.index import DocumentIndex
from zoo.retrieval.library import Library
from zoo.retrieval.search import Found
from zoo.retrieval.sources import Document, Source
from zoo.retrieval.store import Contents
from zoo.tasks.types import Passage, Query


class ExtendedLibrary(Library):
    """It indexes only the texts, in memory, and finds passages in `base` as well."""

    def __init__(self, base: Library, texts: Sequence[Source]) -> None:
        for name in {item.name for item in texts if isinstance(item, Document)}:
            if base.pages_of(name):
                raise UserError(f"two documents are named '{name}'")
        super().__init__(base._search, texts, base._models)
        self._base = base

    def find(self, query: Query, training: bool = False) -> Found:
        """Two indexes' scores do not compare, so what each of them finds is searched again together."""
        self.left_out = self._base.left_out
        finds = [self._base.find(query, training), super().find(query, training)]
        rules = {_place(hit.passage): hit for found in finds for hit in found.shortlist}
        passages = [passage for found in finds for passage in found.passages]
        passages += [hit.passage for hit in rules.values()]
        index = DocumentIndex(models=self._models)
        index.add({"": Contents(passages)})
        # Either search may have seen a change of topic, and dropped the history.
        history = min((found.query.history for found in finds), key=len)
        found = self._search.run(replace(query, history=history), index)
        # A rule keeps the name that its own index gave it.
        shortlist = [rules[_place(hit.passage)]._replace(score=hit.score) for hit in found.shortlist]
        return found._replace(shortlist=shortlist)

    def text_of(self, document: str, page: int | None = None) -> str:
        return super().text_of(document, page) if self.pages_of(document) else self._base.text_of(document, page)


def _place(passage: Passage) -> tuple[str, int | None, int]:
    return passage.document, passage.page, passage.start
