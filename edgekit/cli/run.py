from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import hosts, options, suggestions
from edgekit.cli.output import emit, engines_hushed, note
from edgekit.cli.report import report_on
from edgekit.cli.select import deliver, deploy_command
from edgekit.cli.training import read_or_make_recipe, train_recipe
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.remote.board import Board
    from edgekit.runtime.preprocess import Kind

_DEFAULT_MODELS = ("plain16", "fine32")


@click.command()
@click.argument("data", metavar="DATA|RECIPE", shell_complete=suggestions.data)
@options.out("DIR", "The choice goes to DIR/bundle.")
@options.budget
@click.option(
    "--model",
    multiple=True,
    metavar="NAME",
    help=f"Repeatable.  [default: {', '.join(_DEFAULT_MODELS)}]",
)
@options.epochs
@options.preparation
@hosts.boards
@options.json
def command(
    data: str,
    out: Path,
    max_latency: str | None,
    max_mean_latency: str | None,
    max_memory: str | None,
    min_accuracy: str | None,
    model: Sequence[str],
    epochs: int | None,
    images: "Kind | None",
    size: int | None,
    host: Sequence[str],
    ssh_config: Path | None,
    folder: str | None,
    json: bool,
) -> None:
    """Train, export, bench and select, in one go.

    DATA is a folder of class folders, a CSV, a zip of either, or a name such as ahcd. A RECIPE is
    a .toml file. The same command again skips what is finished. With another budget, it only
    chooses again.

    \b
      edgekit run my-images/ --out mine
      edgekit run ahcd --max-mean-latency 300us --host pi@board.local --out letters
    """
    from edgekit import pipeline
    from edgekit.remote.benching import open_bench, results_files
    from edgekit.remote.fleet import transports
    from edgekit.report.console import showing_progress
    from edgekit.runtime.listing import holds_files
    from edgekit.runtime.writing import check_target
    from edgekit.select.budget import Budget
    from edgekit.train.workers import Workers

    budget = Budget.parse(max_latency, max_mean_latency, max_memory, min_accuracy)
    recipe = read_or_make_recipe(data, model, _DEFAULT_MODELS, {"epochs": epochs})
    recipe = replace(recipe, images=images or recipe.images, size=size or recipe.size)
    ours = (out / "run/run.json").exists()
    if not ours and holds_files(out):
        raise EdgekitError(f"{out} holds other files: choose another --out")
    check_target(out / "bundle", force=True)
    boards = transports(host, ssh_config)
    if host and not ours:  # better to learn of a mistyped host before the training than after
        hosts.on_boards(host, ssh_config, folder, json, _can_run, lambda *_: None)

    trained = train_recipe(recipe, out / "run", Workers())
    with engines_hushed(), showing_progress("export") as progress:
        models = pipeline.exported(trained, recipe, out / "models", progress)
    files = results_files(out / "results.json", boards, always_named=True)
    if pipeline.is_chosen(models, files, budget, out / "bundle"):
        note(f"{out / 'bundle'} is up to date")
        if json:
            emit({"bundle": str(out / "bundle")})
    else:
        selections = []
        with showing_progress("select") as progress:
            for board in boards:
                with open_bench(board, folder, progress) as bench:
                    results = pipeline.benched(models, bench, files[board.host])
                    selections.append(pipeline.choose(models, results, budget, bench))
        deliver(models, selections, out / "bundle", json)
    report_on(out)
    (note if json else print)(f"Next: {deploy_command(out / 'bundle', host, ssh_config, folder)}")


def _can_run(board: "Board") -> bool:
    board.facts.check_supported()
    return True
