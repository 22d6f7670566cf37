"""Plots as SVG. Their text stays text, so the browser shapes Arabic and can search it."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from edgekit.report.page.parts import Plot, Section

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "edgekit",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_PLACES = ((5, -7), (5, 5), (-5, 5), (-5, -7), (5, -17), (5, 15), (-5, 15), (-5, -17))
"""Where a point's name may go, in points from it, the best first."""


@contextmanager
def plot(section: Section, title: str, x: str, y: str, inches: float = 3.8) -> Iterator[Axes]:
    # Its own font lacks some letters, and only the browser's will show.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure((6.4, inches), layout="constrained")
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        yield axes
        if y.endswith("%") and axes.get_ylim()[1] > 100:
            axes.set_ylim(top=100 + (100 - axes.get_ylim()[0]) / 20)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=3)
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # or saving would draw it twice
        figure.savefig(
            file := io.StringIO(),
            format="svg",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    svg = file.getvalue()
    section.plots.append(Plot(title, svg[svg.index("<svg") :]))


def log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else tuple(range(1, 10))
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def name_points(axes: Axes, names: Sequence[str], xs: Sequence[float], ys: Sequence[float]) -> None:
    """Write each name where it covers no other name, and the fewest points. Call it last."""
    axes.autoscale_view()
    dots = [axes.transData.transform(each.get_offsets()) for each in axes.collections]
    taken: list[Bbox] = []
    for name, point in zip(names, zip(xs, ys, strict=True), strict=True):
        text = axes.annotate(
            name, point, (0, 0), textcoords="offset points", fontsize=8, va="center"
        )
        own, scale = text.get_window_extent(), axes.figure.dpi / 72
        boxes = {
            (x, y): own.translated(x * scale - own.width * (x < 0), y * scale) for x, y in _PLACES
        }
        covered = {
            place: (
                box.padded(2).count_overlaps(taken),
                sum(map(box.padded(2).count_contains, dots)),
            )
            for place, box in boxes.items()
        }
        place = min(covered, key=covered.__getitem__)
        text.set(position=place, ha="left" if place[0] > 0 else "right")
        taken.append(boxes[place])
