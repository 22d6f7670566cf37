import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import hosts, options, suggestions
from edgekit.cli.output import emit, note


@click.command()
@click.argument("bundle", shell_complete=suggestions.bundles)
@click.option(
    "--plan",
    metavar="PLAN",
    shell_complete=suggestions.plans,
    help="By default, the one chosen for each board.",
)
@click.option(
    "--with",
    "extras",
    multiple=True,
    metavar="PACKAGE",
    help="Also install a package or an edgekit extra.",
)
@click.option(
    "--service/--no-service",
    default=None,
    help="Run `edgekit serve` there, also after a reboot. By default, it stays as it is.",
)
@options.number("--port", 1024, 65535, "The service's.  [default: 8000]")
@hosts.boards
@hosts.dry_run
@options.json
def command(
    bundle: str,
    plan: str | None,
    extras: Sequence[str],
    service: bool | None,
    port: int | None,
    host: Sequence[str],
    ssh_config: Path | None,
    folder: str | None,
    dry_run: bool,
    json: bool,
) -> None:
    """Put a bundle on boards, as a new release.

    It becomes current only once the board has answered its probe images. Of several boards, one
    goes first. With no --host, it is deployed on this machine.

    \b
      edgekit deploy ahcd --plan ensemble-3 --host pi@board.local
      edgekit deploy letters --service --host pi@board.local
    """
    from edgekit.remote.board import Board, Change
    from edgekit.remote.facts import Facts
    from edgekit.report.boards import describe_change
    from edgekit.report.text import tunnel
    from edgekit.runtime.bundle import Bundle
    from edgekit.runtime.records import encode

    opened = Bundle.open(bundle)
    opened.plan(plan)

    def deploy(board: Board) -> tuple[Change, Facts]:
        known = board.facts.service_port
        serve = bool(port or known) if service is None else service
        chosen = (port or known or 8000) if serve else None
        return board.deploy(opened, plan, extras, dry_run, chosen), board.facts

    def show(name: str | None, done: tuple[Change, Facts]) -> None:
        change, facts = done
        emit({"host": name} | encode(change)) if json else print(describe_change(name, change))
        if (choice := opened.plan(change.plan).chosen_for) and choice.device != facts.title:
            note(
                f"Plan {change.plan} was chosen on {choice.device}, not on {facts.title}: "
                "to hold this board to a budget, run bench and select with --host."
            )
        if change.lacking:
            note(f"{name or 'Here'}: {change.lacking}.")
        if change.port and not dry_run:
            note(
                f"To reach its service: {tunnel(change.port, name)}"
                if name
                else f"Its service is at http://localhost:{change.port}/"
            )
        elif change.outcome == "deployed" and not json and len(host) < 2:
            launcher = shlex.quote(f"{facts.folder}/current/bin/edgekit")
            note(f"To use it there: {launcher} predict IMAGE")

    hosts.on_boards(host, ssh_config, folder, json, deploy, show, first_alone=True)
