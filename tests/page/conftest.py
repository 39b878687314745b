"""The page of `zoo serve`, in Chromium, over one server with a tiny model and the example notes."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import zoo
from tests.page.scenes import (
    NOTES,
    SIZES,
)
from tests.page.visitor import Visitor
from tests.serving import running
from zoo.serving.server import build_app

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def address(trained):
    reader = zoo.load(trained("sae"))
    with running(build_app(reader, reader.index(NOTES), "127.0.0.1", model_name="tiny-sae")) as port:
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=BROWSER, args=["--disable-quic", "--disable-gpu"]
        ).new_context()


@pytest.fixture
def size():
    return "desktop"


@pytest.fixture
def visitor(browser, address, size):
    """In a new tab. No test may leave a script's error, a request to another site or a sideways scroll."""
    page, errors, requested = browser.new_page(), [], []
    page.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested.append(request.url))
    visitor = Visitor(page, address)
    yield visitor
    is_too_wide = visitor.scrolls_sideways()
    page.close()
    assert not errors and not is_too_wide
    assert all(url.startswith(address) for url in requested)
