"""Keeps `--output` from replacing anything that the command, or a later one, reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.config.parsing import RunConfig
from zoo.data.mixture import Mixture
from zoo.errors import UserError
from zoo.models.saved import locate


def check_output(output: Path, config: RunConfig, models: Sequence[str], configs: Sequence[Path]) -> None:
    if output.is_dir():
        raise UserError(f"--output {output} is a folder; give a file name")
    mixture = Mixture(config.data, config.model_class.pipeline_type.task)
    target = output.resolve()
    for path in (*configs, *_model_files(models), *mixture.input_paths()):
        is_inside = path.is_dir() and target.is_relative_to(path.resolve())
        if output.exists() and path.exists() and (is_inside or output.samefile(path)):
            raise UserError(f"--output {output} is also an input; writing there would destroy it")
    if any(source.would_read(target) for source in mixture.sources.values()):
        raise UserError(f"--output {output} would be taken for one of the data's own files; write it elsewhere")
    output.parent.mkdir(parents=True, exist_ok=True)


def _model_files(models: Sequence[str]) -> Iterator[Path]:
    for name in models:
        yield locate(name)
        run = Path(name).expanduser()
        yield from (
            run / own for own in ("config.yaml", "metrics.json", "metrics.csv", "validation.json.gz", "checkpoints")
        )
