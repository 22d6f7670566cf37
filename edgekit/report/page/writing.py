"""Lay the sections out as HTML, CSV and Markdown. Whatever a user named stays text in each."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from edgekit import __version__
from edgekit.report.page import devices, models
from edgekit.report.page.inputs import Inputs
from edgekit.report.page.parts import Cell, Section, Table
from edgekit.report.text import printable
from edgekit.runtime.files import replacing, write_bytes


def sections_of(inputs: Inputs) -> list[Section]:
    return [
        *([devices.side_by_side(inputs.results)] if len(inputs.results) > 1 else []),
        *(devices.device(each, inputs.bundles) for each in inputs.results.values()),
        *map(models.bundle, inputs.bundles),
        *map(models.run, inputs.runs),
    ]


def write_html(sections: Sequence[Section], out: Path) -> None:
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["cell"] = _shown
    template = templates.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    page = template.render(sections=sections, version=__version__)
    write_bytes(out, page.encode(errors="backslashreplace"))


def write_tables(sections: Sequence[Section], folder: Path) -> None:
    """A CSV for each table, and all of them in `tables.md`."""
    with replacing(folder) as draft:
        draft.mkdir()
        tables = (table for section in sections for table in section.tables)
        for number, table in enumerate(tables, 1):
            words = re.findall("[a-z0-9]+", table.title.partition(":")[0].lower())
            csv.writer(text := io.StringIO()).writerows(map(_inert, (table.headers, *table.rows)))
            # Without the mark, Excel takes Arabic for the system's own encoding.
            content = text.getvalue().encode("utf-8-sig", "backslashreplace")
            (draft / f"{number:02}-{'-'.join(words)[:60]}.csv").write_bytes(content)
        lines = "\n".join(line for section in sections for line in _markdown(section))
        (draft / "tables.md").write_bytes(lines.encode(errors="backslashreplace"))


def _shown(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else f"{cell:,g}"


def _inert(row: Sequence[Cell]) -> list[Cell]:
    """A spreadsheet would run a cell that starts like a formula."""
    cells = (printable(cell) if isinstance(cell, str) else cell for cell in row)
    return [f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+\-@]", c) else c for c in cells]


def _markdown(section: Section) -> Iterator[str]:
    def text(cell: Cell) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", _shown(cell))

    def lines(table: Table) -> Iterator[str]:
        yield f"### {text(table.title)}\n"
        for row in (table.headers, ["---"] * len(table.headers), *table.rows):
            yield f"| {' | '.join(map(text, row))} |"
        yield ""

    yield f"## {text(section.title)}\n"
    yield from (f"{text(note)}\n" for note in section.notes)
    for table in section.tables:
        yield from lines(table)
