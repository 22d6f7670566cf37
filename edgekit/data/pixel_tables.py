"""A table with a square image in each row. Its labels are in a column, or in a second table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.data.samples import Sample, sample
from edgekit.data.spool import Spool, spooled
from edgekit.data.tables import LABEL_NAMES, PART_NAMES, Row, Table, label_of
from edgekit.runtime.errors import DataError
from edgekit.runtime.progress import Progress

FEWEST_PIXELS = 64
_ID_NAMES = ("", "id", "index", "imageid", "unnamed0")
_LEVELS = {str(level): level for level in range(256)}
_NO_PIXEL = "has a pixel that is not a number from 0 to 255: mend it"


class _Layout(NamedTuple):
    header: bool
    pixels: list[int]
    labels: list[int]
    """None, one, or both ends, if only the rows can tell which."""
    parts: int | None


def pixel_samples(
    table: Table, label_tables: list[Table], progress: Progress
) -> Iterator[tuple[str, Sample]]:
    """Each with its part. `label_tables` are those of the same part."""
    layout, spool = _layout(table), Spool()
    columns = [*layout.labels, *([] if layout.parts is None else [layout.parts])]
    others: list[Row] = []
    pixels_in = itemgetter(*layout.pixels)
    for row in table.rows(layout.header):
        values = _numbers(pixels_in(row.cells))
        if values is None or not 0 <= values.min() <= values.max() <= 255:
            raise table.fault(row, _NO_PIXEL)
        spool.add(values.astype(np.float16).tobytes())
        others.append(Row(row.line, [row.cells[column] for column in columns]))
        progress(f"read {table.name}", len(others), 0, f"{len(others):,} rows")
    progress(f"read {table.name}", 1, 1, "")
    if not others:
        raise DataError(f"{table.name} has only a header: give it a row for each image")
    stored = spool.array((len(layout.pixels),), np.float16)
    rows: Iterable[NDArray[np.floating]] = stored
    end, count = 0, len(layout.pixels)
    if len(layout.labels) == 2:
        end, corners = _label_end(table, others, stored)
        parts = (
            (row, [corner])[:: 1 - 2 * end] for row, corner in zip(stored, corners, strict=True)
        )
        rows, count = map(np.concatenate, parts), count + 1
    scale = np.float32(255 if stored.max() <= 1 else 1)
    pixels = (np.rint(row * scale).clip(0, 255).astype(np.uint8).tobytes() for row in rows)
    images = spooled(pixels, _shape(count) or ())
    if layout.labels:
        labels = [label_of(row.cells[end]) for row in others]
    else:
        labels = _labels_beside(table, label_tables, len(others), layout.header)
    for row, image, label in zip(others, images, labels, strict=True):
        part = table.part_of(row, None if layout.parts is None else -1)
        yield part, sample(f"{table.name} line {row.line}", image, label)


def _layout(table: Table) -> _Layout:
    columns, inner = list(range(table.width)), _numbers(table.first[0].cells[2:-2])
    label = parts = None
    # pandas heads unnamed columns with their numbers.
    if header := inner is None or bool((np.diff(inner) == 1).all()):
        label, parts = table.column(LABEL_NAMES), table.column(PART_NAMES)
        others = label, parts, table.column(_ID_NAMES)
        rest = [column for column in columns if column not in others]
        columns = _numbered(table, rest)
        if label is None and len(rest) == len(columns) + 1:
            (label,) = set(rest) - set(columns)
    if _shape(len(columns)):
        return _Layout(header, columns, [] if label is None else [label], parts)
    if label is None and _shape(len(columns) - 1):
        return _Layout(header, columns[1:-1], [columns[0], columns[-1]], parts)
    raise DataError(
        f"{table.name} has {len(columns):,} pixels a row, which make no square image: "
        "keep only the pixels and a column headed `label`"
    )


def _numbered(table: Table, columns: list[int]) -> list[int]:
    """If nearly all are headed as `pixel7` is, those alone, in the order of their numbers."""
    heads = {column: table.first[0].cells[column] for column in columns}
    forms = {column: re.sub(r"\d+", "0", head) for column, head in heads.items()}
    ((usual, count),) = Counter(forms.values()).most_common(1)
    alike = [column for column in columns if forms[column] == usual]
    if usual.count("0") != 1 or count < 0.9 * len(columns) or not _shape(count):
        return columns
    return sorted(alike, key=lambda column: re.sub(r"\D", "", heads[column]).zfill(9))


def _label_end(
    table: Table, ends: list[Row], inner: NDArray[np.float16]
) -> tuple[int, NDArray[np.float32]]:
    """0 or 1, and the pixels at the other end. A pixel is much like the next; a label is not."""
    numbers = [_numbers([row.cells[end] for row in ends]) for end in (0, 1)]
    gaps = [
        math.inf if values is None else float(abs(values - inner[:, -end]).sum())
        for end, values in enumerate(numbers)
    ]
    end = int(gaps[1] > gaps[0])
    if (corners := numbers[1 - end]) is None or max(gaps) <= 3 * min(gaps):
        raise DataError(
            f"the label of {table.name} may be its first column or its last: "
            "add a header that calls it `label`"
        )
    for row in (row for row, value in zip(ends, corners, strict=True) if not 0 <= value <= 255):
        raise table.fault(row, _NO_PIXEL)
    return end, corners


def _labels_beside(table: Table, others: list[Table], count: int, header: bool) -> list[str]:
    if len(others) != 1:
        raise DataError(
            f"{table.name} has no column of labels: add one headed `label`, or give the folder "
            "that holds it and one table of its labels"
        )
    (other,) = others
    named = other.column(LABEL_NAMES)
    labels = [label_of(row.cells[-1 if named is None else named]) for row in other.rows(False)]
    if named is not None or (len(labels) == count + 1 and (header or labels[0] not in labels[1:])):
        del labels[0]
    if len(labels) != count:
        raise DataError(
            f"{other.name} has {len(labels):,} labels for the {count:,} images of {table.name}: "
            "give each image one"
        )
    return labels


def _shape(values: int) -> tuple[int, ...] | None:
    if (side := math.isqrt(values)) ** 2 == values:
        return side, side
    return (side, side, 3) if 3 * (side := math.isqrt(values // 3)) ** 2 == values else None


def _numbers(cells: Sequence[str]) -> NDArray[np.float32] | None:
    with suppress(KeyError):  # a third of the time that parsing takes
        return np.frombuffer(bytes(map(_LEVELS.__getitem__, cells)), np.uint8).astype(np.float32)
    for form in (cells, (cell.replace(",", ".") for cell in cells)):
        try:
            return np.fromiter(map(float, form), np.float32)
        except ValueError:
            continue
    return None
