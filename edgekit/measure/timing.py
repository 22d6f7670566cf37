"""The stopwatch, and the statistics of what it reads."""

import math
import statistics
import time
from array import array
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np

from edgekit.measure.results import Times

Call: TypeAlias = tuple[Callable[[Any], object], object]
"""A function and its argument."""

# MLPerf's rule: the samples needed for a percentile to mean something.
SAMPLES_FOR_P90 = 64
SAMPLES_FOR_P99 = 662
_UNSTABLE_SPREAD = 0.1
_PATIENCE = 10
# Student's t at 97.5%, by degrees of freedom from 1. Beyond these it barely falls.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def time_calls(
    calls: Sequence[Call],
    seconds: float,
    at_least: int,
    kept: int,
    clock: Callable[[], int] = time.perf_counter_ns,
) -> tuple[float, ...]:
    """Make `calls` in turn after a warm-up, and return up to `kept` of their times, in ms.

    It goes on past `seconds` to reach `at_least` samples, but not past ten times that.
    No sample is dropped for being slow: the tail is what people want to know.
    """
    _run(calls, seconds / 4, 1, clock)
    times = _run(calls, seconds, at_least, clock)
    if len(times) > kept:
        times = _thin(times, len(calls), kept)
    return tuple(nanoseconds / 1e6 for nanoseconds in times)


def _run(
    calls: Sequence[Call], seconds: float, at_least: int, clock: Callable[[], int]
) -> Sequence[int]:
    times, began = array("q"), clock()
    enough, too_long = began + seconds * 1e9, began + _PATIENCE * seconds * 1e9
    for function, argument in cycle(calls):
        start = clock()
        function(argument)
        end = clock()
        times.append(end - start)
        if end >= enough and (len(times) >= at_least or end >= too_long):
            break
    return times


def _thin(times: Sequence[int], period: int, kept: int) -> Sequence[int]:
    """Every nth sample, for an n that visits all of the calls equally often."""
    step = math.ceil(len(times) / kept)
    while math.gcd(step, period) > 1:
        step += 1
    return times[::step]


def summarise(processes: Sequence[Sequence[float]]) -> Times:
    """Samples in one process are alike, so the interval rests on the processes' means."""
    means = [statistics.fmean(samples) for samples in processes]
    t = student_t(len(means) - 1)
    pooled = np.concatenate(processes)
    p50, p90, p99 = np.percentile(pooled, (50, 90, 99)).round(6).tolist()
    return Times(
        round(statistics.fmean(means), 6),
        round(t * statistics.stdev(means) / math.sqrt(len(means)), 6),
        p50,
        p90,
        p99 if len(pooled) >= SAMPLES_FOR_P99 else None,
    )


def student_t(freedom: int) -> float:
    return _T[min(freedom, len(_T)) - 1]


def is_unstable(processes: Sequence[Sequence[float]]) -> bool:
    means = [statistics.fmean(samples) for samples in processes]
    return statistics.stdev(means) > _UNSTABLE_SPREAD * statistics.fmean(means)
