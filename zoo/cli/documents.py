"""`ask`, `chat`, `index` and `serve`."""

import logging
import os
import socket
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import zoo
from zoo.cli.display import one_line, show_answer, show_json
from zoo.errors import UserError
from zoo.retrieval.sources import sources
from zoo.serving.reader import Chat, Reader
from zoo.tasks.types import Answer

log = logging.getLogger("zoo")


def _reader(args: Namespace) -> Reader:
    # A mistyped folder is reported before the model loads.
    sources(args.docs)
    settings = {name: value for name in ("threshold", "backend") if (value := getattr(args, name)) is not None}
    return zoo.load(args.model, args.device, **settings)


def _show(answer: Answer, as_json: bool) -> None:
    if as_json:
        show_json(answer.model_dump_json() + "\n")
    else:
        show_answer(answer)
    sys.stdout.flush()


def ask(args: Namespace) -> None:
    are_several = len(args.questions) > 1
    if are_several:
        _check_meant_as_questions(args.questions)
    answers = _reader(args).ask_many(args.questions, args.docs or None, scenario=args.scenario)
    for place, (question, answer) in enumerate(zip(args.questions, answers, strict=True)):
        if are_several and not args.json:
            gap = "\n" if place else ""
            print(f"{gap}Question: {one_line(question)}")
        _show(answer, args.json)


def _check_meant_as_questions(questions: list[str]) -> None:
    """The shell also makes several arguments of `--docs *.md`, and of one question without its quotes."""
    for text in questions:
        if os.path.exists(text):
            raise UserError(f"'{text}' is a path, not a question; put --docs before each file or folder")
    if all(len(text.split()) == 1 for text in questions) and not questions[0].endswith("?"):
        raise UserError(f'put quotes around each question, as in "{" ".join(questions)}"')


def _typed_lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    with suppress(ImportError):
        import readline  # noqa: F401  (Gives `input` line editing.)
    log.info("Ask a question. /new starts again, and /quit or Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            yield input("> ")


def chat(args: Namespace) -> None:
    reader = _reader(args)
    conversation = reader.chat(args.docs or None)
    with reader.embedding_when_idle(conversation.library):
        _converse(conversation, args.json)


def _converse(conversation: Chat, as_json: bool) -> None:
    for line in (line.strip("\ufeff \t\r\n") for line in _typed_lines()):
        if line.lower() in ("/quit", "quit", "exit"):
            break
        if line.lower() == "/new":
            conversation.reset()
        elif line:
            try:
                _show(conversation.ask(line), as_json)
            except UserError as error:
                log.error(f"zoo: error: {error}")


def index(args: Namespace) -> None:
    library = _reader(args).index(args.docs)
    if not library.is_on_disk:
        log.warning("No index is kept: the documents are tiny, or the cache cannot be written to")
        return
    embedded = library.embed()
    print(f"{library.size:,} passages, {embedded:,} newly embedded")


def serve(args: Namespace) -> None:
    try:
        import uvicorn

        from zoo.serving.server import build_app
    except ImportError as error:
        raise UserError('`zoo serve` needs the extra: pip install ".[serve]"') from error
    if not 0 <= args.port < 1 << 16:
        raise UserError(f"--port {args.port} is not a port")
    is_ipv6 = ":" in args.host
    with socket.create_server(
        (args.host, args.port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
    ) as listener:
        reader = _reader(args)
        own = reader.index(args.docs or None) if args.docs or reader.pipeline.provenance.collection else None
        # Visitors see the model's name, which need not show where it is kept.
        app = build_app(reader, own, args.host, args.hostname, model_name=Path(args.model).name)
        config = uvicorn.Config(app, log_level="warning", limit_concurrency=128)
        print(f"http://{f'[{args.host}]' if is_ipv6 else args.host}:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])
