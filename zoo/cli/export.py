"""`zoo export`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from zoo.errors import UserError
from zoo.inference.export import export_model, push


def export(args: Namespace) -> None:
    if not (args.folder or args.push):
        raise UserError("give a folder to export to, or --push USER/REPO")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch, "model")
        export_model(args.model, folder)
        print(push(folder, args.push, args.public) if args.push else folder)
