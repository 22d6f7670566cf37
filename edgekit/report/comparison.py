"""Two benches side by side, as a terminal table."""

from edgekit.measure.comparison import Comparison
from edgekit.report.tables import print_table
from edgekit.report.text import figure


def print_comparison(found: Comparison, tolerance: int) -> None:
    sweep = len({row.threads for row in found.rows}) > 1
    print_table(
        "The time of one image, and peak memory: new over old",
        ("Plan ", "File", "Old\nms", "New\nms", "Ratio", "95%\ninterval", "Memory", "Change"),
        (
            (
                *(f"{row.name} ", f"{row.backend} {row.precision}" + f" x{row.threads}" * sweep),
                *(figure(row.old_ms), figure(row.new_ms), f"{row.ratio:.2f}"),
                *("{:.2f}-{:.2f}".format(*row.interval), f"{row.memory_ratio:.2f}"),
                ", ".join(word for word in (row.time, row.memory) if word != "same") or "-",
            )
            for row in found.rows
        ),
        text_columns=2,
        notes=[
            f"A change is over {tolerance}%, with an interval that doesn't hold 1.",
            *(f"Warning: {warning}." for warning in found.warnings),
        ],
    )
