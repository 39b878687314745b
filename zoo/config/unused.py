"""Refuses flags that a command would otherwise accept and then make no use of."""

from zoo.config.parsing import RunConfig
from zoo.config.request import Request, names_setting
from zoo.errors import UserError

_TRAINER_FOR_TRAINING = (
    "max_epochs min_epochs max_steps min_steps max_time limit_train_batches overfit_batches val_check_interval "
    "check_val_every_n_epoch num_sanity_val_steps accumulate_grad_batches gradient_clip_val gradient_clip_algorithm "
    "reload_dataloaders_every_n_epochs sync_batchnorm"
)
_FOR_TRAINING = (
    *(f"trainer.{key}" for key in _TRAINER_FOR_TRAINING.split()),
    *(
        "data.sort_window",
        "data.weights",
        "data.caps",
        "data.dev_cap",
        "patience",
        "checkpoint_minutes",
        "batch_devices",
    ),
    *("optimizer", "lr_scheduler", "stages"),
)
_LIMIT_OF = {
    verb: f"trainer.limit_{name}_batches"
    for verb, name in (("validate", "val"), ("test", "test"), ("predict", "predict"))
}


def check_evaluation_flags(request: Request, verb: str) -> None:
    flagged = request.flagged()
    for key in _FOR_TRAINING:
        if names_setting(flagged, key):
            raise UserError(f"--{key} is for training, and `zoo {verb}` has no use for it")
    if other := flagged & set(_LIMIT_OF.values()) - {_LIMIT_OF[verb]}:
        raise UserError(f"--{min(other)} has no effect on `zoo {verb}`; use --{_LIMIT_OF[verb]}")
    if "data.dev" in flagged and verb != "validate":
        raise UserError(f"--data.dev is a validation file; give `zoo {verb}` its file as --data")
    if "data.keep_trained" in flagged and verb == "predict":
        raise UserError("--data.keep_trained has no effect on `zoo predict`, which answers every record")


def check_training_flags(config: RunConfig, flagged: set[str]) -> None:
    for key, verb in (
        (_LIMIT_OF["test"], "test"),
        (_LIMIT_OF["predict"], "predict"),
        ("data.keep_trained", "validate"),
    ):
        if key in flagged:
            raise UserError(f"--{key} has no effect on training; it is for `zoo {verb}`")
    replaced = {
        "optimizer": ("optimizer", "lr", "head_lr", "weight_decay", "warmup", "schedule"),
        "lr_scheduler": ("warmup", "schedule"),
    }
    for section, settings in replaced.items():
        if config.values.get(section) and (unused := [key for key in settings if f"model.{key}" in flagged]):
            raise UserError(f"--{section} replaces --model.{unused[0]}; give its own settings, as in --{section}.NAME")
    if config.values.trainer.enable_checkpointing is False and "checkpoint_minutes" in flagged:
        raise UserError("--checkpoint_minutes has no effect with --trainer.enable_checkpointing false")
