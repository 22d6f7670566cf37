"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from edgekit.cli import suggestions
from edgekit.runtime.engines import BACKENDS
from edgekit.runtime.errors import EdgekitError

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def flag(name: str, text: str) -> Callable[[F], F]:
    return click.option(name, is_flag=True, help=text)


def number(name: str, least: int, most: int | None, text: str, **more: Any) -> Callable[[F], F]:
    return click.option(name, type=click.IntRange(least, most), metavar="N", help=text, **more)


def out(metavar: str, text: str, required: bool = True) -> Callable[[F], F]:
    return click.option("--out", type=PATH, metavar=metavar, required=required, help=text)


def check_out_file(file: Path, force: bool) -> None:
    if file.exists() and not (force and file.is_file()):
        raise EdgekitError(f"{file} exists: choose another --out, or add --force to replace it")


def json(command: F) -> F:
    return flag("--json", "Print JSON, and nothing else, on stdout.")(command)


def force(command: F) -> F:
    return flag("--force", "Replace what --out already holds.")(command)


def epochs(command: F) -> F:
    return number("--epochs", 1, None, "By default, what suits the model.")(command)


def seed(command: F) -> F:
    return number("--seed", 0, 2**32 - 1, "0 by default.")(command)


def threads(command: F) -> F:
    return number("--threads", 1, 256, "Threads for an engine.")(command)


def device(command: F) -> F:
    text = "Where to train. auto takes a GPU if there is one."
    kind = click.Choice(["auto", "cpu", "cuda"])
    return click.option("--device", type=kind, default="auto", help=text)(command)


def strategy(command: F) -> F:
    return together(
        click.option(
            "--strategy",
            type=click.Choice(["scratch", "frozen", "finetune"]),
            help="Start from random weights, or train just the head or all of a trained net.",
        ),
        click.option(
            "--weights",
            metavar="imagenet|FILE|RUN",
            shell_complete=suggestions.files,
            help="What frozen and finetune start from.  [default: imagenet]",
        ),
    )(command)


def workers(command: F) -> F:
    """The arguments of `open_workers`."""
    return together(
        number("--workers", 1, 1024, "Local processes. By default, as many as suit the machine."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster."),
        number("--threads", 1, 256, "Threads for each job.  [default: 1]"),
        device,
    )(command)


def preparation(command: F) -> F:
    return together(
        click.option(
            "--images",
            type=click.Choice(["ink", "letter", "photo"]),
            help="Writing, single letters to crop to, or photos. By default, found by looking.",
        ),
        number("--size", 16, 1024, "The side of the input, in pixels."),
    )(command)


def backend(command: F) -> F:
    kind = click.Choice(BACKENDS)
    return click.option("--backend", type=kind, help="Only this engine.")(command)


def reader(command: F) -> F:
    """The arguments of `Reader`."""
    return together(
        click.option(
            "--lexicon", type=PATH, metavar="FILE", help="Read only these words, one a line."
        ),
        click.option(
            "--text", type=PATH, metavar="FILE", help="Expect words like those of this text."
        ),
        click.option(
            "--method",
            type=click.Choice(["auto", "joined", "components"]),
            help="Take words as joined up, or each piece of ink as a letter.  [default: auto]",
        ),
    )(command)


def kinds(command: F) -> F:
    return together(
        backend,
        click.option(
            "--precision",
            type=click.Choice(["fp32", "fp16", "int8"]),
            help="Only files of this precision.",
        ),
    )(command)


def predictor(command: F) -> F:
    """The arguments of `Predictor.load`."""
    return together(
        click.option(
            "--bundle",
            metavar="BUNDLE",
            shell_complete=suggestions.bundles,
            help="A folder, or an embedded name.  [default: letters]",
        ),
        click.option(
            "--plan", metavar="PLAN", shell_complete=suggestions.plans, help="A plan of the bundle."
        ),
        kinds,
        threads,
    )(command)


def budget(command: F) -> F:
    """The arguments of `Budget.parse`."""
    return together(
        click.option(
            "--max-latency",
            metavar="TIME",
            help="For an image that runs every stage (p90), such as 200us.",
        ),
        click.option(
            "--max-mean-latency", metavar="TIME", help="For the mean over images, such as 50us."
        ),
        click.option(
            "--max-memory", metavar="SIZE", help="For the whole process's peak, such as 64MB."
        ),
        click.option(
            "--min-accuracy",
            metavar="SHARE",
            help="Take the fastest plan that reaches this, such as 98%.",
        ),
    )(command)
