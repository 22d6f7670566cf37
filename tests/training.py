from edgekit import EdgekitError
from edgekit.train.recipe import Recipe
from edgekit.train.trainer import Trainer
from edgekit.train.workers import Workers


def train(source, data, models, out):
    trainer = Trainer(Recipe(source.name, models), source, data, out, Workers(threads=1))
    trained = trainer.train()
    for reason in trainer.failed.values():
        raise EdgekitError(reason)
    return trained
