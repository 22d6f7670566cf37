import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import hosts, options, suggestions
from edgekit.cli.output import emit
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.measure.results import Results
    from edgekit.runtime.engines import Backend
    from edgekit.runtime.manifest import Precision


@click.command()
@click.argument(
    "targets",
    nargs=-1,
    metavar="[BUNDLE|model.onnx|model.tflite]...",
    shell_complete=suggestions.bundles,
)
@click.option(
    "--plan",
    multiple=True,
    metavar="PLAN",
    shell_complete=suggestions.plans,
    help="Only this plan. Repeatable.",
)
@options.kinds
@click.option(
    "--threads",
    multiple=True,
    metavar="N[,N...]",
    help="Threads for an engine. Several give a row each.",
)
@options.number("--batch", 1, 4096, "Images a batch.", default=32, show_default=True)
@click.option(
    "--data",
    metavar="DATA",
    shell_complete=suggestions.data,
    help="Time and score on these labelled images.",
)
@options.flag("--thorough", "Every variant and voting rule, and more samples.")
@options.flag("--profile", "Also show the slowest operators of each row.")
@click.option("--shape", metavar="N,N,...", help="The input's shape, if a file leaves it open.")
@options.number("--timeout", 1, 86_400, "Seconds for a process.", default=120, show_default=True)
@options.out("FILE", "Save the results, with raw samples.", required=False)
@options.force
@hosts.boards
@options.json
def command(
    targets: Sequence[str],
    plan: Sequence[str],
    backend: "Backend | None",
    precision: "Precision | None",
    threads: Sequence[str],
    batch: int,
    data: str | None,
    thorough: bool,
    profile: bool,
    shape: str | None,
    timeout: int,
    out: Path | None,
    force: bool,
    host: Sequence[str],
    ssh_config: Path | None,
    folder: str | None,
    json: bool,
) -> None:
    """Measure latency and memory.

    BUNDLE is a folder or an embedded name, and ahcd by default.

    \b
      edgekit bench
      edgekit bench --plan ensemble-4 --threads 1,2,4 --data ahcd
      edgekit bench --host pi@board.local --out board.json
      edgekit bench model.onnx model.tflite --out results.json
    """
    import tempfile

    from edgekit.measure.jobs import Request
    from edgekit.measure.results import Results
    from edgekit.measure.targets import find_targets, with_images
    from edgekit.remote.benching import open_bench, results_files
    from edgekit.remote.fleet import on_each, transports
    from edgekit.remote.transport import Transport
    from edgekit.report.console import showing_progress
    from edgekit.runtime import records

    counts = _numbers("--threads", ",".join(threads), 256)
    sizes = _numbers("--shape", shape or "", 10**6)
    boards = transports(host, ssh_config)
    files = results_files(out, boards) if out else {}
    for file in files.values():
        options.check_out_file(file, force)
    found = find_targets(targets)
    kept: dict[str | None, Results] = {}

    def keep(results: Results) -> None:
        kept[results.device.host] = results
        if files and results.rows:
            records.write(files[results.device.host], results)

    with (
        tempfile.TemporaryDirectory() as scratch,
        showing_progress("bench") as progress,
    ):
        if data:
            from edgekit.data.catalog import open_source

            source = open_source(data, progress)
            found = [
                with_images(t, source, Path(scratch, str(i)), progress) for i, t in enumerate(found)
            ]
        request = Request(
            tuple(found),
            tuple(plan),
            backend,
            precision,
            counts,
            batch,
            thorough,
            sizes,
            timeout,
            profile=profile,
        )

        def measure(board: Transport) -> Results:
            with open_bench(board, folder, progress) as bench:
                return bench.run(request, keep)

        outcomes = list(on_each(boards, measure))
    faults = [_show(each.host, kept.get(each.host), each.error, json) for each in outcomes]
    sys.exit(int(any(faults)))


def _show(host: str | None, results: "Results | None", error: str | None, json: bool) -> bool:
    """Return whether anything went wrong."""
    from edgekit.report.results import print_results
    from edgekit.runtime.records import encode

    faults = []
    if results:
        emit(encode(results)) if json else print_results(results)
        faults += [
            f"{f.name} {f.backend} {f.precision}".strip() + f": {f.error}" for f in results.failed
        ]
        faults += [
            f"{r.notes[0]}: don't use it there" for r in results.rows if r.probes_match is False
        ]
    faults += [error] if error else []
    for fault in faults:
        hosts.report_failure(host, fault)
    return bool(faults)


def _numbers(option: str, text: str, most: int) -> tuple[int, ...]:
    parts = text.replace(",", " ").replace("x", " ").split()
    if not all(part.isdecimal() and 1 <= int(part) <= most for part in parts):
        raise EdgekitError(f"{option} takes whole numbers from 1 to {most:,}, with commas between")
    return tuple(map(int, parts))
