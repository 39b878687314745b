"""Remakes docs/page.png from the default model over the example notes. It needs Chromium and the `dev` extra."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "docs" / "page.png"
QUESTIONS = ["In which year did the builder of Velm Bridge close?", "Who founded the firm that built the bridge?"]
MOST_BYTES = 150_000


def photograph(address: str) -> bytes:
    with sync_playwright() as playwright:
        # With none on the PATH, Playwright uses its own.
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 720}, device_scale_factor=2)
        page.goto(address)
        for number, question in enumerate(QUESTIONS, 1):
            page.fill("#message", question)
            page.press("#message", "Enter")
            expect(page.locator(".answer")).to_have_count(number, timeout=300_000)
        expect(page.locator("#viewer mark").first).to_be_visible()
        page.locator("#message").blur()
        return page.screenshot()


def main() -> None:
    command = [sys.executable, "-m", "zoo", "serve", "--docs", "examples/notes", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            if not address:
                raise SystemExit("the server did not start")
            picture = Image.open(io.BytesIO(photograph(address)))
        finally:
            server.terminate()
    # The page has few colours, so a palette loses nothing that shows.
    content = io.BytesIO()
    picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(content, "PNG", optimize=True)
    if content.tell() > MOST_BYTES:
        raise SystemExit(f"the picture takes {content.tell():,} bytes, and may take {MOST_BYTES:,}")
    TARGET.write_bytes(content.getvalue())
    print(f"{TARGET}: {content.tell() // 1000} kB")


if __name__ == "__main__":
    main()
