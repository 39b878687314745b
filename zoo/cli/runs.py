"""`fit`, `ablate`, `validate`, `test` and `predict`."""

import gc
import logging
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace

from zoo.cli.display import one_line, show_answer, show_json, show_scores
from zoo.cli.experiments import write_report
from zoo.cli.outputs import check_output
from zoo.config import assemble
from zoo.config.ablate import plan
from zoo.config.request import Request
from zoo.errors import UserError
from zoo.files import write_text
from zoo.training.checkpoints import Interrupted
from zoo.training.evaluate import evaluate as run_evaluation
from zoo.training.fit import Job
from zoo.training.fit import fit as run_training
from zoo.training.runs import default_folder
from zoo.training.trainer import is_main_process

log = logging.getLogger("zoo")


def _request(args: Namespace, model: str | None) -> Request:
    if not is_main_process():
        log.setLevel(logging.ERROR)
    if args.ckpt_path:
        advice = "use --resume RUN to continue a run, or --model FILE.ckpt to start from its weights"
        raise UserError(
            f"--ckpt_path: {advice if args.verb in ('fit', 'ablate') else 'give the checkpoint as --model'}"
        )
    flags = ["--help"] if args.settings else args.flags
    return Request(model, args.data, configs=args.config, flags=flags, docs=args.docs)


def _training_request(args: Namespace) -> Request:
    request = replace(_request(args, args.model), preset=args.preset, ablation=args.ablation)
    if "trainer.default_root_dir" in request.flagged() and (args.run_dir or getattr(args, "resume", None)):
        raise UserError("--trainer.default_root_dir is where a new run folder is made; --run_dir names it exactly")
    return request


def fit(args: Namespace) -> int:
    request = _training_request(args)
    if args.resume and args.run_dir and args.run_dir.resolve() != args.resume.resolve():
        raise UserError("--run_dir conflicts with --resume: a run continues in its own folder")
    config = assemble.for_resuming(request, args.resume) if args.resume else assemble.for_training(request)
    if args.print_config:
        print(config.as_yaml(), end="")
        return 0
    folder = args.resume or args.run_dir or default_folder(config)
    try:
        with redirect_stdout(sys.stderr):
            outcome = run_training(Job(config, folder, resume=bool(args.resume), wandb=args.wandb))
    except Interrupted as stop:
        log.info(f"Stopped. Continue with: zoo fit --resume {folder}")
        return 128 + stop.number
    if is_main_process():
        show_scores(outcome.scores, as_json=False)
        if outcome.example:
            print(f"\nQuestion: {one_line(outcome.example[0])}")
            show_answer(outcome.example[1])
        print(f"\nRun folder: {folder}")
    return 0


def ablate(args: Namespace) -> int:
    runs = plan(_training_request(args), args.seeds, args.run_dir)
    if args.print_config:
        print("---\n".join(f"# {run.folder}\n{run.config.as_yaml()}" for run in runs), end="")
        return 0
    root = runs[0].folder.parent
    try:
        with redirect_stdout(sys.stderr):
            for number, run in enumerate(runs, 1):
                log.info(f"Run {number} of {len(runs)}")
                job = Job(run.config, run.folder, run.begun, args.wandb, group=root.resolve().name, kind="ablation")
                run_training(replace(job, same_stages=run.same_stages, same_weights=run.same_weights))
                # A model and its trainer refer to each other, and would stay in memory through the next run.
                gc.collect()
    except Interrupted as stop:
        log.info("Stopped. The same command continues")
        return 128 + stop.number
    if is_main_process():
        write_report([run.folder for run in runs], root)
    return 0


def evaluate(args: Namespace) -> None:
    config = assemble.for_evaluation(_request(args, args.model[0]), args.verb)
    if args.print_config:
        print(config.as_yaml(), end="")
        return
    if args.output:
        check_output(args.output, config, args.model, args.config)
    elif args.format and args.verb != "predict":
        raise UserError("--format is for the predictions; give --output to write them")
    with redirect_stdout(sys.stderr):
        results = run_evaluation(config, args.verb, args.model[1:]).results
    if not is_main_process():
        return
    if args.format == "jsonl":
        text = "".join(answer.model_dump_json() + "\n" for answer in results.answers)
    else:
        text = results.predictions()
    if args.output:
        write_text(args.output, text)
        log.info(f"Wrote {len(results.answers):,} answers to {args.output}")
    if args.verb != "predict":
        for result in results:
            for line in result.dataset.explain(result.records, result.by_id()):
                log.info(one_line(line))
        show_scores(results.scores(), args.json)
    elif not args.output:
        show_json(text)
