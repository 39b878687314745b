"""`--optimizer` and `--lr_scheduler`, which replace a model's own as they do in LightningCLI."""

from typing import Any

from pytorch_lightning.cli import LightningCLI, instantiate_class

from zoo.config.parsing import RunConfig
from zoo.errors import UserError
from zoo.models.module import ZooModule
from zoo.models.optimising import build_optimizer


def override_optimizers(model: ZooModule, config: RunConfig) -> None:
    """A scheduler steps once an epoch. Given alone, it acts on the model's own optimiser."""
    optimizer_spec, scheduler_spec = config.values.get("optimizer"), config.values.get("lr_scheduler")
    if not (optimizer_spec or scheduler_spec):
        return

    def configure_optimizers() -> Any:
        try:
            if optimizer_spec:
                trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
                optimizer = instantiate_class(trained, optimizer_spec.as_dict())
            else:
                optimizer = build_optimizer(model, model.settings, scales_loss=model.trainer.precision == "16-mixed")
            scheduler = instantiate_class(optimizer, scheduler_spec.as_dict()) if scheduler_spec else None
        except (TypeError, ValueError) as error:
            raise UserError(f"--optimizer or --lr_scheduler: {error}") from error
        return LightningCLI.configure_optimizers(model, optimizer, scheduler)

    model.configure_optimizers = configure_optimizers  # type: ignore[method-assign]
