"""One look for every table. It fits 80 columns, and in fewer, its figures go on below."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table

from edgekit.report.console import console
from edgekit.report.text import encodable, printable

_WRAPPED_WIDTH = 12
"""A column of text may wrap, down to this."""


def print_table(
    title: str,
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    text_columns: int = 1,
    notes: Iterable[str] = (),
) -> None:
    """The first `text_columns` are set to the left and may wrap. The rest hold figures."""
    out = console()
    headers = [encodable(header, out.encoding) for header in headers]
    cells = [
        [
            " " * (i >= text_columns) + encodable(printable(c), out.encoding)
            for i, c in enumerate(row)
        ]
        for row in rows
    ]
    widths = [
        max(map(cell_len, [*header.split("\n"), *(row[index] for row in cells)]))
        for index, header in enumerate(headers)
    ]
    out.print(printable(title), style="bold")
    for columns in _fitting(widths, text_columns, out.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, header_style="bold")
        for index in columns:
            if index < text_columns:
                table.add_column(headers[index], overflow="fold")
            else:
                table.add_column(headers[index], justify="right", no_wrap=True)
        for row in cells:
            table.add_row(*(row[index] for index in columns))
        out.print(table)
    for note in notes:
        out.print(printable(note))
    out.print()


def _fitting(widths: Sequence[int], text_columns: int, room: int) -> Iterator[list[int]]:
    """Groups of columns, each with all those of text, in which no figure has to be cut."""
    texts, figures = list(range(text_columns)), list[int]()
    room -= sum(min(width, _WRAPPED_WIDTH) + 1 for width in widths[:text_columns]) - 1
    for index in range(text_columns, len(widths)):
        if figures and sum(widths[each] + 1 for each in (*figures, index)) > room:
            yield texts + figures
            figures = []
        figures.append(index)
    yield texts + figures
