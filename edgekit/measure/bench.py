"""Measure every row of a request on this machine, each in fresh processes."""

import json
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from edgekit import __version__
from edgekit.measure import device, health
from edgekit.measure.jobs import Job, Order, Request, effort, jobs
from edgekit.measure.results import FORMAT, Conditions, Failure, Results, Row
from edgekit.measure.timing import SAMPLES_FOR_P90, is_unstable, summarise
from edgekit.measure.worker import Report
from edgekit.runtime import records
from edgekit.runtime.errors import EdgekitError, last_line

_COOL_DOWN_S = 120
# The power meter is noisy, and needs a few seconds of each row.
_METERED_SECONDS = 1.0


@dataclass(frozen=True)
class Event:
    """One step of a bench. The first has `started`, and each later one a row or a failure."""

    done: int
    total: int
    next: str
    started: Results | None = None
    row: Row | None = None
    failure: Failure | None = None


def bench(request: Request) -> Iterator[Event]:
    todo = jobs(request)
    sensors, planned = health.Sensors(), effort(request, len(todo))
    if sensors.has_power:
        planned = replace(planned, seconds=max(planned.seconds, _METERED_SECONDS))
    now = datetime.now(UTC).isoformat(timespec="seconds")
    conditions = Conditions(now, __version__, planned, request.batch, device.busy_share())
    idle_w = sensors.idle_w()
    titles = [f"{job.name} {job.backend} {job.precision}".strip() for job in todo] + [""]
    yield Event(0, len(todo), titles[0], started=Results(FORMAT, device.describe(), conditions))
    for done, job in enumerate(todo, 1):
        event = Event(done, len(todo), titles[done])
        order = Order(
            job, planned, request.batch, request.shape, request.timeout_s, False, request.profile
        )
        try:
            row = _measure(order, sensors, idle_w)
            if row.health == "throttled":
                sensors.cool_down(_COOL_DOWN_S)
                row = _measure(order, sensors, idle_w)
            event = replace(event, row=row)
        except EdgekitError as error:
            failure = Failure(job.name, job.backend, job.precision, job.threads, str(error))
            event = replace(event, failure=failure)
        yield event


def updated(results: Results | None, event: Event) -> Results:
    """The results so far, once `event` has happened."""
    results = event.started or results
    if results is None:
        raise EdgekitError("the device sent a row before describing itself: run the bench again")
    return replace(
        results,
        rows=results.rows + ((event.row,) if event.row else ()),
        failed=results.failed + ((event.failure,) if event.failure else ()),
        complete=event.done == event.total,
    )


def _measure(order: Order, sensors: health.Sensors, idle_w: float | None) -> Row:
    count = order.effort.processes
    with sensors.watching() as readings:
        reports = [_in_fresh_process(replace(order, score=n == count - 1)) for n in range(count)]
    row = _row(order.job, reports, order.batch)
    windows = [report.timed for report in reports]
    known = [r for r in readings if (r.temperature_c, r.throttled, r.power_w) != (None,) * 3]
    return replace(
        row,
        health=health.verdict(readings),
        energy_mj=idle_w and health.energy_mj(readings, windows, idle_w, row.image_ms.mean),
        readings=tuple(replace(r, seconds=round(r.seconds - known[0].seconds, 2)) for r in known),
    )


def _in_fresh_process(order: Order) -> Report:
    try:
        # -P: a numpy.py in the user's folder must not stand in for the real one.
        ended = subprocess.run(
            [sys.executable, "-P", "-m", "edgekit.measure.worker"],
            input=json.dumps(records.encode(order)).encode(),
            capture_output=True,
            timeout=order.timeout_s,
        )
    except subprocess.TimeoutExpired:
        raise EdgekitError(
            f"it did not finish in {order.timeout_s:g} s: if it is only slow, raise --timeout"
        ) from None
    if ended.returncode < 0:
        name = signal.Signals(-ended.returncode).name
        hint = "it may have run out of memory" if name == "SIGKILL" else "try the other engine"
        raise EdgekitError(f"the engine was stopped by {name}: {hint}")
    if ended.returncode:
        raise EdgekitError(last_line(ended.stderr.decode(errors="replace"), 400))
    return records.decode(Report, json.loads(ended.stdout.splitlines()[-1]))


def _row(job: Job, reports: Sequence[Report], batch: int) -> Row:
    samples, findings = [report.sample for report in reports], reports[-1].findings
    assert findings
    image_ms = [sample.image_ms for sample in samples]
    worst_ms = np.concatenate([sample.worst_ms or sample.image_ms for sample in samples])
    batch_ms = summarise([sample.batch_ms for sample in samples]).mean
    notes = findings.notes
    if (count := sum(map(len, image_ms))) < SAMPLES_FOR_P90:
        notes += (f"{count} samples are too few for a p90: use --thorough",)
    return Row(
        name=job.name,
        source=job.target.name,
        backend=job.backend,
        precision=findings.precision,
        threads=job.threads,
        image_ms=summarise(image_ms),
        worst_ms=round(float(np.percentile(worst_ms, 90)), 6),
        batch_ms=batch_ms,
        images_per_s=round(1e3 * batch / batch_ms, 2),
        import_ms=statistics.median(sample.import_ms for sample in samples),
        load_ms=statistics.median(sample.load_ms for sample in samples),
        first_ms=statistics.median(sample.first_ms for sample in samples),
        import_mb=statistics.median(sample.import_mb for sample in samples),
        load_mb=statistics.median(sample.load_mb for sample in samples),
        inference_mb=statistics.median(sample.inference_mb for sample in samples),
        peak_mb=max(sample.peak_mb for sample in samples),
        unstable=is_unstable(image_ms),
        accuracy=findings.accuracy,
        plan=job.plan,
        files=findings.files,
        samples=tuple(samples),
        probes_match=findings.probes_match,
        notes=notes,
        operators=findings.operators,
        prepare_ms=findings.prepare_ms,
    )
