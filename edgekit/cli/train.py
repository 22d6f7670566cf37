import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, note
from edgekit.cli.training import read_or_make_recipe, train_recipe


@click.command()
@click.argument("data", metavar="DATA|RECIPE", shell_complete=suggestions.data)
@options.out("RUN", "The run folder to write or go on with.")
@click.option(
    "--model",
    multiple=True,
    metavar="NAME",
    help="Such as plain16 (the default), fine32, deep32, mobilenet or timm/NAME. An unknown "
    "name lists them all. Repeatable.",
)
@options.strategy
@options.epochs
@options.seed
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 10, min_open=True),
    metavar="RATE",
    help="The peak rate.",
)
@options.number("--batch", 2, None, "Images a step.")
@click.option(
    "--teacher",
    multiple=True,
    metavar="RUN[/MODEL]",
    shell_complete=suggestions.files,
    help="Distil from an earlier run on the same data.",
)
@options.flag("--unmodified", "Use torchvision's nets as they are, at 224 pixels.")
@options.preparation
@options.device
@options.threads
@options.json
def command(
    data: str,
    out: Path,
    model: Sequence[str],
    strategy: str | None,
    weights: str | None,
    epochs: int | None,
    seed: int | None,
    learning_rate: float | None,
    batch: int | None,
    teacher: Sequence[str],
    unmodified: bool,
    images: Literal["letter", "ink", "photo"] | None,
    size: int | None,
    device: str,
    threads: int | None,
    json: bool,
) -> None:
    """Train models into a run folder.

    DATA is a folder of class folders, a CSV, a zip of either, or a name such as ahcd. A RECIPE is
    a .toml file. The same command again goes on from the last finished epoch.

    \b
      edgekit train ahcd --out runs/first
      edgekit train ahcd --model mobilenet --teacher runs/first --out runs/second
      edgekit train my-images/ --model mobilenet --strategy finetune --out runs/third
    """
    from edgekit.report.models import print_trained
    from edgekit.train.workers import Workers

    changes = {"epochs": epochs, "seed": seed, "learning_rate": learning_rate, "batch_size": batch}
    teachers = tuple(str(Path(each).absolute()) for each in teacher)
    more: dict[str, object] = {"teachers": teachers or None, "unmodified": unmodified or None}
    more |= {"strategy": strategy, "weights": weights}
    recipe = read_or_make_recipe(data, model, ["plain16"], changes | more)
    recipe = replace(recipe, images=images or recipe.images, size=size or recipe.size)
    trained = train_recipe(recipe, out, Workers(device, threads))
    if json:
        rows = [
            {"name": m.name, "parameters": m.result.parameters, "seconds": m.result.seconds}
            | {"validation_accuracy": m.result.scores.validation, "accuracy": m.result.scores.test}
            for m in trained
        ]
        emit({"run": str(out), "models": rows})
    else:
        print_trained(trained)
        note(f"Next: edgekit export {shlex.quote(str(out))} --out BUNDLE")
