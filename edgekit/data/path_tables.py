"""A table with a row for each image file: its path, its label and, if wanted, its part."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from edgekit.data.samples import Sample, part_named, sample
from edgekit.data.tables import LABEL_NAMES, PART_NAMES, Table, label_of
from edgekit.data.tree import Entry, File
from edgekit.runtime.errors import DataError
from edgekit.runtime.listing import is_image_name

_PATH_NAMES = ("path", "filepath", "imagepath", "file", "filename", "image", "imageid", "id")


class Finder:
    """Finds the file that a cell means, also where the table was made on another machine."""

    def __init__(self, folder: Path | None, images: Callable[[], Iterable[Entry]]) -> None:
        self._folder, self._images = folder, images

    def find(self, cell: str) -> list[File]:
        """Those that agree with most of the path, from its end."""
        path = PurePosixPath(cell.replace("\\", "/"))
        if self._folder and "\0" not in cell and (direct := self._folder / path).is_file():
            return [str(direct)]
        best: list[File] = []
        for count in range(1, len(path.parts) + 1):
            best = self._by_ending.get(_key(path.parts[-count:]), best)
        return best

    @cached_property
    def _by_ending(self) -> dict[str, list[File]]:
        found = defaultdict(list)
        for parts, file in self._images():
            for form in (parts, (*parts[:-1], PurePosixPath(parts[-1]).stem)):
                for count in range(1, len(parts) + 1):
                    found[_key(form[-count:])].append(file)
        return dict(found)


def path_column(table: Table) -> int | None:
    for column in range(table.width):
        if 2 * sum(is_image_name(_name(r.cells[column])) for r in table.first) >= len(table.first):
            return column
    return table.column(_PATH_NAMES)


def listed_samples(table: Table, paths: int, finder: Finder) -> Iterator[tuple[str, Sample]]:
    """Each with its part. One whose file is missing can't be read, and is reported as such."""
    header = not is_image_name(_name(table.first[0].cells[paths]))
    body, others = table.first[header:], [c for c in range(table.width) if c != paths]
    parts = table.column(PART_NAMES) if header else None
    if parts is None and len(others) > 1:
        parts = next((c for c in others if all(part_named(r.cells[c]) for r in body)), None)
    labels = table.column(LABEL_NAMES) if header else None
    if labels is None:
        if len(left := [column for column in others if column != parts]) != 1:
            raise DataError(f"{table.name} must say which column is the label: head one `label`")
        labels = left[0]
    rows = found = 0
    for row in table.rows(header):
        cell, part = row.cells[paths], table.part_of(row, parts)
        if len(files := finder.find(cell)) > 1:
            raise table.fault(row, f"names {cell}, which {len(files)} files are: give its folder")
        rows, found = rows + 1, found + len(files)
        name = cell or f"line {row.line}"
        yield part, sample(name, files[0] if files else None, label_of(row.cells[labels]))
    if rows and not found:
        raise DataError(f"no file that {table.name} names is there: put it beside the images")


def _name(cell: str) -> str:
    return cell.replace("\\", "/").rpartition("/")[2]


def _key(parts: Iterable[str]) -> str:
    return unicodedata.normalize("NFC", "/".join(parts)).casefold()
