"""Two ways to reach the server: within this thread, and over a real socket."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient

from zoo.serving.server import build_app


def client_of(reader, own=None):
    return TestClient(build_app(reader, own, "127.0.0.1"), base_url="http://localhost")


@contextmanager
def running(app):
    """Gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
