"""The Python API: a trained model that answers from documents."""

import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from pydantic import ValidationError

from zoo.data.features import Batch, Preparation
from zoo.errors import UserError, first_problem
from zoo.layers.devices import default_device, fast_at_bf16
from zoo.models.loading import load_pipeline
from zoo.models.matrix import LabelledMatrix
from zoo.retrieval.library import Document, Documents, Library, signature, sources
from zoo.retrieval.search import search_for
from zoo.tasks.types import Answer, Exchange, Query

_BATCH_SIZE = 16


def _query(question: str, history: Iterable[tuple[str, str]], scenario: str) -> Query:
    try:
        return Query("1", question, [Exchange(question=asked, answer=said) for asked, said in history], scenario)
    except ValidationError as error:
        raise UserError(f"history, {first_problem(error)}") from error


class Reader:
    """Safe to share between threads, which take turns. Answers come by the same path as `zoo validate`'s."""

    def __init__(self, model: str | Path, device: str | None = None, **settings: Any) -> None:
        try:
            place = torch.empty(0, device=device or default_device()).device
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"the device '{device}' is not available") from error
        self.pipeline = load_pipeline(model, settings)
        self.pipeline.place(place, torch.bfloat16 if fast_at_bf16(place) else torch.float32)
        self._search = search_for(self.pipeline.task)
        self._lock = threading.RLock()
        self._recent: tuple[str, Library] | None = None
        self._preparations: WeakKeyDictionary[Library, Preparation] = WeakKeyDictionary()

    def index(self, documents: Documents | Library | None) -> Library:
        """Reads and splits documents once, for many questions. `None` stands for the rules saved with the model."""
        if isinstance(documents, Library):
            return documents
        if documents is None:
            documents = [
                Document(name, rule.text, is_rule=True) for name, rule in self.pipeline.provenance.collection.items()
            ]
        if not (items := sources(documents)):
            raise UserError("there are no documents to answer from; give some (--docs on the command line)")
        with self._lock:
            key = signature(items)
            if self._recent is None or self._recent[0] != key:
                self._recent = key, Library(self._search, items)
            return self._recent[1]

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
        with self._lock:
            batch = self._batch([_query(question, history, scenario)], self.index(documents))
            return self.pipeline.inspect(batch)

    def ask_many(self, questions: Iterable[str], documents: Documents | Library | None = None) -> list[Answer]:
        """Independent questions about the same documents, in batches."""
        questions = [questions] if isinstance(questions, str) else questions
        queries = [Query(str(number), question) for number, question in enumerate(questions, 1)]
        return self.answer(queries, self.index(documents))

    def chat(self, documents: Documents | Library | None = None) -> "Chat":
        return Chat(self, self.index(documents))

    def answer(self, queries: Sequence[Query], library: Library) -> list[Answer]:
        answers: list[Answer] = []
        for start in range(0, len(queries), _BATCH_SIZE):
            with self._lock:
                answers += self.pipeline.answer(self._batch(queries[start : start + _BATCH_SIZE], library))
        return answers

    def _batch(self, queries: Sequence[Query], library: Library) -> Batch:
        records = [self._record(query, library) for query in queries]
        if library not in self._preparations:
            self._preparations[library] = self.pipeline.preparation(library.collection, library.cache)
        return self._preparations[library].batch(records)

    def _record(self, query: Query, library: Library) -> Any:
        if not query.question.strip():
            raise UserError("the question is empty")
        try:
            Exchange(question=query.question, answer="")
            return self.pipeline.task.record_type.from_query(query, self._search.find(query, library.index))
        except ValidationError as error:
            raise UserError(first_problem(error)) from error


class Chat:
    """A conversation that keeps its history. When the model asks a follow-up question, `ask` takes the reply."""

    def __init__(self, reader: Reader, library: Library, last: tuple[Query, Answer] | None = None) -> None:
        self.reader, self.library, self.last = reader, library, last
        self.history: list[tuple[str, Answer]] = []

    def ask(self, text: str) -> Answer:
        try:
            query = self.reader.pipeline.task.next_query(text, self.last)
        except ValidationError as error:
            raise UserError(first_problem(error)) from error
        (answer,) = self.reader.answer([query], self.library)
        self.last = query, answer
        self.history.append((text, answer))
        return answer

    def reset(self) -> None:
        self.last, self.history = None, []
