"""`fit`, `ablate`, `validate`, `test` and `predict`."""

import gc
import json
import logging
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from zoo.cli.display import show_answer, show_scores
from zoo.cli.experiments import write_report
from zoo.errors import UserError
from zoo.files import write_text
from zoo.models.saved import model_type
from zoo.training import assemble
from zoo.training.ablate import plan
from zoo.training.checkpoints import Interrupted
from zoo.training.config import RunConfig
from zoo.training.evaluate import evaluate as run_evaluation
from zoo.training.fit import fit as run_training
from zoo.training.runs import default_folder
from zoo.training.trainer import is_main_process

log = logging.getLogger("zoo")


def _request(args: Namespace, model: str | None) -> assemble.Request:
    if not is_main_process():
        log.setLevel(logging.ERROR)
    flags = ["--help"] if args.settings else args.flags
    return assemble.Request(model, args.data, configs=args.config, allow=args.allow, flags=flags)


def fit(args: Namespace) -> int:
    request = replace(_request(args, args.model), preset=args.preset, ablation=args.ablation)
    if args.resume and args.run_dir and args.run_dir.resolve() != args.resume.resolve():
        raise UserError("--run_dir conflicts with --resume: a run continues in its own folder")
    config = assemble.for_resuming(request, args.resume) if args.resume else assemble.for_training(request)
    if args.print_config:
        print(config.as_yaml(), end="")
        return 0
    folder = args.resume or args.run_dir or default_folder(config)
    try:
        with redirect_stdout(sys.stderr):
            outcome = run_training(config, folder, resume=bool(args.resume), wandb=args.wandb)
    except Interrupted as stop:
        log.info(f"Stopped. Continue with: zoo fit --resume {folder}")
        return 128 + stop.number
    if is_main_process():
        shown = model_type(config.architecture).task.shown
        show_scores({name: outcome.scores[name] for name in shown if name in outcome.scores}, as_json=False)
        if outcome.example:
            print(f"\nQuestion: {outcome.example[0]}")
            show_answer(outcome.example[1])
        print(f"\nRun folder: {folder}")
    return 0


def ablate(args: Namespace) -> int:
    request = replace(_request(args, args.model), preset=args.preset, ablation=args.ablation)
    runs = plan(request, args.seeds, args.run_dir)
    if args.print_config:
        print("---\n".join(f"# {run.folder}\n{run.config.as_yaml()}" for run in runs), end="")
        return 0
    try:
        with redirect_stdout(sys.stderr):
            for number, run in enumerate(runs, 1):
                log.info(f"Run {number} of {len(runs)}")
                run_training(run.config, run.folder, resume=run.begun, wandb=args.wandb)
                # A model and its trainer refer to each other, and would stay in memory through the next run.
                gc.collect()
    except Interrupted as stop:
        log.info("Stopped. The same command continues")
        return 128 + stop.number
    if is_main_process():
        write_report([run.folder for run in runs], runs[0].folder.parent)
    return 0


def _check_output(output: Path, config: RunConfig) -> None:
    if output.is_dir():
        raise UserError(f"--output {output} is a folder; give a file name")
    inputs = (config.data.source, config.data.rules)
    if output.exists() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise UserError(f"--output {output} is also an input; writing there would destroy it")
    output.parent.mkdir(parents=True, exist_ok=True)


def evaluate(args: Namespace) -> None:
    config = assemble.for_evaluation(_request(args, args.model[0]))
    if args.print_config:
        print(config.as_yaml(), end="")
        return
    if args.output:
        _check_output(args.output, config)
    with redirect_stdout(sys.stderr):
        model = run_evaluation(config, args.verb, args.model[1:])
    if not is_main_process():
        return
    if args.format == "jsonl":
        text = "".join(answer.model_dump_json() + "\n" for answer in model.answers)
    else:
        text = json.dumps(model.task.to_official(model.answers), ensure_ascii=False, indent=1) + "\n"
    if args.output:
        write_text(args.output, text)
        log.info(f"Wrote {len(model.answers):,} answers to {args.output}")
    if args.verb != "predict":
        show_scores(model.scores, args.json)
    elif not args.output:
        print(text, end="")
