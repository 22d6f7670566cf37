"""Find the boxes of a form's row."""

import statistics
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.letter.pieces import Piece, find_pieces, thickened

_SMALLEST_CELL = 12
_FILLED_SHARE = 0.88
"""Of the rectangle around a cell. A round loop of a letter fills less."""


def find_cells(drawn: NDArray[np.bool_], grid: Piece) -> list[Piece]:
    """The insides of the boxes, from right to left. `grid` is the largest piece of ink."""
    walls = thickened(drawn)  # to close small gaps
    height, width = (int(np.ptp(places)) for places in drawn.nonzero())
    cells = []
    for paper in find_pieces(~walls):
        room = paper.top, paper.left, len(drawn) - paper.bottom, drawn.shape[1] - paper.right
        is_tall = paper.height > max(_SMALLEST_CELL, height / 2)
        if min(room) and is_tall and 0.5 < paper.width / paper.height < 2:
            rim = max(1, paper.height // 25)
            written = np.count_nonzero(walls[paper.grown(-2 * rim).window])
            if paper.area + written > _FILLED_SHARE * paper.height * paper.width:
                cells.append(paper.grown(-rim))
    if sum(cell.width for cell in cells) < 0.4 * width:
        return []
    cells.sort(key=lambda cell: cell.left)
    return sorted([*cells, *_missed(cells, grid)], key=lambda cell: -cell.left)


def _missed(cells: list[Piece], grid: Piece) -> Iterator[Piece]:
    """A box that a stroke cuts in two, or that has a gap, lies in step with the others."""
    if len(cells) < 2:
        return
    pitch = statistics.median_low(b.left - a.left for a, b in pairwise(cells))
    pitch = min(pitch, round(1.25 * statistics.median(cell.width for cell in cells))) or 1
    for cell, end in zip(cells, [*(each.left for each in cells[1:]), grid.right], strict=True):
        for shift in range(pitch, end - cell.right + 1, pitch):
            yield cell._replace(left=cell.left + shift, right=cell.right + shift)
    for shift in range(pitch, cells[0].left - grid.left + 1, pitch):
        yield cells[0]._replace(left=cells[0].left - shift, right=cells[0].right - shift)
