"""One fresh process that measures one row: an order on stdin, a report on the last line of stdout.

Its peak memory is a result, so it imports little more than a user's program would.
"""

import json
import math
import signal
import sys
import time
from dataclasses import dataclass, replace

from edgekit.measure.file_subject import FileSubject
from edgekit.measure.jobs import Order
from edgekit.measure.memory import peak_mb, resident_mb
from edgekit.measure.plan_subject import PlanSubject
from edgekit.measure.results import Sample
from edgekit.measure.subjects import Findings, Subject
from edgekit.measure.timing import SAMPLES_FOR_P90, time_calls
from edgekit.runtime import records
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.engines import import_engine
from edgekit.runtime.errors import EdgekitError


@dataclass(frozen=True)
class Report:
    sample: Sample
    findings: Findings | None
    timed: tuple[float, ...]
    """When the timing of single images began and ended, by the system's monotonic clock."""


def measure(order: Order) -> Report:
    job, effort = order.job, order.effort
    backend = job.target.file_backend
    bundle = None if backend else Bundle.open(job.target.path)
    bare_mb, start = resident_mb(), time.perf_counter()
    if backend:
        import_engine(backend)
    elif bundle and job.plan:
        for member in job.plan.members:
            import_engine(bundle.variant(member).backend)
    import_ms, before_mb, start = _since(start), resident_mb(), time.perf_counter()
    subject = _load(order, bundle)
    load_ms, loaded_mb = _since(start), resident_mb()
    function, argument = subject.first_call()
    start = time.perf_counter()
    function(argument)
    first_ms = _since(start)
    subject.exercise()
    # Read now: timing keeps samples and images that a user's program wouldn't.
    peak = max(peak_mb(), loaded_mb)

    calls, enough = subject.calls(), math.ceil(SAMPLES_FOR_P90 / effort.processes)
    began = time.monotonic()
    image_ms = time_calls(calls.image, effort.seconds, enough, effort.kept)
    timed = began, time.monotonic()
    brief = effort.seconds / 2
    batch_ms = time_calls(calls.batch, brief, 2, effort.kept // 5)
    worst_ms = time_calls(calls.worst, brief, enough, effort.kept) if calls.worst else ()
    sample = Sample(
        import_ms,
        load_ms,
        first_ms,
        import_mb=round(before_mb - bare_mb, 2),
        load_mb=round(max(0, loaded_mb - before_mb), 2),
        inference_mb=round(peak - before_mb, 2),
        peak_mb=round(peak, 2),
        image_ms=image_ms,
        batch_ms=batch_ms,
        worst_ms=worst_ms,
    )
    findings = subject.findings() if order.score else None
    if findings and order.profile:
        from edgekit.measure.operators import profile

        found = (each for file in subject.model_files() for each in profile(*file, job.threads))
        findings = replace(findings, operators=tuple(sorted(found, key=lambda each: -each.ms)))
    return Report(sample, findings, timed)


def _load(order: Order, bundle: Bundle | None) -> Subject:
    if backend := order.job.target.file_backend:
        return FileSubject(order, backend)
    assert bundle
    assert order.job.plan
    return PlanSubject(order, bundle, order.job.plan)


def _since(start: float) -> float:
    return round((time.perf_counter() - start) * 1e3, 4)


if __name__ == "__main__":
    given = records.decode(Order, json.loads(sys.stdin.buffer.read()))
    if hasattr(signal, "alarm"):  # in case nobody is left to stop it
        signal.alarm(math.ceil(given.timeout_s) + 5)
    try:
        print("\n" + json.dumps(records.encode(measure(given))))  # noqa: T201
    except EdgekitError as error:
        sys.exit(str(error))
