"""What the commands that work on boards share: their options, and an outcome for each board."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from edgekit.cli import options
from edgekit.cli.output import emit, fail

if TYPE_CHECKING:
    from edgekit.remote.board import Board

T = TypeVar("T")


def boards(command: options.F) -> options.F:
    return options.together(
        click.option(
            "--host",
            multiple=True,
            metavar="[USER@]HOST",
            help="A board, reached by ssh. Repeatable.",
        ),
        click.option(
            "--ssh-config", type=options.PATH, metavar="FILE", help="Use this in place of your own."
        ),
        click.option(
            "--dir",
            "folder",
            metavar="DIR",
            help="edgekit's folder on the board.  [default: ~/.edgekit]",
        ),
    )(command)


def dry_run(command: options.F) -> options.F:
    return options.flag("--dry-run", "Say what would happen, and change nothing.")(command)


def report_failure(host: str | None, error: str, json: bool = False) -> None:
    if json:
        emit({"host": host, "error": error})
    fail(f"{host}: {error}" if host else error)


def on_boards(
    hosts: Sequence[str],
    config: Path | None,
    folder: str | None,
    json: bool,
    work: Callable[["Board"], T],
    show: Callable[[str | None, T], None],
    first_alone: bool = False,
) -> None:
    """Do `work` on each board and `show` what came of it. Exit with 1 if any failed."""
    from edgekit.remote.board import connect
    from edgekit.remote.fleet import on_each, transports
    from edgekit.remote.transport import Transport
    from edgekit.report.console import showing_progress

    with showing_progress(click.get_current_context().info_name or "") as progress:

        def visit(transport: Transport) -> T:
            with connect(transport, folder, progress) as board:
                return work(board)

        outcomes = list(on_each(transports(hosts, config), visit, first_alone))
    for outcome in outcomes:
        if outcome.value is None:
            report_failure(outcome.host, outcome.error or "", json)
        else:
            show(outcome.host, outcome.value)
    if any(outcome.error for outcome in outcomes):
        sys.exit(1)
