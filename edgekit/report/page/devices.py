"""Bench results: what each plan costs on each device."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from edgekit.measure.results import Results, Row
from edgekit.report.models import describe_plan
from edgekit.report.page.parts import Section, Table, percent, rounded
from edgekit.report.page.plots import log_x, name_points, plot
from edgekit.report.results import EMULATED, heading, notes_on
from edgekit.report.text import printable
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Choice, Plan
from edgekit.runtime.recorded import Recorded
from edgekit.select.budget import Budget

_MOST_BARS = 60
_OPERATORS = 5


class _Chosen(NamedTuple):
    plan: Plan
    choice: Choice
    accuracy: float


def side_by_side(devices: Mapping[str, Results]) -> Section:
    section = Section("Devices side by side")
    section.notes += [
        f"The times of {n} come from an emulator." for n, r in devices.items() if r.device.emulated
    ]
    if any(row.accuracy for each in devices.values() for row in each.rows):
        with plot(section, "Each device's frontier", "ms an image", "accuracy, %") as axes:
            for name, each in devices.items():
                axes.step(
                    *_points(_front(each.rows)), "o-", where="post", label=printable(f" {name}")
                )
            log_x(axes)
    times = [
        {_title(row, each): row.image_ms.mean for row in each.rows} for each in devices.values()
    ]
    names = dict.fromkeys(name for each in times for name in each)
    rows = [(name, *(rounded(each.get(name)) for each in times)) for name in names]
    section.tables.append(Table("Mean ms an image", ("Plan", *devices), rows))
    return section


def device(results: Results, bundles: Sequence[Bundle]) -> Section:
    about, rows = results.device, results.rows
    engines = ", ".join(f"{name} {version}" for name, version in about.engines.items())
    section = Section(
        heading(about),
        [f"{about.system}, Python {about.python}, {engines}; {results.conditions.started}."],
    )
    if about.emulated:
        section.notes.append(EMULATED)
    section.notes += [f"{each.name} failed: {each.error}." for each in results.failed]
    if not rows:
        return section
    section.notes += [line for line in dict.fromkeys(notes_on(results)) if line[0] not in "±x"]
    chosen = next(_choices(results, bundles), None)
    budget = Budget.from_options(chosen.choice.budget) if chosen else Budget()
    if chosen:
        how = "measured" if chosen.choice.measured else "estimated"
        section.notes.append(
            f"Chosen for {chosen.choice.budget or 'accuracy alone'}: {describe_plan(chosen.plan)}. "
            f"It is {chosen.accuracy:.2%} right on test images, in {chosen.choice.mean_ms:.3g} ms "
            f"and {chosen.choice.peak_mb:.0f} MB, as {how}."
        )
    if any(row.accuracy for row in rows):
        with plot(section, "Accuracy against latency", "mean ms an image", "accuracy, %") as axes:
            _frontier(axes, rows, chosen, budget)
    _health(section, results)
    shown = sorted(rows, key=lambda row: row.image_ms.mean)[:_MOST_BARS][::-1]
    names, inches = [_title(row, results) for row in shown], 1.3 + 0.2 * len(shown)
    with plot(section, "Latency: p1, quartiles and p99", "ms an image", "", inches) as axes:
        times = [np.concatenate([each.image_ms for each in row.samples]) for row in shown]
        axes.boxplot(times, orientation="horizontal", whis=(1, 99), showfliers=False, widths=0.6)
        axes.set_yticks(range(1, len(shown) + 1), names)
        log_x(axes)
    with plot(section, "Peak memory", "MB", "", inches) as axes:
        own, places = np.array([row.inference_mb for row in shown]), range(len(shown))
        rest = [row.peak_mb for row in shown] - own
        axes.barh(places, rest, color="silver", label="Python and engine", tick_label=names)
        axes.barh(places, own, left=rest, label="models and inference")
        _limit(axes, budget.peak_mb, "budget", "--")
    section.tables += _tables(results)
    return section


def _choices(results: Results, bundles: Sequence[Bundle]) -> Iterator[_Chosen]:
    """Plans that were chosen for this device, from the files that were measured on it."""
    here, measured = results.device, {sum for row in results.rows for sum in row.files.values()}
    for bundle in bundles:
        plan = bundle.plan(bundle.plan_for(here.title, here.host))
        sums = {bundle.manifest.files[bundle.variant(member).file] for member in plan.members}
        if plan.chosen_for and plan.chosen_for.device == here.title and sums <= measured:
            yield _Chosen(plan, plan.chosen_for, Recorded(bundle, "test").accuracy(plan))
    for row in results.rows:
        if (
            row.plan
            and (choice := row.plan.chosen_for)
            and choice.device == here.title
            and row.accuracy
        ):
            yield _Chosen(row.plan, choice, row.accuracy.value)


def _frontier(axes: Axes, rows: Sequence[Row], chosen: _Chosen | None, budget: Budget) -> None:
    scored = [row for row in rows if row.accuracy]
    for kind in dict.fromkeys(map(_kind, scored)):
        axes.scatter(*_points([row for row in scored if _kind(row) == kind]), s=22, label=kind)
    axes.step(
        *_points(_front(rows)), where="post", color="grey", linewidth=1, label="frontier", zorder=0
    )
    if chosen:
        point = chosen.choice.mean_ms, 100 * chosen.accuracy
        axes.plot(*point, "*", markersize=16, color="crimson", fillstyle="none", label="chosen")
    _limit(axes, budget.mean_ms, "budget for the mean", "--")
    _limit(axes, budget.worst_ms, "budget for the worst", ":")
    if budget.accuracy:
        axes.axhline(100 * budget.accuracy, color="crimson", linewidth=1, label="least accuracy")
    axes.set_xscale("log")
    axes.margins(0.1)
    log_x(axes)
    fastest = {row.name: row for row in sorted(scored, key=lambda row: -row.image_ms.mean)}
    named = list(fastest.values())[-15:]
    name_points(axes, [printable(row.name) for row in named], *_points(named))


def _health(section: Section, results: Results) -> None:
    """Rows follow one another. The pauses between them are not recorded."""
    readings, start = [], 0.0
    for row in results.rows:
        readings += [(start + each.seconds, each) for each in row.readings]
        start = readings[-1][0] + 0.25 if readings else 0
    if not (warm := [(at, r.temperature_c) for at, r in readings if r.temperature_c is not None]):
        section.notes.append("This device gave no temperature readings.")
        return
    with plot(section, "Temperature and throttling", "seconds of measuring", "°C") as axes:
        axes.plot(*zip(*warm, strict=True), label="temperature")
        if hot := [at for at, each in readings if each.throttled]:
            axes.vlines(
                hot,
                0,
                1,
                "crimson",
                lw=3,
                alpha=0.25,
                label="throttled",
                transform=axes.get_xaxis_transform(),
            )
        if clocks := [(at, each.clock_mhz) for at, each in readings if each.clock_mhz]:
            second = axes.twinx()
            second.plot(*zip(*clocks, strict=True), color="grey", linewidth=1, label="clock")
            second.set(ylabel="MHz", ylim=(0, None))
            second.grid(False)


def _tables(results: Results) -> Iterator[Table]:
    headers = ("Plan", "Accuracy %", "Mean ms", "± ms", "p50 ms", "p90 ms", "p99 ms", "Worst ms")
    yield Table(
        "Latency and memory",
        (*headers, f"Batch {results.conditions.batch} ms", "Load ms", "Peak MB", "Health"),
        [
            (
                *(_title(row, results), percent(row.accuracy.value if row.accuracy else None)),
                *map(rounded, (*vars(row.image_ms).values(), row.worst_ms, row.batch_ms)),
                *(
                    rounded(row.load_ms),
                    rounded(row.peak_mb),
                    row.health + ", unsteady" * row.unstable,
                ),
            )
            for row in results.rows
        ],
    )
    if operators := [
        (_title(row, results), each.model, each.node, each.kind, rounded(each.ms))
        for row in results.rows
        for each in row.operators[:_OPERATORS]
    ]:
        yield Table("Slowest operators", ("Plan", "Model", "Node", "Operator", "ms"), operators)


def _front(rows: Sequence[Row]) -> list[Row]:
    front, best = [], -1.0
    for row in sorted(rows, key=lambda row: row.image_ms.mean):
        if row.accuracy and row.accuracy.value > best:
            front.append(row)
            best = row.accuracy.value
    return front


def _points(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    return [r.image_ms.mean for r in rows], [100 * r.accuracy.value for r in rows if r.accuracy]


def _limit(axes: Axes, value: float, name: str, style: str) -> None:
    if value < math.inf:
        axes.axvline(value, color="crimson", linestyle=style, linewidth=1, label=name)


def _kind(row: Row) -> str:
    return printable(f"{row.backend} {row.precision}")


def _title(row: Row, results: Results) -> str:
    threads = f" x{row.threads}" * (row.threads > 1)
    return printable(f"{row.title(results.has_several_bundles)}, {_kind(row)}{threads}")
