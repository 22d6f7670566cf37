"""Look for the letter in a small copy of an image, closer if need be, and cut it out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.runtime.errors import BLANK, ImageError
from edgekit.runtime.images import ImageLike, Pixels, decode, grey_pixels, level_table
from edgekit.runtime.letter.paper import lift_ink
from edgekit.runtime.letter.pieces import Piece, find_pieces, inside_of, letter_of

_WIDEST_STROKE = 0.3
"""As a share of the image's longer side."""
_FINEST_REACH = 7
_DRAWN_SHARE = 0.2
"""Of the strongest ink, from which a pixel counts as drawn."""
_MARGIN_SHARE = 0.12
_MARGIN_PIXELS = 5
"""So a tiny letter stays smaller than a large one, which is a clue, and less blurred."""
_LONGEST_VIEW = 1024
_MOST_SHRINKING = 8
_SMALLEST_LETTER = 7


class _Found(NamedTuple):
    ink: Pixels
    letter: Piece
    x: int = 0
    y: int = 0
    """Where `ink` starts in the picture."""


def frame_letter(image: ImageLike, size: int) -> bytes:
    """Bright ink on black, `size` pixels a side."""
    for channel in (None, 0, 1, 2):  # ink as bright as its paper shows in one colour alone
        if found := _look(image, channel, size):
            return _cut_out(found.ink, found.letter, size)
    raise ImageError(BLANK)


def _look(image: ImageLike, channel: int | None, size: int) -> _Found | None:
    picture, drafted = _decoded(image, channel, 2 * size)
    # By a power of two, as a JPEG is decoded, so that other formats give the same view.
    shrink = 1 << max(0, (min(picture.size) // (2 * size)).bit_length() - 1)
    shrink = max(min(shrink, _MOST_SHRINKING // drafted), -(-max(picture.size) // _LONGEST_VIEW))
    if not (found := _find(picture.reduce(shrink) if shrink > 1 else picture)):
        return None
    letter, scale = found.letter, shrink * drafted
    if scale > 1 and letter.span < 0.7 * size:
        finer = max(1, scale * letter.span // (2 * size))
        if drafted > finer:
            picture, drafted = _decoded(image, channel, min(picture.size) * drafted // finer)
        room = letter.span // 2 + 3
        box = letter.left - room, letter.top - room, letter.right + room, letter.bottom + room
        corners = (np.add(box, (found.x, found.y) * 2) * scale // drafted).clip(0, picture.size * 2)
        x0, y0, x1, y1 = corners.tolist()
        shrink = max(1, finer // drafted)
        if closer := _find(picture.crop((x0, y0, x1, y1)).reduce(shrink)):
            found, scale = closer, shrink * drafted
    is_speck = found.letter.span * scale < min(_SMALLEST_LETTER, min(picture.size) * drafted / 20)
    return None if is_speck else found


def _decoded(image: ImageLike, channel: int | None, side: int) -> tuple[Image.Image, int]:
    picture, drafted = decode(image, 1 if channel is None else 3, side)
    return picture if channel is None else picture.getchannel(channel), drafted


def _find(picture: Image.Image, boxes: int = 2, tight: bool = False) -> _Found | None:
    if not (lifted := _lift(grey_pixels(picture), tight)):
        return None
    ink, drawn = lifted
    pieces = find_pieces(drawn)
    for inside in filter(None, (inside_of(piece, drawn) for piece in pieces[: 3 * bool(boxes)])):
        found = _find(picture.crop(inside), boxes - 1)
        return found and found._replace(x=found.x + inside[0], y=found.y + inside[1])
    letter, others = letter_of(pieces, *ink.shape)
    # Ink that reaches the edge may be a tight crop, whose strokes also run along the edge.
    edge = letter and min(
        letter.top, letter.left, picture.height - letter.bottom, picture.width - letter.right
    )
    if not edge and not tight and (whole := _find(picture, boxes, tight=True)):
        return whole
    if letter is None:
        return None
    own = ink[letter.top : letter.bottom, letter.left : letter.right].copy()
    for piece in others:
        ink[max(0, piece.top - 1) : piece.bottom + 1, max(0, piece.left - 1) : piece.right + 1] = 0
    ink[letter.top : letter.bottom, letter.left : letter.right] = own
    return _Found(ink, letter)


def _lift(grey: Pixels, tight: bool) -> tuple[Pixels, NDArray[np.bool_]] | None:
    """The ink, and what of it is drawn. A broad pen is allowed for, unless that lets haze in."""
    reach = max(4, int(_WIDEST_STROKE * max(grey.shape)))
    while (ink := lift_ink(grey, reach, tight)) is not None:
        top, reach = int(ink.max()), reach // 3
        drawn = ink > int(_DRAWN_SHARE * top)
        if reach < _FINEST_REACH or np.count_nonzero(drawn) <= 4 * np.count_nonzero(ink > top // 2):
            return ink, drawn
    return None


def _cut_out(ink: Pixels, letter: Piece, size: int) -> bytes:
    side = round(letter.span * (1 + _MARGIN_SHARE)) + _MARGIN_PIXELS
    x, y = (letter.left + letter.right - side) // 2, (letter.top + letter.bottom - side) // 2
    top, left = max(0, -y), max(0, -x)
    shown, square = ink[y + top : y + side, x + left : x + side], np.zeros((side, side), np.uint8)
    square[top : top + len(shown), left : left + shown.shape[1]] = shown
    picture = Image.frombuffer("L", (side, side), square, "raw", "L", 0, 1)
    content = picture.resize((size, size), Image.Resampling.BICUBIC).tobytes()
    # A thin line fades as it shrinks, and a dot doesn't. So the strongest ink is no guide.
    levels = np.sort(np.frombuffer(content, np.uint8), kind="stable")
    return content.translate(level_table(0, max(1, levels.item(-size), levels.item(-1) // 2)))
