"""What every request passes through: a check of its size, and the headers that confine the page."""

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo.serving.api.limits import MAX_REQUEST_BYTES

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # Documents change, and after an upgrade a browser must not mix old modules with new.
    "Cache-Control": "no-cache",
}


class Guard:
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
