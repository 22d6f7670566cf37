"""Choose one plan for a device, and hold it to the budget by measuring it there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from edgekit.measure.results import Results, Row
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.manifest import Choice, Plan
from edgekit.runtime.recorded import Recorded
from edgekit.select.budget import Budget
from edgekit.select.calibration import calibrate
from edgekit.select.costs import Costs, read_costs
from edgekit.select.quality import Quality
from edgekit.select.search import Candidate, Estimate, refitted, search

Measure: TypeAlias = Callable[[Plan], Row]

TIE = 0.0003
"""Error rates this close count as equal, and the faster plan wins. No validation set of a usual
size can tell them apart."""
# A promise has to hold on another day too.
_TIME_HEADROOM = 1.1
_MEMORY_HEADROOM = 1.01
_TRIES = 8
_FRONTIER_ROWS = 8
_REFERENCES = ("ensemble-3", "ensemble-4")


@dataclass(frozen=True)
class Selection:
    results: Results
    plan: Plan
    chosen: Candidate
    measured: Row | None
    frontier: tuple[Candidate, ...]
    references: dict[str, Candidate]
    notes: tuple[str, ...]


def select(
    bundle: Bundle,
    results: Results,
    budget: Budget,
    measure: Measure | None,
    plan: str | None = None,
) -> Selection:
    """Only validation answers are read here. With no `measure`, the costs stay estimates.

    With a `plan`, its members and its vote are kept, and their fastest files are chosen.
    """
    sweeps, notes = read_costs(bundle, results)
    validation = Recorded(bundle, "validation")
    quality = Quality(validation, list({m: None for costs in sweeps for m in costs.members}))
    if plan:
        if len(bundle.plan(plan).stages) > 1:
            raise EdgekitError(f"{plan} is a cascade: name a model or an ensemble, or no --plan")
        if not (candidates := _forms(bundle.plan(plan), quality, sweeps)):
            raise EdgekitError(f"not all of {plan}'s models were measured: bench the whole bundle")
    else:
        candidates = [each for costs in sweeps for each in search(quality, costs, budget)]
    chosen, row = _settle(candidates, budget, measure, notes, bool(plan))
    device = results.device
    figures = _figures(row) if row else chosen.estimate[:3]
    mean_ms, worst_ms, peak_mb = (round(figure, 5) for figure in figures)
    choice = Choice(device.title, device.host, str(budget), mean_ms, worst_ms, peak_mb, bool(row))
    references = {
        name: best(_forms(bundle.plan(name), quality, sweeps[:1]), Budget(), fastest=True)
        for name in _REFERENCES
        if name in bundle.manifest.plans
    }
    return Selection(
        results,
        replace(calibrate(chosen.plan, validation), chosen_for=choice),
        chosen,
        row,
        _frontier(candidates, chosen),
        {name: each for name, each in references.items() if each},
        tuple(notes),
    )


def best(
    candidates: Sequence[Candidate], budget: Budget, fastest: bool = False
) -> Candidate | None:
    """The fastest that reaches the budget's accuracy, or with none given, the most accurate."""
    fitting = [each for each in candidates if _within(each.estimate, budget)]
    if fitting and not (budget.accuracy or fastest):
        bar = min(each.estimate.error for each in fitting) + TIE
        fitting = [each for each in fitting if each.estimate.error <= bar]
    return min(fitting, key=lambda each: each.estimate, default=None)


def _settle(
    candidates: list[Candidate],
    budget: Budget,
    measure: Measure | None,
    notes: list[str],
    fastest: bool,
) -> tuple[Candidate, Row | None]:
    aim = _scaled(budget, 1 / _TIME_HEADROOM, 1 / _TIME_HEADROOM, 1 / _MEMORY_HEADROOM)
    pool, missed = list(candidates), {}
    for attempt in range(_TRIES):
        # The last try goes to what is surest to fit.
        usual = best(pool, aim, fastest) if attempt < _TRIES - 1 else None
        fitting = [each for each in pool if _within(each.estimate, budget)]
        chosen = usual or min(
            fitting, key=lambda c: max(_load(c.estimate[:3], budget)), default=None
        )
        if chosen is None:
            break
        if measure is None:
            return chosen, None
        row = measure(chosen.plan)
        load = _load(_figures(row), budget)
        if max(load) <= 1 and row.probes_match is not False and row.health != "throttled":
            return chosen, row
        if row.health == "throttled":
            raise EdgekitError("the board is throttled: check its cooling and power, and try again")
        notes.append(
            f"a finalist missed when measured ({_miss(row, budget)}), and the next was tried"
        )
        mean_ms, worst_ms, peak_mb = _figures(row)
        missed[chosen] = chosen.estimate._replace(
            mean_ms=mean_ms, worst_ms=worst_ms, peak_mb=peak_mb
        )
        pool = [each for each in pool if each != chosen]
        # Plans like it are probably as much slower, or larger, than their estimates.
        expected = _load(chosen.estimate[:3], aim)
        aim = _scaled(
            aim, *(min(1, e / x) if x > 1 else 1 for e, x in zip(expected, load, strict=True))
        )
    known = [each._replace(estimate=missed.get(each, each.estimate)) for each in candidates]
    raise EdgekitError(_refusal(known, budget, bool(missed)))


