import sys
from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import hosts, options
from edgekit.cli.output import emit


@click.command()
@hosts.boards
@options.json
def command(host: Sequence[str], ssh_config: Path | None, folder: str | None, json: bool) -> None:
    """Say what works on a machine, and how to mend the rest.

    A board is set up as for a bench, so that its engines are really tried.

    \b
      edgekit doctor
      edgekit doctor --host pi@board.local
    """
    from edgekit.measure.doctor import Finding, examine, host_tools, trial_models
    from edgekit.remote.board import Board
    from edgekit.report.boards import print_findings
    from edgekit.runtime.records import encode

    everything: list[Finding] = []

    def show(name: str | None, findings: list[Finding]) -> None:
        everything.extend(findings)
        if json:
            emit({"host": name, "findings": encode(findings)})
        else:
            print_findings(name, findings)

    def visit(board: Board) -> list[Finding]:
        space = f"{board.facts.folder} has {board.facts.free_bytes / 1e6:,.0f} MB free"
        return [*board.doctor(), Finding("folder", "ok", space)]

    if host:
        hosts.on_boards(host, ssh_config, folder, json, visit, show)
    else:
        show(None, [*examine(trial_models()), *host_tools()])
    sys.exit(int(any(finding.state == "fault" for finding in everything)))
