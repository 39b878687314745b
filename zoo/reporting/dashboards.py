"""A W&B workspace for each model."""

from typing import Any

import wandb
from wandb_workspaces import workspaces
from wandb_workspaces.reports import v2 as panels

from zoo import registry
from zoo.errors import UserError


def workspace(architecture: str, entity: str, project: str) -> Any:
    """What every model logs, and what `configs/MODEL/dashboard.yaml` adds."""
    model_class = registry.model_class(architecture)
    architecture, task = model_class.architecture(), model_class.pipeline_type.task
    own = model_class.recipes().notes("dashboard")
    scores = dict.fromkeys([*registry.dataset(task.benchmark).for_task(task).shown, *own.get("scores", [])])
    training = ["loss", *own.get("losses", []), "lr", "records_per_second"]
    sections = {
        "Validation": [panels.LinePlot(title=name, x="step", y=[f"val/{name}"]) for name in scores],
        "Training": [panels.LinePlot(title=name, x="step", y=[f"train/{name}"]) for name in training],
        "Best model": [
            panels.WeavePanelSummaryTable(table_name=name) for name in ("predictions", *own.get("tables", []))
        ],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"zoo: {architecture}",
        sections=[workspaces.Section(name=name, panels=items, is_open=True) for name, items in sections.items()],
        runset_settings=workspaces.RunsetSettings(filters=f"Config('architecture') == '{architecture}'"),
    )


def create_workspace(architecture: str, entity: str | None, project: str) -> str:
    """Returns its address."""
    registry.model_class(architecture)
    if not wandb.login(prompt=False, verify=False):
        raise UserError("workspaces need a W&B account; run `wandb login`, or set WANDB_API_KEY")
    try:
        return workspace(architecture, entity or wandb.Api().default_entity, project).save().url
    except Exception as error:
        raise UserError(f"W&B did not create the workspace in '{project}', which must exist: {error}") from error
