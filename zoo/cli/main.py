"""The front parser. It imports nothing heavy, so that `zoo --help` is instant."""

import argparse
import gc
import io
import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from zoo import registry
from zoo.errors import UserError

_OVERRIDES = "Any --model.*, --data.* and --trainer.* setting may follow; --settings lists them."
_DATA = ", ".join(sorted(registry.DATASETS))
_TRAINED = registry.trained_choices()


class _Once(argparse.Action):
    """argparse would keep the last of two values, and drop the first in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("given", {})
        if given.setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, as {given[self.dest]} and as {value}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="zoo", description="Reading comprehension that shows its evidence.")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, handler: str, summary: str, overrides: bool = False) -> argparse.ArgumentParser:
        sub = verbs.add_parser(name, help=summary, description=summary, epilog=_OVERRIDES if overrides else None)
        sub.set_defaults(handler=f"zoo.cli.{handler}", takes_overrides=overrides)
        if name != "list":
            sub.add_argument(
                "--allow", action="append", default=[], metavar="PACKAGE", help="let a file name its classes"
            )
        if overrides:
            sub.add_argument(
                "--data", action="append", default=[], help=f"{_DATA}, demo, a file or a folder; repeat to mix"
            )
            sub.add_argument(
                "--docs", action="append", default=[], help="a file or folder to answer --data's questions from"
            )
            sub.add_argument("--ckpt_path", help=argparse.SUPPRESS)
            sub.add_argument("--config", type=Path, action="append", default=[], help="a YAML file of settings")
            sub.add_argument("--print_config", action="store_true", help="print the complete configuration and stop")
            sub.add_argument("--settings", action="store_true", help="describe every setting of this model and stop")
        return sub

    fit = verb("fit", "runs.fit", "train a model, or fine-tune a trained one", overrides=True)
    ablate = verb("ablate", "runs.ablate", "train a model and its ablations over several seeds", overrides=True)
    for sub in (fit, ablate):
        sub.add_argument("--model", help=f"{', '.join(registry.MODELS)}, a class path; or {_TRAINED}")
        sub.add_argument(
            "--preset", help="a name or a YAML file; by default paper on a GPU, and small on a CPU or with demo data"
        )
        sub.add_argument("--wandb", action="store_true", help="log to Weights & Biases; offline if you have no key")
    fit.add_argument("--ablation", action="append", default=[], help="a name that `zoo list` shows, or a YAML file")
    fit.add_argument("--run_dir", type=Path, help="a new folder for the run; by default under runs/")
    fit.add_argument("--resume", type=Path, metavar="RUN", help="continue an interrupted run")
    ablate.add_argument("--ablation", nargs="+", action="extend", default=[], help="by default all")
    ablate.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="by default 0 1 2")
    ablate.add_argument("--run_dir", type=Path, help="the folder of all the runs; finished ones are not run again")

    for name, summary in (
        ("validate", "score a trained model on the validation split"),
        ("test", "score a trained model on the test split"),
        ("predict", "answer a file of questions; it needs no labels"),
    ):
        sub = verb(name, "runs.evaluate", summary, overrides=True)
        sub.add_argument("--model", required=True, nargs="+", action="extend", help=f"{_TRAINED}; several are averaged")
        sub.add_argument("--output", type=Path, help="where to write the predictions")
        sub.add_argument("--format", choices=["official", "jsonl"], help="by default official; jsonl has full answers")
        if name != "predict":
            sub.add_argument("--json", action="store_true", help="print the scores as JSON")

    score = verb("score", "score.score", "score a prediction file with the official metric")
    score.add_argument("--data", required=True, help=f"whose metric to use: {_DATA}")
    score.add_argument("gold", type=Path)
    score.add_argument("predictions", type=Path)
    score.add_argument("--json", action="store_true", help="print the scores as JSON")

    def reader_verb(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        sub = verb(name, handler, summary)
        sub.add_argument("--model", default=registry.DEFAULT_MODEL, help=f"{_TRAINED}; by default %(default)s")
        sub.add_argument("--docs", type=Path, action="append", default=[], help="a file or a folder; repeat for more")
        sub.add_argument("--threshold", type=float, help="decline answers that score less; by default the model's own")
        sub.add_argument(
            "--backend", choices=["auto", "torch", "onnx"], help="onnx is int8; by default the model's own"
        )
        sub.add_argument("--device", help="cpu, cuda or cuda:N; by default a GPU if there is one")
        return sub

    ask = reader_verb("ask", "documents.ask", "answer questions from your documents, with evidence")
    ask.add_argument("questions", nargs="+", metavar="QUESTION", help="one or more, each in quotes and answered alone")
    ask.add_argument("--scenario", default="", help="what is known about the person asking")
    ask.add_argument("--json", action="store_true", help="print each answer as a line of JSON")
    chat = reader_verb("chat", "documents.chat", "hold a conversation about your documents")
    chat.add_argument("--json", action="store_true", help="print each answer as a line of JSON")
    reader_verb("index", "documents.index", "read and embed a large folder ahead of its questions")
    serve = reader_verb("serve", "documents.serve", "serve a web page and an HTTP API")
    serve.add_argument(
        "--host", default="127.0.0.1", help="any other address opens the server, which has no login, to others"
    )
    serve.add_argument("--hostname", action="append", default=[], help="answer only to this name and to localhost")
    serve.add_argument("--port", type=int, default=7860)

    export = verb("export", "export.export", "write a trained model to a folder, with a model card")
    export.add_argument("--model", required=True, help=_TRAINED)
    export.add_argument("folder", type=Path, nargs="?", help="a new or empty folder")
    export.add_argument("--onnx", action="store_true", help="add the int8 graphs, so that it needs no backbone files")
    export.add_argument("--push", metavar="USER/REPO", help="upload it to the Hugging Face hub")
    export.add_argument("--public", action="store_true", help="make a new hub repository public")

    report = verb("report", "experiments.report", "compare finished runs with each other and with the paper")
    report.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    report.add_argument(
        "--output", type=Path, default=Path("zoo-report"), help="the folder for report.md, .csv, .tex and .html"
    )

    dashboards = verb("dashboards", "experiments.dashboards", "create a W&B workspace for each model")
    dashboards.add_argument("--model", nargs="+", action="extend", help="by default all")
    dashboards.add_argument("--entity", help="your W&B team; by default your account's")
    dashboards.add_argument("--project", help="by default $WANDB_PROJECT, or zoo")

    verb("list", "catalogue.show", "show the trained models, architectures, presets and ablations")
    return parser


def _quieten_libraries() -> None:
    from tqdm import tqdm

    # Its own lock spans processes, which starts a helper process and is reported as leaked when a server is stopped.
    tqdm.set_lock(threading.RLock())
    for name, value in {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TRANSFORMERS_VERBOSITY": "error",
        "HF_HUB_VERBOSITY": "error",
        # Keeps torch from compiling CUDA kernels at run time, which needs a C compiler.
        "TORCH_DISABLE_NATIVE_JIT": "1",
        "WANDB_ERROR_REPORTING": "false",
    }.items():
        os.environ.setdefault(name, value)
    for name in (
        "pytorch_lightning.utilities.rank_zero",
        "lightning_fabric.utilities.rank_zero",
        "lightning_utilities.core.rank_zero",
    ):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        ".*does not have many workers",
        ".*number of training batches",
        ".*LeafSpec",
        ".*torch.jit.script",
        ".*resuming from a checkpoint that ended",
    ):
        warnings.filterwarnings("ignore", message)
    log = logging.getLogger("zoo")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)


def _typed_classes(argv: Sequence[str]) -> list[str]:
    """To type a class's path is consent to import it."""
    return [text for word in argv for text in re.split(r"[=,\[\]\s]", word) if registry.is_class_path(text)]


def run(argv: Sequence[str]) -> int:
    """Runs one command and returns its exit status."""
    try:
        args, flags = build_parser().parse_known_args(argv)
        if flags and not args.takes_overrides:
            raise UserError(f"unrecognised arguments: {' '.join(flags)}; see `zoo {args.verb} --help`")
        args.flags = flags
        _quieten_libraries()
        with registry.allowing([*getattr(args, "allow", ()), *_typed_classes(argv)]):
            return registry.resolve(args.handler)(args) or 0
    except BrokenPipeError:
        return 141
    except (UserError, OSError) as error:
        print(f"zoo: error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def main() -> NoReturn:
    # The libraries create a million objects that live to the end, and searching them for garbage takes seconds.
    gc.set_threshold(100_000)
    for stream in (sys.stdin, sys.stdout):
        # A console that is not UTF-8 must not stop the command at a character that it lacks.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    # This spares the last search too. Triton would report what it leaves behind as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
    sys.exit(status)
