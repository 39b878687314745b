"""`zoo export`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from zoo.errors import UserError
from zoo.serving.export import export_model, push


def export(args: Namespace) -> None:
    if not (args.folder or args.push):
        raise UserError("give a folder to export to, or --push USER/REPO")
    if args.public and not args.push:
        raise UserError("--public is for a hub repository; give --push USER/REPO")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch, "model")
        export_model(args.model, folder, args.onnx)
        print(push(folder, args.push, args.public) if args.push else folder)
