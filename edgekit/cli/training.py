"""What the commands that train have in common."""

import gc
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgekit.cli.output import note
from edgekit.report.text import preparation
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.extras import require
from edgekit.runtime.progress import Progress

if TYPE_CHECKING:
    from edgekit.train.recipe import Recipe
    from edgekit.train.runs import TrainedModel
    from edgekit.train.trainer import Trainer
    from edgekit.train.workers import Workers

_SKIPPED_SHOWN = 5


def expect_pytorch() -> None:
    require("train")
    # Loading it makes many lasting objects, which each full collection would walk again.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)


def read_or_make_recipe(
    data: str, names: Sequence[str] | None, usual: Sequence[str], options: Mapping[str, Any]
) -> "Recipe":
    """`names` picks among a recipe's models. `options` that are not None apply to each model."""
    from edgekit.runtime.names import unknown
    from edgekit.train.recipe import IMAGENET, ModelRecipe, Recipe, model_name
    from edgekit.train.recipe_files import read_recipe

    expect_pytorch()
    changes = {key: value for key, value in options.items() if value is not None}
    if "weights" in changes and changes.get("strategy") == "scratch":
        raise EdgekitError("scratch starts from random weights: leave out --weights, or finetune")
    if changes.get("weights", IMAGENET) != IMAGENET:
        changes["weights"] = str(Path(changes["weights"]).expanduser().absolute())
    try:
        if data.lower().endswith(".toml"):
            recipe = read_recipe(Path(data))
            for name in (name for name in names or () if name not in recipe.models):
                raise EdgekitError(unknown("model", name, recipe.models))
            models = {n: m for n, m in recipe.models.items() if not names or n in names}
        else:
            models = {model_name(n): ModelRecipe(architecture=n) for n in names or usual}
            recipe = Recipe(data, models)
        return replace(recipe, models={n: replace(m, **changes) for n, m in models.items()})
    except ValueError as error:
        raise EdgekitError(str(error)) from None


def open_trainer(recipe: "Recipe", out: Path, workers: "Workers", progress: Progress) -> "Trainer":
    from edgekit.data.catalog import open_source
    from edgekit.data.dataset import choose_preprocessing, prepare

    source = open_source(recipe.data, progress)
    chosen = choose_preprocessing(source, recipe.images, recipe.size)
    data = prepare(source, chosen, progress)
    # Only now, so that a fault in the data is told without waiting for PyTorch to load.
    from edgekit.train.trainer import Trainer

    trainer = Trainer(recipe, source, data, out, workers, progress)
    for each in dict.fromkeys(settings.preprocessing for settings in trainer.planned.values()):
        note(f"{source.name}: {len(data.labels)} classes, {preparation(each)}")
    for line in (*source.notes, *data.notes):
        note(line)
    for line in data.skipped[:_SKIPPED_SHOWN]:
        note(f"left out {line}")
    if more := data.skipped[_SKIPPED_SHOWN:]:
        note(f"left out {len(more):,} more, which `edgekit data` lists")
    return trainer


def train_recipe(recipe: "Recipe", out: Path, workers: "Workers") -> list["TrainedModel"]:
    from edgekit.report.console import showing_progress

    with showing_progress("train") as progress:
        trainer = open_trainer(recipe, out, workers, progress)
        trained = trainer.train()
    stop_for(list(trainer.failed.values()))
    return trained


def stop_for(failures: Sequence[str]) -> None:
    for reason in failures[:-1]:
        note(reason)
    if failures:
        raise EdgekitError(failures[-1])
