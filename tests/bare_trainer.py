"""Trains as a Lightning user would, with none of our callbacks: `bare_trainer.py JSON`."""

import json
import sys

import pytorch_lightning as pl

import zoo


def train(name, settings, data, trainer, folder):
    pl.seed_everything(0)
    model = getattr(zoo, name)(preset="small", **settings)
    arguments = {"logger": False, "enable_checkpointing": False, "accelerator": "cpu"}
    trainer = pl.Trainer(**arguments | model.recipe["trainer"] | trainer)
    trainer.fit(model, datamodule=zoo.DataModule("demo", **data))
    model.save(folder)


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]):
        train(**job)
