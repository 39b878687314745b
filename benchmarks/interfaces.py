"""Times each command that reads documents, as a user runs it: `python -m benchmarks.interfaces FOLDER...`.

Each folder has `docs/` and a `questions.jsonl`. The documents are copied, so that their index starts empty.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

ZOO = [sys.executable, "-m", "zoo"]
_ASKED, _CLIENTS = 16, 8


def seconds(*args: str, typed: str = "") -> float:
    start = time.perf_counter()
    subprocess.run([*ZOO, *args], input=typed, text=True, check=True, capture_output=True)
    return time.perf_counter() - start


def served(flags: list[str], questions: list[str]) -> dict[str, float]:
    """The time for all the questions, and a client's median wait, with one client and with several."""
    with subprocess.Popen([*ZOO, "serve", *flags, "--port=0"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        address = server.stdout.readline().strip()

        def ask(question: str) -> float:
            start, body = time.perf_counter(), json.dumps({"question": question}).encode()
            with urlopen(Request(f"{address}/api/ask", body, {"Content-Type": "application/json"})) as reply:
                reply.read()
            return time.perf_counter() - start

        try:
            times = {"first request": ask(questions[0])}
            for clients in (1, _CLIENTS):
                start = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    waits = list(pool.map(ask, questions))
                times |= {
                    f"server, {clients} at once": time.perf_counter() - start,
                    f"wait of {clients}": median(waits),
                }
            return times
        finally:
            server.terminate()


def measure(model: str, folder: Path, scratch: Path) -> dict[str, float]:
    lines = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()[:_ASKED]
    questions, data = [json.loads(line)["question"] for line in lines], scratch / "questions.jsonl"
    data.write_text("\n".join(lines), encoding="utf-8")
    flags = ["--model", model, "--docs", str(shutil.copytree(folder / "docs", scratch / "docs"))]
    return {
        "index": seconds("index", *flags),
        "ask one": seconds("ask", *flags, questions[0]),
        "ask all": seconds("ask", *flags, *questions),
        "chat": seconds("chat", *flags, typed="\n".join(questions)),
        "validate": seconds("validate", *flags, "--data", str(data)),
        **served(flags, questions),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="sae-small")
    args = parser.parse_args()
    for folder in args.folders:
        with tempfile.TemporaryDirectory() as scratch:
            times = measure(args.model, folder, Path(scratch))
        print(f"{folder.name}: {'; '.join(f'{name} {value:.1f} s' for name, value in times.items())}", flush=True)


if __name__ == "__main__":
    main()
