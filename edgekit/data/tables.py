"""CSV files as spreadsheets save them: any separator, titles above, and empty rows and columns."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from edgekit.data.samples import part_named
from edgekit.data.tree import MAX_IMAGES, File, lines_of
from edgekit.runtime.errors import DataError

LABEL_NAMES = ("label", "labels", "class", "classname", "category", "target", "y", "letter")
PART_NAMES = ("split", "part", "set", "subset", "usage")
_LOOKED_AT = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    name: str
    first: Sequence[Row]
    """Its first rows, from the header on if there is one. All are as wide as the widest."""
    rest: Iterator[Row]

    @property
    def width(self) -> int:
        return len(self.first[0].cells)

    @cached_property
    def part(self) -> str:
        """Which part of the data its name says that it holds. By default, train."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.name)
        return next(filter(None, map(part_named, reversed(words))), "train")

    def column(self, names: Sequence[str]) -> int | None:
        """The column whose first cell is the earliest of `names` that any has."""
        heads = [re.sub(r"[\W_]", "", cell.lower()) for cell in self.first[0].cells]
        return next((heads.index(name) for name in names if name in heads), None)

    def rows(self, header: bool) -> Iterator[Row]:
        """Once only. A header that comes again, as in joined files, is passed over."""
        head = self.first[0].cells if header else None
        return (row for row in chain(self.first, self.rest) if row.cells != head)

    def part_of(self, row: Row, column: int | None) -> str:
        if not (part := self.part if column is None else part_named(row.cells[column])):
            raise self.fault(row, "is in no known part: write train, val or test")
        return part

    def fault(self, row: Row, cause: str) -> DataError:
        return DataError(f"line {row.line} of {self.name} {cause}")


def open_table(name: str, file: File) -> Table:
    rows = _rows(name, file)
    if not (first := list(islice(rows, _LOOKED_AT))):
        raise DataError(f"{name} is empty: give it a row for each image")
    filled = Counter(sum(map(bool, row.cells)) for row in first)
    if max(filled) > 1:  # above the table there may be titles, which fill fewer cells
        usual = max(filled, key=lambda count: (count > 1, filled[count], count))
        start = next(i for i, r in enumerate(first) if sum(map(bool, r.cells)) >= max(2, usual - 1))
        first = first[start:]
    used = sorted({index for row in first for index, cell in enumerate(row.cells) if cell})
    whole = list(range(len(used))) == used

    def trimmed(row: Row) -> Row:
        if any(row.cells[used[-1] + 1 :]):
            raise DataError(f"line {row.line} of {name} has more cells than the others: mend it")
        cells = row.cells + [""] * (used[-1] + 1 - len(row.cells))
        return Row(row.line, cells[: len(used)] if whole else [cells[index] for index in used])

    return Table(name, list(map(trimmed, first)), map(trimmed, rows))


def label_of(cell: str) -> str:
    """A spreadsheet may write the class 3 as 3.0 or 3E+00, and put direction marks by Arabic."""
    text = unicodedata.normalize("NFC", cell).strip("\u200b\u200e\u200f\u061c\ufeff ")
    if re.fullmatch(r"-?\d{1,9}([.,]0+|([.,]\d+)?[eE]\+0\d)", text, re.ASCII):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


def _rows(name: str, file: File) -> Iterator[Row]:
    lines = lines_of(file)
    try:
        first = list(islice(lines, _LOOKED_AT))
        if any("\0" in line for line in first):
            raise UnicodeError
        # Counting takes a hundredth of the time that reading the rows does.
        if any(islice((line for line in lines_of(file) if line.strip()), MAX_IMAGES + 1, None)):
            raise DataError(f"{name} has over {MAX_IMAGES:,} rows: use a part of it")
        filled = [line for line in first if line.strip()]
        # Commas come last: beside another separator, they are decimal marks.
        separator = next((s for s in "\t;|" if 2 * sum(s in f for f in filled) > len(filled)), ",")
        reader = csv.reader(chain(first, lines), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            cells = list(map(str.strip, cells))
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield Row(reader.line_num, cells)
    except UnicodeError:
        raise DataError(f"{name} is not UTF-8 text: save it as CSV UTF-8") from None
    except csv.Error as error:
        raise DataError(f"{name} is not a table ({error}): save it as CSV UTF-8") from None
