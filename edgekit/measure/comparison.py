"""Two benches, row by row. A change counts only if it is both beyond noise and large enough."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgekit.measure.results import BUSY_SHARE, Results, Row
from edgekit.measure.timing import student_t
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.names import some_of

_FEWEST_MB = 2.0
"""Memory varies by about this much from run to run."""


@dataclass(frozen=True)
class Difference:
    name: str
    backend: str
    precision: str
    threads: int
    old_ms: float
    new_ms: float
    ratio: float
    """New over old: above 1 is slower."""
    interval: tuple[float, ...]
    time: Literal["slower", "faster", "same"]
    memory_ratio: float
    memory: Literal["larger", "smaller", "same"]


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Difference, ...]
    warnings: tuple[str, ...]
    regressions: tuple[str, ...]


def compare(old: Results, new: Results, tolerance: float) -> Comparison:
    several = old.has_several_bundles or new.has_several_bundles
    before, after = ({_key(row, several): row for row in each.rows} for each in (old, new))
    # A plan that `select` chose again may run other files, and still be the one to compare.
    gone, come = ([key for key in a if key not in b] for a, b in ((before, after), (after, before)))
    pairs = [(before[key], after[key]) for key in before if key in after]
    for key in list(gone):
        alike = [
            [k for k in keys if (k[0], k[-1]) == (key[0], key[-1])] for keys in (before, after)
        ]
        if list(map(len, alike)) == [1, 1]:
            pairs.append((before[key], after[alike[1][0]]))
            gone.remove(key)
            come.remove(alike[1][0])
    if not pairs:
        raise EdgekitError("the two have no row in common: bench the same plans and threads")
    rows = tuple(_difference(*pair, tolerance) for pair in pairs)
    warnings = [*_unlike(old, new, pairs)]
    for which, keys in (("old", gone), ("new", come)):
        if keys:
            warnings.append(f"only in the {which} results: {some_of([' '.join(k) for k in keys])}")
    regressions = [
        f"{row.name} {row.backend} {row.precision} is {change}"
        for row in rows
        for change in (row.time, row.memory)
        if change in ("slower", "larger")
    ]
    worked = {row.name for row in old.rows}
    regressions += [
        f"{each.name} now fails"
        for each in new.failed
        if each.name in worked and each not in old.failed
    ]
    return Comparison(rows, tuple(warnings), tuple(regressions))


def _key(row: Row, several: bool) -> tuple[str, ...]:
    return row.title(several), row.backend, row.precision, f"x{row.threads}"


def _difference(old: Row, new: Row, tolerance: float) -> Difference:
    """Welch's interval for the logarithms of the processes' means."""
    logs = [[math.log(_steady_mean(each.image_ms)) for each in row.samples] for row in (old, new)]
    means = [statistics.fmean(each) for each in logs]
    spreads = [statistics.variance(each) / len(each) + 1e-12 for each in logs]
    freedom = sum(spreads) ** 2 / sum(
        s**2 / (len(x) - 1) for s, x in zip(spreads, logs, strict=True)
    )
    gap, reach = means[1] - means[0], student_t(round(freedom)) * math.sqrt(sum(spreads))
    least, growth = math.log(1 + tolerance), math.log(new.peak_mb / old.peak_mb)
    timed = abs(gap) > max(reach, least)
    grown = abs(growth) > least and abs(new.peak_mb - old.peak_mb) > _FEWEST_MB
    return Difference(
        *(new.name, new.backend, new.precision, new.threads),
        old_ms=math.exp(means[0]),
        new_ms=math.exp(means[1]),
        ratio=math.exp(gap),
        interval=(math.exp(gap - reach), math.exp(gap + reach)),
        time="same" if not timed else "slower" if gap > 0 else "faster",
        memory_ratio=math.exp(growth),
        memory="same" if not grown else "larger" if growth > 0 else "smaller",
    )


def _steady_mean(times: tuple[float, ...]) -> float:
    """The slowest hundredth counts as the p99: one interruption would outweigh a real change."""
    return max(1e-9, float(np.minimum(times, np.percentile(times, 99)).mean()))


def _unlike(old: Results, new: Results, pairs: list[tuple[Row, Row]]) -> Iterator[str]:
    for what, (before, after) in {
        "devices": (old.device.title, new.device.title),
        "hosts": (old.device.host, new.device.host),
        "systems": (old.device.system, new.device.system),
        "Pythons": (old.device.python, new.device.python),
        "engines": (old.device.engines, new.device.engines),
        "governors": (old.device.governor, new.device.governor),
    }.items():
        if before != after:
            yield f"the {what} differ: {before} before, and {after} now"
    for which, each in (("old", old), ("new", new)):
        if each.device.emulated:
            yield f"the {which} times come from an emulator"
        if each.conditions.busy_share > BUSY_SHARE:
            yield f"other programs were running beside the {which} bench"
        if hot := [row.name for row in each.rows if row.health == "throttled"]:
            yield f"the {which} bench was throttled during {some_of(hot)}"
        if shaky := [row.name for row in each.rows if row.unstable]:
            yield f"the {which} times of {some_of(shaky)} are unsteady, and may hide a change"
        if not each.complete:
            yield f"the {which} bench was cut short"
    if others := [b.name for a, b in pairs if set(a.files.values()) != set(b.files.values())]:
        yield f"other model files ran in {some_of(others)}"
