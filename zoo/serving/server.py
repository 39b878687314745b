"""The web page and HTTP API. A request names no path, and the server keeps nothing about a visitor."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Base64Bytes, BaseModel, Field, SerializeAsAny
from starlette.middleware.trustedhost import TrustedHostMiddleware

from zoo.documents import SUFFIXES, read_bytes
from zoo.errors import UserError
from zoo.retrieval.library import Document, Library, title_of
from zoo.serving.reader import Chat, Reader
from zoo.tasks.types import Answer, Exchange, Query, Question

MAX_REQUEST_BYTES = 10_000_000
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Text(BaseModel):
    name: str
    text: str
    title: str = ""
    page: int | None = None


class _Sourced(BaseModel):
    documents: list[str | Text] = Field(default=[], description="Texts. When empty, the server's own documents.")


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


class Upload(BaseModel):
    name: str = Field(max_length=255)
    content: Base64Bytes


def build_app(reader: Reader, own: Library | None, host: str, names: Sequence[str] = ()) -> FastAPI:
    # The stock documentation pages load scripts from other sites, so only the schema is served.
    app = FastAPI(title="zoo", docs_url=None, redoc_url=None)
    if host in LOOPBACK or names:
        # Otherwise a web page could reach this server by pointing its own name at the loopback address.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK, "[::1]", *names])

    @app.middleware("http")
    async def limit(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        if "transfer-encoding" in request.headers:
            return JSONResponse({"detail": "send a Content-Length"}, 411)
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return JSONResponse({"detail": f"a request may hold at most {MAX_REQUEST_BYTES:,} bytes"}, 413)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def reject(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"}, 422)

    def library(request: _Sourced) -> Library:
        texts = [
            Document(str(i), item) if isinstance(item, str) else Document(**dict(item))
            for i, item in enumerate(request.documents)
        ]
        return reader.index(texts or own or [])

    @app.post("/api/ask")
    def ask(request: Asking) -> SerializeAsAny[Answer]:
        """Answers one question."""
        return reader.answer([Query("1", request.question, request.history, request.scenario)], library(request))[0]

    @app.post("/api/chat")
    def chat(request: Saying) -> Reply:
        """Takes one turn of a conversation."""
        last = None
        if state := request.state:
            try:
                earlier = reader.pipeline.task.answer_type.model_validate(state.answer)
            except ValueError as error:
                raise UserError("state: send back the one from the previous reply") from error
            last = Query("chat", state.question, state.history, state.scenario, live=True), earlier
        conversation = Chat(reader, library(request), last)
        answer = conversation.ask(request.message)
        assert conversation.last is not None
        query = conversation.last[0]
        state = ChatState(
            question=query.question, history=list(query.history), scenario=query.scenario, answer=answer.model_dump()
        )
        return Reply(answer=answer, notes=answer.notes(), state=state)

    @app.post("/api/extract")
    def extract(upload: Upload) -> list[Text]:
        """Gives the text of a file, by page for a PDF, to send as documents."""
        suffix = Path(upload.name).suffix.lower()
        if suffix not in SUFFIXES:
            raise UserError(f"{upload.name}: the type must be one of {', '.join(sorted(SUFFIXES))}")
        document = read_bytes(upload.content, upload.name)
        title = document.title or title_of(upload.name)
        return [Text(name=upload.name, text=text, title=title, page=page) for page, text in document.texts().items()]

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
