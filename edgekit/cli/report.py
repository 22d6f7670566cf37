import os
from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import options
from edgekit.cli.output import note
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.extras import require
from edgekit.runtime.files import cache_folder, usual_cache


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="PATH...")
@options.out("FILE.html", "The page to write.  [default: report.html]", required=False)
@click.option(
    "--tables", type=options.PATH, metavar="DIR", help="A new folder, for CSV and Markdown too."
)
@options.force
def command(paths: Sequence[Path], out: Path | None, tables: Path | None, force: bool) -> None:
    """Write an HTML page of results, runs, studies and bundles.

    With results, give the bundle that `select` wrote, to see its choice and its budget.

    \b
      edgekit report zero.json five.json chosen/ --out boards.html
      edgekit report runs/smoke --tables tables/
    """
    require("report")
    out = out or Path("report.html")
    options.check_out_file(out, force)
    if tables and tables.exists() and (tables.is_file() or any(tables.iterdir())):
        raise EdgekitError(f"{tables} exists: choose a new folder for --tables")
    _write(paths, out, tables)
    note(f"Report: {out}")


def report_on(folder: Path) -> None:
    """Keep `report.html` in a folder that edgekit made up to date with it."""
    out, records = folder / "report.html", folder.rglob("*.json")
    if not out.exists() or any(file.stat().st_mtime >= out.stat().st_mtime for file in records):
        _write([folder], out)
    note(f"Report: {out}")


def _write(paths: Sequence[Path], out: Path, tables: Path | None = None) -> None:
    from edgekit.report.console import showing_progress
    from edgekit.report.page.inputs import gather

    if cache_folder() != usual_cache():  # a read-only home, of which matplotlib would complain
        os.environ.setdefault("MPLCONFIGDIR", str(cache_folder()))
    with showing_progress("report"):
        inputs = gather(paths)  # before matplotlib loads, so that a wrong path is told at once
        from edgekit.report.page.writing import sections_of, write_html, write_tables

        sections = sections_of(inputs)
        if tables:
            write_tables(sections, tables)
        write_html(sections, out)
