import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import hosts, options, suggestions
from edgekit.cli.output import emit, note
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.measure.results import Results
    from edgekit.remote.transport import Transport
    from edgekit.runtime.bundle import Bundle
    from edgekit.select.choice import Selection


@click.command()
@click.argument("bundle", shell_complete=suggestions.bundles)
@click.option(
    "--results",
    multiple=True,
    required=True,
    type=options.PATH,
    metavar="FILE",
    help="From `edgekit bench --out`. One for each board.",
)
@options.out("BUNDLE", "Where to write what is chosen.")
@options.budget
@click.option(
    "--plan",
    metavar="NAME",
    shell_complete=suggestions.plans,
    help="Keep this ensemble, and choose its fastest files.",
)
@options.flag("--estimate", "Don't measure the finalists. Budgets may then be missed.")
@options.flag("--keep-all", "Keep the bundle's other models and plans too.")
@hosts.boards
@options.force
@options.json
def command(
    bundle: str,
    results: Sequence[Path],
    out: Path,
    max_latency: str | None,
    max_mean_latency: str | None,
    max_memory: str | None,
    min_accuracy: str | None,
    plan: str | None,
    estimate: bool,
    keep_all: bool,
    host: Sequence[str],
    ssh_config: Path | None,
    folder: str | None,
    force: bool,
    json: bool,
) -> None:
    """Choose the best plan for a device and a budget.

    That is the most accurate plan that fits or, with --min-accuracy, the fastest that reaches it.
    It is measured on the device before it is written.

    \b
      edgekit select ahcd --results results.json --max-mean-latency 50us --out chosen
      edgekit select ahcd --results pi.json --host pi@board.local --min-accuracy 98% --out chosen
    """
    from edgekit.measure.results import read_results
    from edgekit.pipeline import choose
    from edgekit.remote.benching import open_bench
    from edgekit.remote.fleet import transports
    from edgekit.report.console import showing_progress
    from edgekit.runtime.bundle import Bundle
    from edgekit.runtime.writing import check_target
    from edgekit.select.budget import Budget

    budget = Budget.parse(max_latency, max_mean_latency, max_memory, min_accuracy)
    opened, measured = Bundle.open(bundle), [read_results(file) for file in results]
    if out.resolve() == opened.folder.resolve():
        raise EdgekitError(f"{out} is the bundle to choose from: choose another --out")
    check_target(out, force)
    boards, selections = transports(host, ssh_config), []
    with showing_progress("select") as progress:
        for each in measured:
            if estimate:
                selections.append(choose(opened, each, budget, None, plan))
                continue
            with open_bench(_board_for(each, boards, len(measured)), folder, progress) as bench:
                selections.append(choose(opened, each, budget, bench, plan))
    deliver(opened, selections, out, json, keep_all)
    note(f"Next: {deploy_command(out, host, ssh_config, folder)}")


def deliver(
    bundle: "Bundle",
    selections: Sequence["Selection"],
    out: Path,
    json: bool,
    keep_all: bool = False,
) -> None:
    from edgekit.report.selection import print_selection, selection_json
    from edgekit.select.output import write_choice

    write_choice(bundle, [selection.plan for selection in selections], out, keep_all)
    for selection in selections:
        for line in selection.notes:
            note(line)
        if json:
            emit({"bundle": str(out)} | selection_json(bundle, selection))
        else:
            print_selection(bundle, selection)


def deploy_command(
    bundle: Path, host: Sequence[str], config: Path | None, folder: str | None
) -> str:
    words = ["edgekit", "deploy", str(bundle)]
    words += [word for name in host or ["pi@raspberrypi.local"] for word in ("--host", name)]
    words += ["--ssh-config", str(config)] if config else []
    return shlex.join(words + (["--dir", folder] if folder else []))


def _board_for(results: "Results", boards: Sequence["Transport"], files: int) -> "Transport":
    from edgekit.remote.transport import Local

    named = (board for board in boards if board.host == results.device.host)
    return next(named, boards[0] if len(boards) == files == 1 else Local())
