"""The web page and HTTP API. A request names no path, and the server keeps nothing about a visitor."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Base64Bytes, BaseModel, Field, SerializeAsAny, model_validator
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo.documents import SUFFIXES, read_bytes
from zoo.errors import UserError
from zoo.retrieval.library import Library, summary
from zoo.retrieval.sources import Document, encodable, title_of
from zoo.serving.reader import Chat, Reader
from zoo.tasks.types import Answer, Exchange, Query, Question

T = TypeVar("T")

MAX_REQUEST_BYTES = 10_000_000
MAX_DOCUMENTS = 10_000
# Reading costs by the paragraph. Ten megabytes of wrapped prose have fewer lines than this.
MAX_LINES = 150_000
_LINE = re.compile(r"[^\r\n]+")
_MOST_NAMED = 100
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class _Body(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _mended(cls, value: Any) -> Any:
        return _without_surrogates(value)


def _without_surrogates(value: Any, depth: int = 4) -> Any:
    """JavaScript makes half a pair whenever it cuts a string inside an emoji."""
    if isinstance(value, dict) and depth:
        return {key: _without_surrogates(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth and len(value) <= MAX_DOCUMENTS:
        return [_without_surrogates(item, depth - 1) for item in value]
    return encodable(value) if isinstance(value, str) else value


class Text(BaseModel):
    name: str
    text: str
    title: str = ""
    page: int | None = Field(default=None, ge=0, le=1_000_000)


class Extracted(Text):
    warnings: list[str] = Field(description="What could not be read, such as scans. The first page has them all.")


class _Sourced(_Body):
    documents: list[str | Text] = Field(
        default=[], max_length=MAX_DOCUMENTS, description="Texts. When empty, the server's own documents."
    )


class Asking(_Sourced):
    question: Question
    history: list[Exchange] = Field(default=[], max_length=50)
    scenario: str = ""


class ChatState(BaseModel):
    """The last exchange. The client holds it, so that one visitor's conversation cannot reach another."""

    question: Question
    history: list[Exchange] = Field(max_length=50)
    scenario: str
    answer: dict[str, Any]


class Saying(_Sourced):
    message: Question
    state: ChatState | None = Field(default=None, description="The state from the previous reply.")


class Reply(BaseModel):
    answer: SerializeAsAny[Answer]
    notes: list[str]
    state: ChatState
    left_out: list[str] = Field(description="The server's own files that were not read, and why.")


class Upload(_Body):
    name: str = Field(max_length=255)
    content: Base64Bytes


class _Guard:
    """Refuses a large request unread. Starlette's simpler kind of middleware would hide that a client has left."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app, headers = self.app, Headers(raw=scope.get("headers", []))
        if "transfer-encoding" in headers:
            app = JSONResponse({"detail": "send a Content-Length"}, 411)
        elif int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            app = JSONResponse({"detail": f"a request may hold at most {MAX_REQUEST_BYTES:,} bytes"}, 413)
        await app(scope, receive, send_with_headers)


async def _unless_gone(connection: Request, work: Callable[[], T]) -> T:
    if await connection.is_disconnected():
        raise ClientDisconnect
    return await run_in_threadpool(work)


def build_app(reader: Reader, own: Library | None, host: str, names: Sequence[str] = ()) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with reader.embedding_when_idle(own) if own else nullcontext():
            yield

    # Requests wait here and not in threads, so that those whose clients have left can be dropped.
    answering, extracting = asyncio.Lock(), asyncio.Lock()
    # The stock documentation pages load scripts from other sites, so only the schema is served.
    app = FastAPI(title="zoo", docs_url=None, redoc_url=None, lifespan=lifespan)
    if host in LOOPBACK or names:
        # Otherwise a web page could reach this server by pointing its own name at the loopback address.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK, "[::1]", *names])
    app.add_middleware(_Guard)

    @app.exception_handler(ClientDisconnect)
    def drop(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=499)

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def reject(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"}, 422)

    def library_for(request: _Sourced) -> Library:
        if own and not request.documents:
            own.refresh()
            return own
        texts = [
            Document(str(i), item) if isinstance(item, str) else Document(**dict(item))
            for i, item in enumerate(request.documents)
        ]
        if sum(1 for item in texts for _ in _LINE.finditer(item.text)) > MAX_LINES:
            raise UserError(f"a request may hold at most {MAX_LINES:,} lines of text; serve more with --docs")
        return reader.index(texts)

    @app.post("/api/ask", response_model=Answer)
    async def ask(request: Asking, connection: Request) -> Response:
        """Answers one question. If any of the server's own files were not read, `left_out` names them."""
        query = Query("1", request.question, request.history, request.scenario)
        async with answering:
            library = await _unless_gone(connection, lambda: library_for(request))
            (answer,) = await _unless_gone(connection, lambda: reader.answer([query], library))
        left_out = {"left_out": summary(library.left_out, _MOST_NAMED)} if library.left_out else {}
        return JSONResponse(answer.model_dump(mode="json") | left_out)

    @app.post("/api/chat")
    async def chat(request: Saying, connection: Request) -> Reply:
        """Takes one turn of a conversation."""
        last = None
        if state := request.state:
            try:
                earlier = reader.pipeline.task.answer_type.model_validate(state.answer)
            except ValueError as error:
                raise UserError("state: send back the one from the previous reply") from error
            last = Query("chat", state.question, state.history, state.scenario, live=True), earlier
        async with answering:
            library = await _unless_gone(connection, lambda: library_for(request))
            conversation = Chat(reader, library, last, follows_edits=False)
            answer = await _unless_gone(connection, lambda: conversation.ask(request.message))
        assert conversation.last is not None
        query = conversation.last[0]
        state = ChatState(
            question=query.question, history=list(query.history), scenario=query.scenario, answer=answer.model_dump()
        )
        return Reply(answer=answer, notes=answer.notes(), state=state, left_out=summary(library.left_out, _MOST_NAMED))

    @app.post("/api/extract")
    async def extract(upload: Upload, connection: Request) -> list[Extracted]:
        """Gives the text of a file, by page for a PDF, to send as documents."""
        suffix = Path(upload.name).suffix.lower()
        if suffix not in SUFFIXES:
            raise UserError(f"{upload.name}: the type must be one of {', '.join(sorted(SUFFIXES))}")
        async with extracting:
            document = await _unless_gone(connection, lambda: read_bytes(upload.content, upload.name))
        title = document.title or title_of(upload.name)
        return [
            Extracted(name=upload.name, text=text, title=title, page=page, warnings=[] if place else document.warnings)
            for place, (page, text) in enumerate(document.texts().items())
        ]

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
