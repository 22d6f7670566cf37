from pathlib import Path

import click

from edgekit.cli import options
from edgekit.cli.output import emit
from edgekit.runtime.errors import EdgekitError


@click.command()
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.number(
    "--tolerance", 0, 1000, "The percent that a change must pass.", default=10, show_default=True
)
@options.flag("--fail-on-regression", "Exit with 1 if a row is slower, larger or now fails.")
@options.json
def command(old: Path, new: Path, tolerance: int, fail_on_regression: bool, json: bool) -> None:
    """Compare two results files of `edgekit bench --out`.

    \b
      edgekit compare before.json after.json --fail-on-regression
    """
    from edgekit.measure.comparison import compare
    from edgekit.measure.results import read_with_samples
    from edgekit.report.comparison import print_comparison
    from edgekit.report.console import showing_progress
    from edgekit.runtime.names import some_of
    from edgekit.runtime.records import encode

    with showing_progress("compare"):
        found = compare(read_with_samples(old), read_with_samples(new), tolerance / 100)
    emit(encode(found)) if json else print_comparison(found, tolerance)
    if fail_on_regression and found.regressions:
        raise EdgekitError(f"{some_of(found.regressions)}: mend it, or raise --tolerance")
