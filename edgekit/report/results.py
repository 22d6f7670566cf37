"""A bench's results as terminal tables."""

from collections.abc import Iterator

from edgekit.measure.results import BUSY_SHARE, Device, Results, Row
from edgekit.report.console import console
from edgekit.report.tables import print_table
from edgekit.report.text import figure, percent, printable

EMULATED = "These times come from an emulator, and say nothing about a real board."
_OPERATORS_SHOWN = 8


def heading(device: Device) -> str:
    return f"{device.host}: {device.title}" if device.host else device.title


def print_results(results: Results) -> None:
    device, rows = results.device, results.rows
    engines = ", ".join(f"{name} {version}" for name, version in device.engines.items())
    out = console()
    out.print(printable(heading(device)), style="bold")
    out.print(printable(f"{device.system}, Python {device.python}"))
    out.print(printable(engines))
    if device.emulated:
        out.print(EMULATED)
    out.print()
    if not rows:
        return
    threads = {row.threads for row in rows}
    on = f", {min(threads)} thread{'s' * (threads != {1})}" if len(threads) == 1 else ""
    named = list(zip(_names(results), rows, strict=True))
    print_table(
        f"Latency and memory{on}",
        (
            *("Plan", "File", "Accuracy", f"Batch {results.conditions.batch}\nms", "Image\nms"),
            *("±\n%", "Load\nMB", "Infer\nMB", "Peak\nMB"),
        ),
        (
            (
                *name,
                percent(row.accuracy.value) if row.accuracy else "-",
                figure(row.batch_ms),
                figure(row.image_ms.mean),
                f"{100 * row.image_ms.ci95 / row.image_ms.mean:.0f}{_marks(row)}",
                *(f"{mb:.1f}" for mb in (row.load_mb, row.inference_mb, row.peak_mb)),
            )
            for name, row in named
        ),
        text_columns=2,
        notes=dict.fromkeys(notes_on(results)),
    )
    metered = any(row.energy_mj is not None for row in rows)
    print_table(
        "Percentiles of one image, throughput in batches, and start-up",
        (
            *("Plan", "File", "p50\nms", "p90\nms", "p99\nms"),
            *("Energy\nmJ" if metered else "Images\na second", "Load\nms", "First\nms"),
        ),
        (
            (
                *name,
                *map(figure, (row.image_ms.p50, row.image_ms.p90, row.image_ms.p99)),
                figure(row.energy_mj if metered else row.images_per_s),
                *map(figure, (row.load_ms, row.first_ms)),
            )
            for name, row in named
        ),
        text_columns=2,
        notes=(
            f"{row.name}: an image that runs every stage takes {figure(row.worst_ms)} ms (p90)."
            for row in rows
            if row.plan and len(row.plan.stages) > 1
        ),
    )
    for row in (row for row in rows if row.operators):
        total = sum(each.ms for each in row.operators) or 1
        print_table(
            f"The slowest of {len(row.operators)} operators: {row.name}, {row.backend}"
            f" {row.precision}",
            ("Model ", "Node ", "Operator ", "Output", "ms", "Share"),
            (
                (
                    *(
                        f"{each.model} ",
                        f"{each.node} ",
                        f"{each.kind} ",
                        "x".join(map(str, each.shape)),
                    ),
                    *(figure(each.ms), f"{each.ms / total:.0%}"),
                )
                for each in row.operators[:_OPERATORS_SHOWN]
            ),
            text_columns=4,
        )


def _names(results: Results) -> Iterator[tuple[str, str]]:
    sweep = len({row.threads for row in results.rows}) > 1
    previous = None
    for row in results.rows:
        name = row.title(results.has_several_bundles)
        kind = "mixed" if row.backend == row.precision else f"{row.backend} {row.precision}"
        same = (row.source, row.name) == previous
        yield "" if same else f"{name} ", f"{kind} x{row.threads}" if sweep else kind
        previous = row.source, row.name


def _marks(row: Row) -> str:
    return "!" if row.health == "throttled" else "*" if row.unstable else " "


def notes_on(results: Results) -> Iterator[str]:
    rows = results.rows
    if not results.complete:
        yield "The bench was cut short: these are the rows that it finished."
    yield "± is the 95% confidence interval of the mean time of one image."
    if len({row.threads for row in rows}) > 1:
        yield "xN is the number of threads."
    for score in (row.accuracy for row in rows if row.accuracy):
        images = f"{score.images:,} images of {score.data}"
        if score.source == "recorded":
            yield f"Accuracy was recorded at export, on {images}. --data measures it."
        else:
            yield f"Accuracy was measured here, on {images}."
    if any(row.unstable for row in rows):
        yield "* Processes differ by over 10%: close other programs, or use --thorough."
    if any(row.health == "throttled" for row in rows):
        yield "! Throttled, also after a rest. Check the board's cooling and power supply."
    elif all(row.health == "clean" for row in rows):
        yield "The board was not throttled."
    elif "Raspberry" in results.device.name:
        yield "Throttling is unknown: `edgekit doctor` says why."
    if (busy := results.conditions.busy_share) > BUSY_SHARE:
        yield f"Other programs used {busy:.0%} of the processor: close them and measure again."
    for row in rows:
        yield from (f"{row.name}: {note}." for note in row.notes)
