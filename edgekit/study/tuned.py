"""Search for the settings of all of a recipe's models, and write them as a new recipe."""

from dataclasses import replace
from pathlib import Path

from edgekit.data.catalog import NAMED
from edgekit.runtime.files import numbered, write_bytes
from edgekit.train.loop import TrainingError
from edgekit.train.recipe_files import as_toml
from edgekit.train.trainer import Trainer
from edgekit.train.tuning import Trial


def tune_all(trainer: Trainer) -> tuple[dict[str, list[Trial]], Path]:
    """Each model's trials, the best first, and the recipe's path."""
    recipe = trainer.recipe
    trainer.check()
    trainer.train({need for model in recipe.models.values() for need in model.needs})
    for reason in trainer.failed.values():
        raise TrainingError(reason)
    found, models = {}, {}
    for name, model in recipe.models.items():
        best = trainer.tuned(name)
        found[name] = trainer.search(name).trials()
        chosen = {key: getattr(best, key) for key in model.tune}
        models[name] = replace(
            model, **chosen, epochs=best.epochs, tune=(), trials=type(model).trials
        )
    data = recipe.data if recipe.data in NAMED else str(Path(recipe.data).expanduser().absolute())
    text = as_toml(replace(recipe, data=data, models=models)).encode()
    # The user may have edited an earlier one.
    paths = numbered(trainer.out / "recipe.toml")
    path = next(path for path in paths if not path.exists() or path.read_bytes() == text)
    write_bytes(path, text)
    return found, path
