"""The Python API: a trained model that answers from documents."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from zoo.data.features import Batch, Preparation
from zoo.errors import UserError, first_problem
from zoo.files import digest, index_folder
from zoo.layers.devices import default_device, fast_at_bf16
from zoo.models.loading import load_pipeline
from zoo.models.matrix import LabelledMatrix
from zoo.retrieval.encoders import SearchModels
from zoo.retrieval.library import Library
from zoo.retrieval.search import search_for
from zoo.retrieval.sources import Document, Documents, encodable, sources
from zoo.tasks.types import Answer, Collection, Exchange, Passage, Query

_BATCH_SIZE = 16
_IDLE_SECONDS = 1.0
_EMBEDDED_WHEN_IDLE = 16


def _query(question: str, history: Iterable[tuple[str, str]], scenario: str) -> Query:
    try:
        turns = [Exchange(question=encodable(str(asked)), answer=encodable(str(said))) for asked, said in history]
        return Query("1", question, turns, scenario)
    except ValidationError as error:
        raise UserError(f"history, {first_problem(error)}") from error


def _checked(query: Query) -> Query:
    if not query.question.strip():
        raise UserError("the question is empty")
    try:
        Exchange(question=encodable(query.question), answer="")
    except ValidationError as error:
        raise UserError(first_problem(error)) from error
    return replace(query, question=encodable(query.question), scenario=encodable(query.scenario))


class Reader:
    """Safe to share between threads, which take turns. Answers come by the same path as `zoo validate`'s."""

    def __init__(self, model: str | Path, device: str | None = None, **settings: Any) -> None:
        try:
            place = torch.empty(0, device=device or default_device()).device
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"the device '{device}' is not available") from error
        self.pipeline = load_pipeline(model, settings, place)
        self.pipeline.place(place, torch.bfloat16 if fast_at_bf16(place) else torch.float32)
        self._search = search_for(self.pipeline.task)
        self._models = SearchModels(self.pipeline.device, self.pipeline.runs_on_onnx)
        self._lock = threading.RLock()
        self._recent: Library | None = None
        self._saved: tuple[Library, Preparation] | None = None
        self._preparation: Preparation | None = None
        self._last_asked = 0.0

    def index(self, documents: Documents | Library | None) -> Library:
        """Reads documents, or what has changed in them. `None` stands for the rules saved with the model."""
        if isinstance(documents, Library):
            return documents
        with self._turn():
            if documents is None:
                return self._saved_rules()
            items = sources(documents)
            if self._recent and self._recent.is_of(items):
                self._recent.refresh()
            else:
                self._recent = Library(self._search, items, self._models)
            return self._recent

    def _saved_rules(self) -> Library:
        """The model's own retriever was trained on these, and searches them all as it does in `zoo validate`."""
        if self._saved is None:
            rules = self.pipeline.provenance.collection
            library = Library(self._search, [Document(name, rule.text, is_rule=True) for name, rule in rules.items()])
            cache = index_folder(digest({name: rule.text for name, rule in rules.items()}))
            self._saved = library, self.pipeline.preparation(library.collection, cache)
        return self._saved[0]

    def ask(
        self,
        question: str,
        documents: Documents | Library | None = None,
        *,
        history: Iterable[tuple[str, str]] = (),
        scenario: str = "",
    ) -> Answer:
        """`history` holds earlier (question, answer) pairs; `scenario` is what is known about the person."""
        return self.answer([_query(question, history, scenario)], self.index(documents))[0]

    def inspect(
        self,
        question: str,
        documents: Documents | Library | None = None,
        *,
        history: Iterable[tuple[str, str]] = (),
        scenario: str = "",
    ) -> dict[str, LabelledMatrix]:
        """The rankings, graphs and attention behind what `ask` answers, as labelled matrices."""
        with self._turn():
            batch = self._batch([_query(question, history, scenario)], self.index(documents))
            return self.pipeline.inspect(batch)

    def ask_many(
        self, questions: Iterable[str], documents: Documents | Library | None = None, *, scenario: str = ""
    ) -> list[Answer]:
        """Independent questions about the same documents, in batches."""
        questions = [questions] if isinstance(questions, str) else questions
        queries = [Query(str(number), question, scenario=scenario) for number, question in enumerate(questions, 1)]
        return self.answer(queries, self.index(documents))

    def chat(self, documents: Documents | Library | None = None) -> "Chat":
        """Starts a conversation about the documents."""
        return Chat(self, self.index(documents))

    def answer(self, queries: Sequence[Query], library: Library) -> list[Answer]:
        answers: list[Answer] = []
        for some in batched(queries, _BATCH_SIZE):
            with self._turn():
                answers += self.pipeline.answer(self._batch(some, library))
        return answers

    @contextmanager
    def embedding_when_idle(self, library: Library) -> Iterator[None]:
        """Within the block, the time between questions goes into embedding what the library has not embedded yet."""
        stop = threading.Event()

        def work() -> None:
            is_busy = False
            while not stop.wait(0.001 if is_busy else _IDLE_SECONDS):
                is_busy = False
                if time.monotonic() - self._last_asked >= _IDLE_SECONDS:
                    try:
                        with self._lock:
                            is_busy = library.is_on_disk and library.embed(_EMBEDDED_WHEN_IDLE) > 0
                    except UserError as error:
                        logging.getLogger("zoo").warning(f"stopped embedding: {error}")
                        return

        thread = threading.Thread(target=work, name="zoo-embedding")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Set before the wait too, so that the embedding gives way.
        self._last_asked = time.monotonic()
        with self._lock:
            yield
            self._last_asked = time.monotonic()

    def _batch(self, queries: Sequence[Query], library: Library) -> Batch:
        queries = [_checked(query) for query in queries]
        if self._saved and library is self._saved[0]:
            return self._saved[1].batch([self._record(query, []) for query in queries])
        records, rules = [], Collection()
        for query in queries:
            focused, passages, shortlist = library.find(query)
            record = self._record(focused, passages)
            if shortlist:
                record = record.model_copy(update={"shortlist": {hit.name: hit.score for hit in shortlist}})
                rules |= {hit.name: hit.passage for hit in shortlist}
            records.append(record)
        if rules:
            return self.pipeline.preparation(rules).batch(records)
        self._preparation = self._preparation or self.pipeline.preparation({})
        return self._preparation.batch(records)

    def _record(self, query: Query, passages: Sequence[Passage]) -> Any:
        try:
            return self.pipeline.task.record_type.from_query(query, passages)
        except ValidationError as error:
            raise UserError(first_problem(error)) from error


class Chat:
    """A conversation that keeps its history, and follows edits to its files.

    When the model asks a follow-up question, `ask` takes the reply.
    """

    def __init__(
        self, reader: Reader, library: Library, last: tuple[Query, Answer] | None = None, follows_edits: bool = True
    ) -> None:
        self.reader, self.library, self.last, self.follows_edits = reader, library, last, follows_edits
        self.history: list[tuple[str, Answer]] = []

    def ask(self, text: str) -> Answer:
        try:
            query = self.reader.pipeline.task.next_query(encodable(text), self.last)
        except ValidationError as error:
            raise UserError(first_problem(error)) from error
        if self.follows_edits:
            self.library.refresh()
        (answer,) = self.reader.answer([query], self.library)
        self.last = query, answer
        self.history.append((text, answer))
        return answer

    def reset(self) -> None:
        self.last, self.history = None, []
