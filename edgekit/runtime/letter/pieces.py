"""Connected pieces of ink, and which of them make the letter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_PIECES = 200
_EDGE_SHARE = 0.12
_SMALLEST_BOX = 33
_SMALLEST_BLOT = 16
_ABOVE_OR_BELOW = 0.9
"""How far a letter's dots lie from the rest of it, as a share of its span."""
_BESIDE = 0.5
_SPECK_SHARE = 0.15
"""Of the smallest dot that the pen can make."""


class Piece(NamedTuple):
    area: int
    top: int
    bottom: int
    left: int
    right: int

    @property
    def span(self) -> int:
        return max(self.bottom - self.top, self.right - self.left)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def pen(self) -> float:
        """About how wide its stroke is."""
        return self.area / (1.3 * (self.height + self.width))

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(max(0, self.top), self.bottom), slice(max(0, self.left), self.right)

    @property
    def is_blot(self) -> bool:
        """Whether it is large, solid, and not much longer than it is broad."""
        short = min(self.height, self.width)
        return short > max(_SMALLEST_BLOT, self.span / 2.5) and self.area > 0.65 * short * self.span

    def joined(self, other: "Piece") -> "Piece":
        return Piece(
            self.area + other.area,
            min(self.top, other.top),
            max(self.bottom, other.bottom),
            min(self.left, other.left),
            max(self.right, other.right),
        )

    def grown(self, by: int) -> "Piece":
        return Piece(self.area, self.top - by, self.bottom + by, self.left - by, self.right + by)

    def columns_apart(self, other: "Piece") -> int:
        """Negative where they overlap."""
        return max(self.left, other.left) - min(self.right, other.right)

    def turned(self) -> "Piece":
        return Piece(self.area, self.left, self.right, self.top, self.bottom)

    def rows_apart(self, other: "Piece") -> int:
        return max(self.top - other.bottom, other.top - self.bottom)


def thickened(drawn: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With one more pixel all round."""
    thick = drawn.copy()
    for lines in (thick, thick.T):
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return thick


def find_pieces(drawn: NDArray[np.bool_]) -> list[Piece]:
    """Largest first. Pixels that touch at a corner are connected."""
    height, stride = len(drawn), drawn.shape[1] + 1
    flat = np.zeros(height * stride + 1, bool)
    flat[1:].reshape(height, stride)[:, :-1] = drawn
    edges = (flat[1:] != flat[:-1]).nonzero()[0]
    starts, ends = edges[::2], edges[1::2]
    # The runs of the row above that each run touches.
    firsts = ends.searchsorted(starts - stride).tolist()
    lasts = starts.searchsorted(ends - stride, "right").tolist()
    roots = list(range(len(starts)))
    for run, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        for above in range(first, last):
            while (parent := roots[above]) != above:
                roots[above], above = run, parent
            roots[above] = run
    for run in reversed(range(len(roots))):  # a parent always comes later
        roots[run] = roots[roots[run]]
    boxes: dict[int, list[int]] = {}
    for root, start, length in zip(roots, starts.tolist(), (ends - starts).tolist(), strict=True):
        left = start % stride
        if (box := boxes.get(root)) is None:
            bottom = int(starts[root]) // stride + 1
            boxes[root] = [length, start // stride, bottom, left, left + length]
            continue
        box[0] += length
        if left < box[3]:
            box[3] = left
        if left + length > box[4]:
            box[4] = left + length
    return sorted(map(Piece._make, boxes.values()), reverse=True)


def letter_of(pieces: Sequence[Piece], height: int, width: int) -> tuple[Piece | None, list[Piece]]:
    """The box around the largest piece and its dots, and the pieces that are left out."""
    bands = [_edges_holding(piece, height, width) for piece in pieces[:_MOST_PIECES]]
    inner = [piece for piece, edges in zip(pieces, bands, strict=False) if not edges]
    if not inner:
        return None, list(pieces)
    body = next((p for p in inner if not p.is_blot and 4 * p.span > inner[0].span), inner[0])
    pen = body.pen
    waiting = [
        piece
        for piece, edges in zip(pieces, bands, strict=False)
        if piece is not body
        and piece.area >= _SPECK_SHARE * pen**2
        and not (piece.is_blot and piece.area > body.area)
        and not any(_is_ruling(*edge, piece, body, height, width) for edge in edges)
    ]
    letter = body
    # Strokes join first. Dots then widen the reach no further, or specks would lead each other in.
    strokes = [piece for piece in waiting if 5 * piece.area > body.area]
    kept = {body}
    for group in (strokes, strokes, waiting):
        for piece in [each for each in group if each not in kept and _is_near(each, letter)]:
            letter = letter.joined(piece)
            kept.add(piece)
    return letter, [piece for piece in pieces if piece not in kept]


def _is_near(piece: Piece, letter: Piece) -> bool:
    span = max(8, letter.span)
    return (
        piece.rows_apart(letter) <= _ABOVE_OR_BELOW * span
        and piece.columns_apart(letter) <= _BESIDE * span
    )


def _edges_holding(piece: Piece, height: int, width: int) -> list[tuple[bool, bool]]:
    """The edges that it lies along or touches, each as (left or right, bottom or right)."""
    edges = []
    for upright, box, across, along in (
        (False, piece, height, width),
        (True, piece.turned(), width, height),
    ):
        strip = _EDGE_SHARE * across
        gap = strip if 4 * box.width > along else min(4, strip / 3)
        if box.bottom <= strip and box.top <= gap:
            edges.append((upright, False))
        if across - box.top <= strip and across - box.bottom <= gap:
            edges.append((upright, True))
    return edges


def _is_ruling(
    upright: bool, far: bool, piece: Piece, body: Piece, height: int, width: int
) -> bool:
    """Whether a piece along an edge is a bit of a form's box. In a tight crop, it is a dot."""
    if upright:
        piece, body, height, width = piece.turned(), body.turned(), width, height
    if piece.width > max(0.6 * width, 1.2 * body.width):
        return True
    room = body.top if far else height - body.bottom
    return room > _EDGE_SHARE * height and piece.rows_apart(body) > 0.3 * body.span


def inside_of(box: Piece, drawn: NDArray[np.bool_]) -> tuple[int, int, int, int] | None:
    """If a piece is a drawn rectangle, the left, top, right and bottom of what it holds."""
    whole = drawn[box.top : box.bottom, box.left : box.right]
    if min(whole.shape) < _SMALLEST_BOX:
        return None
    thick = max(2, box.span // 14)
    sides = whole[:thick], whole[-thick:], whole.T[:thick], whole.T[-thick:]
    if not all(np.count_nonzero(side.any(axis=0)) > 0.92 * side.shape[1] for side in sides):
        return None
    thick = min(thick + 1, min(whole.shape) // 3)
    return box.left + thick, box.top + thick, box.right - thick, box.bottom - thick
