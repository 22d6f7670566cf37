import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, note
from edgekit.cli.training import open_trainer, read_or_make_recipe


@click.command()
@click.argument("data", metavar="DATA|RECIPE", shell_complete=suggestions.data)
@options.out("DIR", "The folder to write or go on with. The result is DIR/recipe.toml.")
@click.option("--model", multiple=True, metavar="NAME", help="Repeatable.  [default: plain16]")
@options.strategy
@options.number("--trials", 1, 10_000, "For each model.  [default: 30]")
@options.number("--epochs", 1, None, "Of a trial that is not pruned. By default, the model's own.")
@options.seed
@options.workers
@options.json
def command(
    data: str,
    out: Path,
    model: Sequence[str],
    strategy: str | None,
    weights: str | None,
    trials: int | None,
    epochs: int | None,
    seed: int | None,
    workers: int | None,
    scheduler: str | None,
    threads: int | None,
    device: str,
    json: bool,
) -> None:
    """Search for a model's optimiser, rates and batch size.

    It writes a recipe with the best settings, for train, run and study. The same command again
    goes on where it stopped, and more --trials add to the search.

    \b
      edgekit tune my-images/ --model plain32 --trials 40 --out runs/search
      edgekit train runs/search/recipe.toml --out runs/tuned
    """
    from edgekit.report.console import showing_progress
    from edgekit.report.study import print_trials
    from edgekit.runtime.records import encode
    from edgekit.train.recipe import Tunable
    from edgekit.train.workers import open_workers

    changes = {"strategy": strategy, "weights": weights, "trials": trials, "epochs": epochs}
    recipe = read_or_make_recipe(data, model, ["plain16"], changes | {"seed": seed})
    models = {n: replace(m, tune=m.tune or get_args(Tunable)) for n, m in recipe.models.items()}
    with (
        open_workers(device, threads, workers, scheduler) as pool,
        showing_progress("tune") as progress,
    ):
        trainer = open_trainer(replace(recipe, models=models), out, pool, progress)
        from edgekit.study.tuned import tune_all

        found, path = tune_all(trainer)
    if json:
        rows = [{"name": n, "best": encode(t[0]), "trials": encode(t)} for n, t in found.items()]
        emit({"recipe": str(path), "models": rows})
    else:
        for name, tried in found.items():
            print_trials(name, tried)
        note(f"Next: edgekit train {shlex.quote(str(path))} --out RUN")
