from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import hosts, options
from edgekit.cli.output import emit


@click.command()
@click.option("--to", metavar="RELEASE", help="By default, the one before the current.")
@hosts.boards
@hosts.dry_run
@options.json
def command(
    to: str | None,
    host: Sequence[str],
    ssh_config: Path | None,
    folder: str | None,
    dry_run: bool,
    json: bool,
) -> None:
    """Go back to an earlier release.

    \b
      edgekit rollback --host pi@board.local
    """
    from edgekit.remote.board import Change
    from edgekit.report.boards import describe_change
    from edgekit.runtime.records import encode

    def show(name: str | None, change: Change) -> None:
        emit({"host": name} | encode(change)) if json else print(describe_change(name, change))

    hosts.on_boards(host, ssh_config, folder, json, lambda b: b.rollback(to, dry_run), show)
