"""The server's own documents, and which documents a request is answered from."""

import re

from zoo.errors import UserError
from zoo.retrieval.extended import ExtendedLibrary
from zoo.retrieval.library import Library, summary
from zoo.retrieval.sources import sources
from zoo.serving.api.bodies import Listing, Page, Sourced
from zoo.serving.api.examples import question_about
from zoo.serving.api.limits import MAX_LINES
from zoo.serving.reader import Reader

_LINE = re.compile(r"[^\r\n]+")
_MOST_LISTED = 100
_PASSAGES_FOR_EXAMPLE = 50


class NoSuchDocument(UserError):
    """The server holds no document, or no page, of that name."""


class Shelf:
    def __init__(self, reader: Reader, own: Library | None) -> None:
        self._reader, self._own = reader, own
        # A conversation sends the same texts at each turn.
        self._recent: ExtendedLibrary | None = None

    def library_for(self, request: Sourced) -> Library:
        if sum(1 for item in request.documents for _ in _LINE.finditer(item.text)) > MAX_LINES:
            raise UserError(f"a request may hold at most {MAX_LINES:,} lines of text; serve more with --docs")
        texts = sources([item.model_dump(exclude={"warnings"}) for item in request.documents])
        if texts and not request.server_documents:
            return self._reader.index(texts)
        if request.server_documents is False:
            raise UserError("there are no documents to answer from; send some as `documents`")
        if self._own is None:
            raise UserError("this server has no documents of its own; answer from `documents` alone")
        self._own.refresh()
        if not texts:
            return self._own
        if not (self._recent and self._recent.is_of(texts)):
            self._recent = ExtendedLibrary(self._own, texts)
        return self._recent

    def listing(self, search: str) -> Listing:
        if self._own is None:
            return Listing(count=0, matches=0, names=[], left_out=[], example=None)
        self._own.refresh()
        names, wanted = self._own.names(), search.casefold()
        found = [name for name in names if wanted in name.casefold()]
        opening = self._own.using(lambda index: index.store.first(_PASSAGES_FOR_EXAMPLE))
        return Listing(
            count=len(names),
            matches=len(found),
            names=found[:_MOST_LISTED],
            left_out=left_out_of(self._own),
            example=question_about([hit.passage for hit in opening], self._reader.pipeline.task),
        )

    def page(self, name: str, page: int | None) -> Page:
        """The name is looked up in the index, so it never opens a file."""
        pages = self._own.pages_of(name) if self._own else []
        if not (self._own and pages):
            raise NoSuchDocument(f"the server has no document named {name!r}")
        page = pages[0] if page is None else page
        if page not in pages:
            raise NoSuchDocument(f"{name!r} has no page {page}")
        return Page(name=name, text=self._own.text_of(name, page), page=page, last_page=pages[-1])


def left_out_of(library: Library) -> list[str]:
    return summary(library.left_out, _MOST_LISTED)
