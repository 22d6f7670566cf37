import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, note
from edgekit.cli.report import report_on
from edgekit.cli.training import expect_pytorch, open_trainer, stop_for
from edgekit.runtime.errors import EdgekitError, MissingDataError


@click.command()
@click.argument("recipe", shell_complete=suggestions.recipes)
@options.out("DIR", "The folder to write or go on with.  [default: runs/RECIPE]", required=False)
@click.option(
    "--data",
    multiple=True,
    metavar="DATA",
    shell_complete=suggestions.data,
    help="Only this set of the recipe, or your own data instead. Repeatable.",
)
@options.flag("--dry-run", "List the jobs that are left, and estimate their time.")
@options.workers
@options.json
def command(
    recipe: str,
    out: Path | None,
    data: Sequence[str],
    dry_run: bool,
    workers: int | None,
    scheduler: str | None,
    threads: int | None,
    device: str,
    json: bool,
) -> None:
    """Train and score a recipe's models and their ensembles.

    RECIPE is a .toml file, or one of edgekit's own, such as smoke or paper. Models train in
    parallel. The same command again goes on where it stopped, and once all is done, only prints.

    \b
      edgekit study smoke --out runs/smoke
      edgekit study paper --dry-run
      edgekit study paper --data my-images/ --scheduler tcp://head:8786
    """
    from edgekit.report.console import showing_progress
    from edgekit.report.study import print_pending, print_study
    from edgekit.runtime.records import encode
    from edgekit.train.recipe_files import find_recipe, read_recipes
    from edgekit.train.workers import open_workers

    expect_pytorch()
    file = find_recipe(recipe)
    recipes, out = read_recipes(file, data), out or Path("runs", file.stem)
    with (
        open_workers(device, threads, workers, scheduler) as pool,
        showing_progress("study") as progress,
    ):
        trainers = []
        for name, each in recipes.items():
            try:
                trainers.append(open_trainer(each, out / name, pool, progress))
            except MissingDataError as error:
                if not each.optional or len(recipes) == 1:
                    raise
                count = sum(model.folds for model in each.models.values())
                note(f"{name} and its {count} trainings are left out. {error}")
        if len({trainer.source.name for trainer in trainers}) < max(1, len(trainers)):
            raise EdgekitError(
                "a study needs data, and another name for each set: check the recipe"
            )
        from edgekit.study.estimate import pending
        from edgekit.study.runner import merged, run_study

        if dry_run:
            jobs = pending(trainers, pool, progress)
            count = pool.count if any(job.seconds for job in jobs) else 1
        else:
            for trainer in trainers:
                trainer.check()
            study = merged([run_study(trainer) for trainer in trainers])
    if dry_run and json:
        seconds = sum(job.seconds for job in jobs) / count
        emit({"jobs": encode(jobs), "workers": count, "seconds": seconds})
    elif dry_run:
        print_pending(jobs, count)
    else:
        emit(encode(study)) if json else print_study(study)
        if len(study.best_models) == len(trainers):
            report_on(out)
        stop_for(study.failed)
        note(f"Next: edgekit export {shlex.quote(str(trainers[0].out))} --out BUNDLE")
