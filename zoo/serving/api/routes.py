"""The endpoints."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as InAddress
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from zoo.documents import SUFFIXES, read_bytes
from zoo.errors import UserError
from zoo.retrieval.sources import title_of
from zoo.serving.api.about import About
from zoo.serving.api.bodies import (
    Asking,
    ChatState,
    Listing,
    NameSearch,
    Page,
    Place,
    Reply,
    Saying,
    Text,
    Turn,
    Upload,
)
from zoo.serving.api.limits import MAX_FILE_BYTES
from zoo.serving.api.shelf import Shelf, left_out_of
from zoo.serving.reader import Chat, Reader
from zoo.tasks.types import Answer, Query


async def _refuse_parameters(connection: Request) -> None:
    if unknown := list(connection.query_params):
        raise UserError(f"unknown parameter {unknown[0][:100]!r}; this address takes none")


_NO_PARAMETERS = [Depends(_refuse_parameters)]


def build_routes(reader: Reader, shelf: Shelf, about: About) -> APIRouter:
    routes = APIRouter(prefix="/api")
    # Requests wait here and not in threads, so that those whose clients have left can be dropped.
    answering, extracting, browsing = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()

    @routes.post("/ask", response_model=Answer, dependencies=_NO_PARAMETERS)
    async def ask(request: Asking, connection: Request) -> Response:
        """Answers one question. If any of the server's own files were not read, `left_out` names them."""
        query = Query("1", request.question, [turn.exchange() for turn in request.history], request.scenario)
        async with answering:
            library = await _unless_gone(connection, lambda: shelf.library_for(request))
            (answer,) = await _unless_gone(connection, lambda: reader.answer([query], library))
        left_out = {"left_out": left_out_of(library)} if library.left_out else {}
        return JSONResponse(answer.model_dump(mode="json") | left_out)

    @routes.post("/chat", dependencies=_NO_PARAMETERS)
    async def chat(request: Saying, connection: Request) -> Reply:
        """Takes one turn of a conversation."""
        last = _last_exchange(request.state, reader.pipeline.task.answer_type) if request.state else None
        async with answering:
            library = await _unless_gone(connection, lambda: shelf.library_for(request))
            conversation = Chat(reader, library, last, follows_edits=False)
            answer = await _unless_gone(connection, lambda: conversation.ask(request.message))
        assert conversation.last is not None
        state = _state_after(*conversation.last)
        return Reply(answer=answer, notes=answer.notes(), state=state, left_out=left_out_of(library))

    @routes.post("/extract", dependencies=_NO_PARAMETERS)
    async def extract(upload: Upload, connection: Request) -> list[Text]:
        """Gives the text of a file, by page for a PDF, to send as documents."""
        async with extracting:
            return await _unless_gone(connection, lambda: _texts_of(upload))

    @routes.get("/model", dependencies=_NO_PARAMETERS)
    async def model() -> About:
        """Describes the model, and gives the limits on a request."""
        return about

    @routes.get("/documents")
    async def documents(request: Annotated[NameSearch, InAddress()], connection: Request) -> Listing:
        """Lists the server's own documents."""
        async with browsing:
            return await _unless_gone(connection, lambda: shelf.listing(request.search))

    @routes.get("/document")
    async def document(request: Annotated[Place, InAddress()], connection: Request) -> Page:
        """Gives the text of one of the server's own documents, which is what the offsets of evidence count in."""
        async with browsing:
            return await _unless_gone(connection, lambda: shelf.page(request.name, request.page))

    return routes


async def _unless_gone[T](connection: Request, work: Callable[[], T]) -> T:
    if await connection.is_disconnected():
        raise ClientDisconnect
    return await run_in_threadpool(work)


def _last_exchange(state: ChatState, answer_type: type[Answer]) -> tuple[Query, Answer]:
    try:
        answer = answer_type.model_validate(state.answer)
    except ValueError as error:
        raise UserError("the state is not from this model's last reply; start the conversation again") from error
    history = [turn.exchange() for turn in state.history]
    return Query("chat", state.question, history, state.scenario, live=True), answer


def _state_after(query: Query, answer: Answer) -> ChatState:
    history = [Turn(question=turn.question, answer=turn.answer) for turn in query.history]
    return ChatState(question=query.question, history=history, scenario=query.scenario, answer=answer.model_dump())


def _texts_of(upload: Upload) -> list[Text]:
    if Path(upload.name).suffix.lower() not in SUFFIXES:
        raise UserError(f"{upload.name}: the type must be one of {', '.join(sorted(SUFFIXES))}")
    if len(upload.content) > MAX_FILE_BYTES:
        raise UserError(f"{upload.name}: a file may hold at most {MAX_FILE_BYTES:,} bytes")
    document = read_bytes(upload.content, upload.name)
    title = document.title or title_of(upload.name)
    return [
        Text(name=upload.name, text=text, title=title, page=page, warnings=[] if place else document.warnings)
        for place, (page, text) in enumerate(document.texts().items())
    ]
