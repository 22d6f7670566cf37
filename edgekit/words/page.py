"""Find one line of writing in an image, or a row of a form's boxes."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.runtime.errors import BLANK, ImageError
from edgekit.runtime.images import ImageLike, Pixels, decode
from edgekit.runtime.letter.paper import erase_rules, lift_ink
from edgekit.runtime.letter.pieces import Piece, find_pieces
from edgekit.words.form import find_cells

MAX_PIECES = 1_000
_DECODED_SIDE = 1_000
_VIEW_PIXELS = 120_000
_LOWEST_VIEW = 64
_WIDEST_VIEW = 10_000
_LOWEST_LINE = 40
_DRAWN_SHARE = 0.2
_FAINTEST_RULE = 8
_MOST_RULE_ROWS = 20
_SPECK_SHARE = 0.2
"""Of the smallest dot that the pen can make."""
_STROKE_SHARE = 0.2
"""Of a tall letter, from which a piece is more than a dot."""
_SMALLEST_WRITING = 6


class Box(NamedTuple):
    """In the pixels of the upright image. `right` and `bottom` lie just outside."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Page:
    ink: Pixels
    """Bright on black, with nothing but `pieces`."""
    pieces: list[Piece]
    """Largest first."""
    cells: list[Piece]
    """The insides of a form's boxes, from right to left."""
    scale: int = 1
    x: int = 0
    y: int = 0
    """Where `ink` starts in the image."""

    @property
    def extent(self) -> Piece:
        return around(self.pieces)

    def box(self, left: int, right: int) -> Box:
        """Around the ink between two columns."""
        left = min(max(0, left), self.ink.shape[1] - 1)
        part = Image.fromarray(self.ink[:, left : max(right, left + 1)] > _DRAWN_SHARE * 255)
        x0, y0, x1, y1 = part.getbbox() or (0, self.extent.top, part.width, self.extent.bottom)
        corners = np.array([left + x0, y0, left + x1, y1]) * self.scale + (self.x, self.y) * 2
        return Box(*corners.tolist())


def around(pieces: list[Piece]) -> Piece:
    return reduce(Piece.joined, pieces)


def find_writing(image: ImageLike) -> Page:
    picture, drafted = decode(image, 1, _DECODED_SIDE)
    page, x, y = _look(picture), 0, 0
    found = around(page.cells) if page.cells else page.extent
    if page.scale > 1 and found.height < _LOWEST_LINE:  # look closer
        _, top, bottom, left, right = found.grown(found.height + 4)
        box = np.multiply((left, top, right, bottom), page.scale).clip(0, picture.size * 2)
        x, y, right, bottom = box.tolist()
        page = _look(picture.crop((x, y, right, bottom)))
    if page.extent.span * page.scale * drafted < _SMALLEST_WRITING:
        raise ImageError(BLANK)
    return Page(page.ink, page.pieces, page.cells, page.scale * drafted, x * drafted, y * drafted)


def _look(picture: Image.Image) -> Page:
    shrink = math.ceil(math.sqrt(picture.width * picture.height / _VIEW_PIXELS))
    shrink = max(1, min(shrink, picture.height // _LOWEST_VIEW), picture.width // _WIDEST_VIEW)
    grey = np.asarray(picture.reduce(shrink))
    ink = lift_ink(grey, max(6, min(grey.shape) // 3), tight=True, keep_rules=True)
    if ink is None:
        raise ImageError(BLANK)
    drawn, pieces = _drawn(ink), _pieces(ink)
    if cells := find_cells(drawn, pieces[0]):
        pieces = _pieces(ink := _only(ink, cells))
    elif _is_ruled(drawn) or _is_ruled(drawn.T):
        erase_rules(ink, _FAINTEST_RULE)
        pieces = _pieces(ink)
    pieces = _written(pieces, *ink.shape)
    ink = _only(ink, [each.grown(1) for each in pieces])
    return Page((ink * (255 / ink.max())).astype(np.uint8), pieces, cells, shrink)


def _drawn(ink: Pixels) -> NDArray[np.bool_]:
    return ink > int(_DRAWN_SHARE * int(ink.max()))


def _is_ruled(drawn: NDArray[np.bool_]) -> bool:
    """Whether a straight line runs from side to side. A word's own line is seldom so straight."""
    height, width = drawn.shape
    starts, ends = (drawn[:, side].nonzero()[0][:_MOST_RULE_ROWS] for side in (0, -1))
    for start in starts if len(ends) else ():
        rows = np.linspace(start, ends[abs(ends - start).argmin()], width).round().astype(int)
        near = drawn[np.add.outer((-1, 0, 1), rows).clip(0, height - 1), np.arange(width)]
        if near.any(axis=0).mean() > 0.9:
            return True
    return False


def _pieces(ink: Pixels) -> list[Piece]:
    if ink.max() < 2 * _FAINTEST_RULE:
        raise ImageError(BLANK)
    if len(pieces := find_pieces(_drawn(ink))) > MAX_PIECES:
        raise ImageError(f"the image has over {MAX_PIECES:,} marks: crop it to one line of writing")
    return pieces


def _only(ink: Pixels, pieces: list[Piece]) -> Pixels:
    kept = np.zeros_like(ink)
    for each in pieces:
        kept[each.window] = ink[each.window]
    return kept


def _written(pieces: list[Piece], height: int, width: int) -> list[Piece]:
    """Leave out specks, bits of a frame along the edges, and marks far from the line."""
    if not (pieces := [p for p in pieces if not _is_frame(p, pieces[0], height, width)]):
        raise ImageError(BLANK)
    size = max(pieces[0].span / 6, *(each.height for each in pieces[:5]))
    strokes = [each for each in pieces if each.span > _STROKE_SHARE * size]
    _check_one_line(strokes)
    # Each box of a form may be filled in with another pen.
    pen = min(each.pen for each in strokes)
    line = around(strokes)
    return [
        each
        for each in pieces
        if each.area >= _SPECK_SHARE * pen**2
        and each.rows_apart(line) <= 0.8 * max(line.height, size)
        and any(each.columns_apart(stroke) <= size / 2 for stroke in strokes)
    ]


def _is_frame(piece: Piece, largest: Piece, height: int, width: int) -> bool:
    """An upright line at a side may be an alef in a tight crop, unless it is far from the word."""
    if piece.width > max(10 * piece.height, 0.3 * width):
        return min(piece.top, height - piece.bottom) < 0.08 * height
    is_upright = piece.height > max(12 * piece.width, 0.8 * height)
    at_a_side = min(piece.left, width - piece.right) == 0
    return is_upright and at_a_side and piece.columns_apart(largest) > piece.height / 2


def _check_one_line(strokes: list[Piece]) -> None:
    """Two lines lie one over the other, with blank rows between and much ink in each."""
    ordered, total = sorted(strokes, key=lambda each: each.top), sum(each.area for each in strokes)
    upper = ordered[0]
    for index, each in enumerate(ordered[1:], 1):
        if each.top > upper.bottom and 0.25 < upper.area / total < 0.75:
            lower = around(ordered[index:])
            if -upper.columns_apart(lower) > 1.5 * max(upper.height, lower.height):
                raise ImageError("the image has several lines of writing: crop it to one")
        upper = upper.joined(each)
