"""Tell ink from paper, whatever the light and whichever is the darker, and erase the ruling."""

import numpy as np
from PIL import Image, ImageFilter

from edgekit.runtime.images import Pixels

_MIN_CONTRAST = 16
_DARKEST_PAPER = 48
_EVEN_LIGHT = 24
_RULED_FROM = 40
"""In a smaller image, a letter's own baseline can't be told from ruling."""
_THICKEST_RULE = 0.03


def lift_ink(grey: Pixels, reach: int, tight: bool, keep_rules: bool = False) -> Pixels | None:
    """How much of the paper's light each pixel takes away, beyond the grain. None if blank.

    What is dark and `reach` pixels wide is shade. So is what lies along an edge, unless `tight`.
    """
    if min(grey.shape) < min(_RULED_FROM, max(grey.shape) / 5):
        return _lift_stroke(grey)
    if _ink_is_pale(grey):
        grey = ~grey
    paper = _paper(grey, reach, tight)
    depth = ~grey if paper is None else paper - grey
    grain = int((depths := _levels(depth))[len(depths) // 2])
    # The paper's level is that of its palest grain, so grain reaches twice its median depth.
    if int(depth.max()) - grain < max(_MIN_CONTRAST, 2 * grain):
        return None
    floor = np.uint8(3 * grain // 2)
    ink: Pixels = np.maximum(depth, floor) - floor if floor else depth
    if paper is not None:
        ink = (ink * (255 / np.maximum(paper, _DARKEST_PAPER).astype(np.float32))).astype(np.uint8)
    if not keep_rules:
        erase_rules(ink, max(_MIN_CONTRAST / 2, grain))
    return ink if int(ink.max()) >= max(_MIN_CONTRAST / 2, grain) else None


def erase_rules(ink: Pixels, faintest: float) -> None:
    if min(ink.shape) >= _RULED_FROM:
        for lines in (ink, ink.T):
            _erase_level_rules(lines, faintest)


def _lift_stroke(grey: Pixels) -> Pixels | None:
    """A tight crop of one stroke may be mostly ink. Its corners are the likeliest to be paper."""
    if grey[[0, 0, -1, -1], [0, -1, 0, -1]].mean() > grey.mean():
        grey = ~grey
    ink: Pixels = grey - grey.min()
    return ink if ink.max() >= 3 * _MIN_CONTRAST else None


def _ink_is_pale(grey: Pixels) -> bool:
    levels = _levels(grey)
    low, high = int(levels[len(levels) // 4]), int(levels[-1 - len(levels) // 4])
    darker, paler = low - int(grey.min()), int(grey.max()) - high
    if high - low + min(darker, paler) <= max(darker, paler) / 8:  # a clean scan
        return paler > darker
    # A shadow's edge strays from its surroundings both ways. A stroke does one way only.
    blur = ImageFilter.BoxBlur(max(2, min(8, max(grey.shape) // 8)))
    stray = grey.astype(np.float32) - np.asarray(Image.fromarray(grey).filter(blur))
    cubes = stray * stray * stray
    return float(cubes.sum()) > 0.15 * float(abs(cubes).sum())  # in doubt, ink is dark


def _levels(pixels: Pixels) -> Pixels:
    """Of every fourth pixel, in order."""
    sample = pixels[::2, ::2].flatten()
    sample.sort(kind="stable")  # which for bytes is a radix sort
    return sample


def _paper(grey: Pixels, reach: int, tight: bool) -> Pixels | None:
    """A closing: each pixel's level is the lowest of the palest in each square that holds it.

    In a tight crop with even light, squares reach only a little past the image. None is white.
    """
    palest = _slide(np.maximum, _framed(grey, reach - 1, reach - 1, 0), reach, reach)
    if palest.min() == 255:
        return None
    rows, columns = (min(3 * reach // 4, side - 1) for side in grey.shape)
    within = palest[rows : len(palest) - rows, columns : palest.shape[1] - columns]
    if tight and int(within.max()) - int(within.min()) <= _EVEN_LIGHT:
        palest = _framed(within, rows, columns, 255)
    return _slide(np.minimum, np.ascontiguousarray(palest), reach, reach)


def _framed(pixels: Pixels, rows: int, columns: int, level: int) -> Pixels:
    height, width = pixels.shape
    framed = np.full((height + 2 * rows, width + 2 * columns), level, np.uint8)
    framed[rows : rows + height, columns : columns + width] = pixels
    return framed


def _slide(pick: np.ufunc, pixels: Pixels, high: int, wide: int) -> Pixels:
    """`pick` over every whole window, by doubling. A flat array takes a third of the time."""
    height, width = pixels.shape
    values = pixels.ravel()
    for length, stride in ((high, width), (wide, 1)):
        done = 1
        while step := min(done, length - done):
            values = pick(values[: -step * stride], values[step * stride :])
            done += step
    return np.ndarray((height - high + 1, width - wide + 1), np.uint8, values, 0, (width, 1))


def _erase_level_rules(ink: Pixels, faintest: float) -> None:
    """Erase thin lines that run from side to side, but for where a stroke crosses them."""
    height, width = ink.shape
    if ink[:, 1].max() < faintest or ink[:, -2].max() < faintest:
        return
    thick = max(2, round(_THICKEST_RULE * max(height, width)))
    # A rule may slope, and have gaps.
    near = _slide(np.maximum, _framed(ink, thick, 1, 0), 2 * thick + 1, 3)
    levels = np.sort(near, axis=1, kind="stable")[:, width // 16]
    if not (ruled := levels >= faintest).any():
        return
    # What outlasts an opening is taller than a rule.
    tall = _slide(np.minimum, _framed(ink, thick + 1, 0, 0), thick + 2, 1)
    tall = _slide(np.maximum, tall, thick + 2, 1)
    band = _slide(np.maximum, _framed((levels * ruled)[:, None], thick, 0, 0), 2 * thick + 1, 1)
    rest = np.where((band == 0) | (ink > 1.5 * band + faintest), ink, tall)
    # A tight crop has no margin: there, the line is the letter's own.
    drawn = rest.max(axis=1) > max(faintest, rest.max() / 3)
    if not (drawn[:2].any() or drawn[-2:].any()) or band.max() < ink.max() / 2:
        ink[...] = rest
