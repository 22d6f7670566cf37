"""Bench on this machine or on a board, through one interface, keeping each row as it comes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from edgekit.measure import device
from edgekit.measure.bench import Event, bench, updated
from edgekit.measure.jobs import Request, Target
from edgekit.measure.results import Results, Row
from edgekit.remote.transport import Transport
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.manifest import Plan
from edgekit.runtime.progress import Progress


@dataclass(frozen=True)
class Bench:
    host: str | None
    title: str
    events: Callable[[Request], Iterator[Event]]
    progress: Progress

    def run(self, request: Request, keep: Callable[[Results], None] | None = None) -> Results:
        """`keep` is given the results so far after each row, so that a dropped link loses none."""
        results, task = None, f"{self.host}: bench" if self.host else "bench"
        for event in self.events(request):
            results = updated(results, event)
            self.progress(task, event.done, event.total, event.next)
            if event.done and keep:
                keep(results)
        if results is None:
            raise EdgekitError("the device measured nothing: run the bench again")
        return results

    def try_plan(self, bundle: Bundle, plan: Plan) -> Row:
        target = Target(bundle.folder.name, str(bundle.folder))
        results = self.run(Request((target,), trials={"finalist": plan}))
        if not results.rows:
            raise EdgekitError(f"a finalist failed on the device: {results.failed[0].error}")
        if (ran := results.rows[0].plan) is None or ran.members != plan.members:
            raise EdgekitError("the device has lost an engine since the results: bench it again")
        return results.rows[0]


@contextmanager
def open_bench(transport: Transport, folder: str | None, progress: Progress) -> Iterator[Bench]:
    if transport.host is None:  # this machine needs no provisioning
        yield Bench(None, device.describe().title, bench, progress)
        return
    from edgekit.remote.board import connect

    with connect(transport, folder, progress) as board:
        yield Bench(transport.host, board.facts.title, board.bench, progress)


def results_files(
    out: Path, boards: Sequence[Transport], always_named: bool = False
) -> dict[str | None, Path]:
    """One file for each device: `out`, or for several, `results.HOST.json`."""
    if len(boards) == 1 and not (always_named and boards[0].host):
        return {boards[0].host: out}
    names = {board.host: quote(str(board.host), safe="@") for board in boards}
    return {host: out.with_name(f"{out.stem}.{name}{out.suffix}") for host, name in names.items()}
