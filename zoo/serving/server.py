"""Puts the page and the HTTP API together as one application."""

import mimetypes
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from zoo.errors import UserError
from zoo.retrieval.library import Library
from zoo.serving.api.about import describe
from zoo.serving.api.guard import Guard
from zoo.serving.api.routes import build_routes
from zoo.serving.api.shelf import NoSuchDocument, Shelf
from zoo.serving.reader import Reader

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def build_app(
    reader: Reader, own: Library | None, host: str, names: Sequence[str] = (), model_name: str = ""
) -> FastAPI:
    """`own` holds the server's documents, and `names` are the host names that it answers to besides localhost."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with reader.embedding_when_idle(own) if own else nullcontext():
            yield

    # The stock documentation pages load scripts from other sites, so only the schema is served.
    app = FastAPI(title="zoo", docs_url=None, redoc_url=None, lifespan=lifespan)
    if host in LOOPBACK or names:
        # Otherwise a web page could reach this server by pointing its own name at the loopback address.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK, "[::1]", *names])
    app.add_middleware(Guard)
    _word_errors(app)
    app.include_router(build_routes(reader, Shelf(reader, own), describe(reader.pipeline, model_name)))
    # Windows may call it plain text, which a browser refuses to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def _word_errors(app: FastAPI) -> None:
    """Every refusal is one line, as `detail`."""

    @app.exception_handler(ClientDisconnect)
    def drop(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=499)

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 404 if isinstance(error, NoSuchDocument) else 400)

    @app.exception_handler(RequestValidationError)
    def reject(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        place, cause = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        return JSONResponse({"detail": f"{place}: {cause}"}, 422)
