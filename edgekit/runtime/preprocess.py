"""From any image to the pixels that a model takes. Training and the device both call this.

A kind is part of the bundle format: weights depend on it, so its output never changes.
New behaviour gets a new kind.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from edgekit.runtime.errors import BLANK, ImageError
from edgekit.runtime.images import ImageLike, Pixels, level_table, read_pixels
from edgekit.runtime.letter.framing import frame_letter
from edgekit.runtime.letter.pieces import thickened

Kind = Literal["ink", "letter", "photo"]

MAX_SIZE = 1024
_MIN_CONTRAST = 24
_INK_LEVEL = 48
_FAINT = bytes(range(_INK_LEVEL))
_STRAY_SHARE = 0.025
_ARRAY, _UINT8 = np.ndarray, np.dtype(np.uint8)
# How much of its frame a character spans in the data sets; outside this it is framed anew.
_USUAL_SPAN = (0.25, 0.9)
_REFRAMED_SPAN = 0.6


@dataclass(frozen=True)
class Preprocessing:
    """`ink` gives bright writing on black, whichever way round it came. `letter` also clears
    shade, ruling and specks, and crops to what is left. `photo` only resizes.
    """

    kind: Kind
    size: int
    channels: Literal[1, 3] = 1
    width: int | None = None
    """Of a photo that is not square. `size` is then its height."""

    def __post_init__(self) -> None:
        for side in (side for side in self.shape[:2] if not 8 <= side <= MAX_SIZE):
            raise ValueError(f"size must be from 8 to {MAX_SIZE} pixels, not {side}")
        if self.kind != "photo" and (self.channels != 1 or self.width):
            raise ValueError(f"{self.kind} is grey and square")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.width or self.size, self.channels

    @property
    def name(self) -> str:
        return f"{self.kind}-{'x'.join(map(str, self.shape))}"

    def stack(self, images: Iterable[ImageLike]) -> Pixels:
        """The inputs for several images, (N, H, W, C)."""
        content = bytearray().join(map(self.apply, images))
        return np.frombuffer(content, np.uint8).reshape(-1, *self.shape)

    def apply(self, image: ImageLike) -> bytes:
        """Return the model's input: one byte a value, laid out as `shape`."""
        size = self.size
        if self.kind != "ink":
            if self.kind == "letter":
                return frame_letter(image, size)
            width = self.width or size
            pixels = read_pixels(image, self.channels, 8 * max(size, width))
            return _resize(pixels, size, width).tobytes()
        if type(image) is _ARRAY and image.dtype is _UINT8 and image.shape == (size, size):
            pixels = image
        elif (pixels := read_pixels(image, 1, 8 * size)).shape != (size, size):
            return _clear_grain(_stretch(_resize(_frame(_lift_ink(pixels)), size, size)))
        raw = pixels.tobytes()
        marks = raw.translate(None, b"\0")
        # On clean ink on black, the general case would do just this, in ten times the time.
        if 2 * len(marks) < len(raw):
            if 255 not in marks and (top := max(marks, default=0)) >= _MIN_CONTRAST:
                table = level_table(0, top)
                raw, marks = raw.translate(table), marks.translate(table)
            if 255 in marks and 2 * len(marks.translate(None, _FAINT)) >= len(marks):
                return raw
        return _clear_grain(_lift_ink(pixels))


def ink_levels(pixels: Pixels) -> tuple[int, int]:
    """Return the grey levels of the paper and of the strongest ink."""
    counts = np.bincount(pixels.ravel(), minlength=256)
    present = counts.nonzero()[0]
    paper = int(counts.cumsum().searchsorted(pixels.size // 2, side="right"))
    darker, brighter = paper - int(present[0]), int(present[-1]) - paper
    # Grain and shade reach about as far on both sides of the paper's level; ink only on one.
    if max(darker, brighter) < max(_MIN_CONTRAST, 1.25 * min(darker, brighter)):
        raise ImageError(BLANK)
    return paper, paper - darker if darker > brighter else paper + brighter


def _lift_ink(pixels: Pixels) -> Pixels:
    """Map the paper to 0 and the strongest ink to 255."""
    return _map_levels(pixels, *ink_levels(pixels))


def _map_levels(pixels: Pixels, black: int, white: int) -> Pixels:
    mapped = pixels.tobytes().translate(level_table(black, white))
    return np.frombuffer(mapped, np.uint8).reshape(pixels.shape)


def _frame(ink: Pixels) -> Pixels:
    """Cut a square around the ink. Its size in the frame is a clue, so keep that if it is usual."""
    rows, columns = ((ink.max(axis=axis) > 127).nonzero()[0] for axis in (1, 0))
    top, bottom, left, right = (
        int(rows[0]),
        int(rows[-1]) + 1,
        int(columns[0]),
        int(columns[-1]) + 1,
    )
    span, side = max(bottom - top, right - left), max(ink.shape)
    if not _USUAL_SPAN[0] <= span / side <= _USUAL_SPAN[1]:
        side = round(span / _REFRAMED_SPAN)
    x, y = (left + right - side) // 2, (top + bottom - side) // 2
    return np.asarray(Image.fromarray(ink).crop((x, y, x + side, y + side)))


def _resize(pixels: Pixels, height: int, width: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.HAMMING))


def _stretch(ink: Pixels) -> Pixels:
    """Restore the contrast that thin strokes lose when they shrink, and make the paper black."""
    grain, top = int(np.partition(ink.ravel(), ink.size // 2)[ink.size // 2]), int(ink.max())
    return _map_levels(ink, grain if 4 * grain < top else 0, max(1, top))


def _clear_grain(ink: Pixels) -> bytes:
    """If many faint marks lie away from the strokes, drop all that are no stronger than those.

    They are grain or JPEG ripples, and a model that learned from clean scans takes them for ink.
    """
    strong = ink >= _INK_LEVEL
    if np.count_nonzero(ink) > 2 * np.count_nonzero(strong):
        near = thickened(strong)
        if np.count_nonzero(strays := ink[~near]) > _STRAY_SHARE * ink.size:
            ink = ink * (ink > strays.max())
    return ink.tobytes()
