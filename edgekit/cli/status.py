from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import hosts, options
from edgekit.cli.output import emit


@click.command()
@hosts.boards
@options.json
def command(host: Sequence[str], ssh_config: Path | None, folder: str | None, json: bool) -> None:
    """List a board's releases.

    \b
      edgekit status --host pi@board.local
    """
    from edgekit.remote.board import Board, Status
    from edgekit.report.boards import print_status
    from edgekit.runtime.records import encode

    def show(name: str | None, status: Status) -> None:
        if json:
            ids, details = [release.id for release in status.releases], encode(status.releases)
            more = {"details": details, "service": encode(status.service)}
            emit({"host": name, "current": status.current, "releases": ids} | more)
        else:
            print_status(name, status)

    hosts.on_boards(host, ssh_config, folder, json, Board.status, show)