def _refusal(candidates: Sequence[Candidate], budget: Budget, measured: bool) -> str:
    """Name the nearest budget that can be met, with the same headroom as a choice would have."""
    costs_only = replace(budget, accuracy=0)
    figures = [each.estimate for each in candidates]
    ways = []
    if budget.accuracy and (fitting := [e for e in figures if _within(e, costs_only)]):
        reach = max(each.accuracy for each in fitting)
        if reach < budget.accuracy:
            ways.append(replace(budget, accuracy=math.floor(1e4 * reach) / 1e4))
    target = min(budget.accuracy, math.floor(1e4 * max(each.accuracy for each in figures)) / 1e4)
    if target == budget.accuracy or not ways:
        good = [each for each in figures if each.accuracy >= target]
        nearest = min(good, key=lambda each: max(_load(each[:3], budget)))
        # After misses the estimates have proved too hopeful, so ask for more.
        headroom = _TIME_HEADROOM**2 if measured else _TIME_HEADROOM
        eased = Budget(
            max(budget.worst_ms, _round_up(nearest.worst_ms * headroom)),
            max(budget.mean_ms, _round_up(nearest.mean_ms * headroom)),
            max(budget.peak_mb, _round_up(nearest.peak_mb * _MEMORY_HEADROOM)),
            target,
        )
        ways += [eased] if eased != budget else []
    if not ways:
        return f"no finalist met {budget} when measured: close other programs, and bench again"
    return f"no plan meets {budget}: the nearest possible is {', or '.join(map(str, ways))}"


def _frontier(candidates: Sequence[Candidate], chosen: Candidate) -> tuple[Candidate, ...]:
    """A few plans, each clearly more accurate than every faster one; and the smallest."""
    errors = [each.estimate.error for each in candidates]
    fastest = min(candidates, key=lambda each: each.estimate)
    step = max(TIE, (fastest.estimate.error - min(errors)) / _FRONTIER_ROWS)
    rows = [fastest]
    for each in sorted(candidates, key=lambda each: each.estimate):
        if each.estimate.error <= rows[-1].estimate.error - step:
            rows.append(each)
    rows += filter(None, [chosen, best(candidates, Budget())])
    smallest = min(candidates, key=lambda each: each.estimate.peak_mb)
    rows += [smallest] if smallest.estimate.peak_mb * 1.05 < fastest.estimate.peak_mb else []
    return tuple(sorted(set(rows), key=lambda each: each.estimate))


def _forms(plan: Plan, quality: Quality, sweeps: Sequence[Costs]) -> list[Candidate]:
    stage, *later = plan.stages
    return [] if later else [each for costs in sweeps for each in refitted(quality, costs, stage)]


def _within(estimate: Estimate, budget: Budget) -> bool:
    return max(_load(estimate[:3], budget)) <= 1 and estimate.accuracy >= budget.accuracy


def _figures(row: Row) -> tuple[float, float, float]:
    return row.image_ms.mean, row.worst_ms, row.peak_mb


def _load(figures: Sequence[float], budget: Budget) -> tuple[float, float, float]:
    """Mean time, worst time and memory, each as a share of its limit."""
    return figures[0] / budget.mean_ms, figures[1] / budget.worst_ms, figures[2] / budget.peak_mb


def _scaled(budget: Budget, mean: float, worst: float, memory: float) -> Budget:
    limits = budget.worst_ms * worst, budget.mean_ms * mean, budget.peak_mb * memory
    return Budget(*limits, budget.accuracy)


def _miss(row: Row, budget: Budget) -> str:
    loads = zip(_load(_figures(row), budget), ("mean time", "worst time", "memory"), strict=True)
    share, what = max(loads)
    return f"{what} {share - 1:.0%} over" if share > 1 else "wrong answers to the probes"


def _round_up(value: float) -> float:
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return round(math.ceil(value / unit) * unit, 9)
