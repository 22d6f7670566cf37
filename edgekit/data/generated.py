"""Images that edgekit draws itself: letters for tests and trials, and probes for bundles."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from edgekit.data.samples import VALIDATION_SHARE, Source, hold_out, sample
from edgekit.runtime.images import Pixels, as_png
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import Progress

_Points = tuple[tuple[float, float], ...]


class _Glyph(NamedTuple):
    stroke: _Points
    """Corners of one pen stroke, in a frame from -1 to 1, with y downwards."""
    dots: _Points = ()


_BOWL = ((0.5, -0.15), (0.55, 0.2), (0, 0.22), (-0.55, 0.2), (-0.5, -0.15))
_HOOK = ((-0.3, -0.3), (-0.1, -0.45), (0.6, -0.3), (-0.3, -0.15), (-0.4, 0.5), (0.35, 0.55))
_ANGLE = ((-0.05, -0.3), (0.35, 0.15), (0.25, 0.3), (-0.3, 0.28))
_TAIL = ((0.15, -0.2), (0.28, 0.2), (0, 0.45), (-0.35, 0.45))
_GLYPHS = {
    "ا": _Glyph(((0, -0.6), (0.02, 0), (0, 0.6))),
    "ب": _Glyph(_BOWL, ((0, 0.5),)),
    "ت": _Glyph(_BOWL, ((-0.15, -0.35), (0.15, -0.35))),
    "ح": _Glyph(_HOOK),
    "خ": _Glyph(_HOOK, ((0, -0.68),)),
    "د": _Glyph(_ANGLE),
    "ز": _Glyph(_TAIL, ((0.1, -0.5),)),
    "ل": _Glyph(((0.3, -0.65), (0.33, 0.2), (0.25, 0.55), (-0.35, 0.55), (-0.3, 0.1))),
}
LABELS = tuple(_GLYPHS)
_CUP = ((0.4, -0.15), (0.45, 0.45), (0, 0.55), (-0.45, 0.45), (-0.4, -0.15))
_LOOP = ((0.25, 0.05), (-0.15, 0), (-0.1, -0.4), (0.3, -0.35), (0.25, 0.35), (-0.35, 0.55))
_GLYPHS |= {
    "ث": _Glyph(_BOWL, ((-0.15, -0.3), (0.15, -0.3), (0, -0.55))),
    "ج": _Glyph(_HOOK, ((0.1, 0.2),)),
    "ذ": _Glyph(_ANGLE, ((-0.1, -0.58),)),
    "ر": _Glyph(_TAIL),
    "ن": _Glyph(_CUP, ((0, -0.35),)),
    "ى": _Glyph(
        ((0.5, -0.35), (0, -0.35), (0, 0), (0.55, 0.15), (0.1, 0.55), (-0.55, 0.4), (-0.45, 0))
    ),
    "و": _Glyph(_LOOP),
    "ي": _Glyph(_BOWL, ((-0.15, 0.5), (0.15, 0.5))),
}
_CANVAS = 128


def draw_letter(label: str, random: np.random.Generator, size: int = 32) -> Pixels:
    """One handwriting-like letter, white on black."""
    stroke, dots = _GLYPHS[label]
    slant = np.eye(2) * random.uniform(0.8, 1.1) + random.normal(0, 0.07, (2, 2))
    corners = np.array(stroke + dots) + random.normal(0, 0.025, (len(stroke + dots), 2))
    corners = (corners @ slant + random.normal(0, 0.04, 2) + 1) * _CANVAS / 2
    line = corners[: len(stroke)]
    for _ in range(3):  # Chaikin's corner cutting
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], 1)
        line = np.vstack([line[:1], cuts.reshape(-1, 2), line[-1:]])
    page = Image.new("L", (_CANVAS, _CANVAS))
    pen, width = ImageDraw.Draw(page), int(random.integers(8, 11))
    pen.line(line.ravel().tolist(), 255, width, "curve")
    for centre in corners[len(stroke) :]:
        pen.ellipse([*(centre - 0.7 * width), *(centre + 0.7 * width)], 255)
    return np.asarray(page.resize((size, size), Image.Resampling.BOX))


def letters(progress: Progress) -> Source:
    """1,600 letters of eight kinds, the same every time."""
    return _drawn("generated", LABELS)


def other_letters(progress: Progress) -> Source:
    """As many of eight other kinds, to pretrain on."""
    return _drawn("generated-other", tuple(label for label in _GLYPHS if label not in LABELS))


def _drawn(name: str, labels: tuple[str, ...]) -> Source:
    random = np.random.default_rng(0)
    drawn = [
        sample(f"letter {index}", draw_letter(label, random), label)
        for index, label in enumerate(labels * 200)
    ]
    train, validation = hold_out(drawn[320:], VALIDATION_SHARE)
    ink = Preprocessing("ink", 32)
    return Source(name, labels, train, validation, drawn[:320], True, ink)


def probe_files(preprocessing: Preprocessing) -> dict[str, bytes]:
    """Images to check a bundle with. They come from no data set, so they give none of it away."""
    return {f"probes/{n}.png": as_png(each) for n, each in enumerate(_probes(preprocessing))}


def _probes(preprocessing: Preprocessing) -> list[Image.Image]:
    random, size = np.random.default_rng(1), preprocessing.size
    if preprocessing.kind != "photo":
        return [Image.fromarray(draw_letter(label, random, size)) for label in LABELS]
    blots = random.integers(0, 256, (len(LABELS), 4, 4, 3), np.uint8)
    mode = "L" if preprocessing.channels == 1 else "RGB"
    return [Image.fromarray(blot).resize((size, size)).convert(mode) for blot in blots]
