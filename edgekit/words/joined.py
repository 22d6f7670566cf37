"""Joined-up writing, read by a net that names a symbol, or nothing, at each step along the line."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.runtime.bundle import WORDS
from edgekit.runtime.classifier import Classifier
from edgekit.runtime.engines import Backend, installed_package
from edgekit.runtime.errors import ImageError
from edgekit.runtime.images import Pixels, level_table
from edgekit.words.decoding import Chances
from edgekit.words.page import Page

HEIGHT = 48
MARGIN = 2
STRIDE = 4
TILE = 256
"""The width that the exported model takes. A longer line goes in overlapping parts."""
MAX_WIDTH = 200 * HEIGHT
_OVERLAP = 32
_LEAD = 6
_STRAIGHTENED_FROM = 7


class Steps(NamedTuple):
    chances: Chances
    edges: NDArray[np.float64]
    """The page's column at which each step starts, from the right, and the last one's end."""


def model_file(backend: Backend) -> str:
    return f"line.int8.{backend}"


class LineModel:
    def __init__(self, backend: Backend | None = None, threads: int = 1) -> None:
        backend = backend or ("tflite" if installed_package("tflite") else "onnx")
        content = (WORDS / model_file(backend)).read_bytes()
        self._run = Classifier(backend, content, (HEIGHT, TILE, 1), threads).one

    def steps(self, page: Page) -> Steps:
        line, scale = normalised(page)
        count, kept = -(-line.shape[1] // STRIDE), TILE - 2 * _OVERLAP
        padded, parts = np.pad(line, ((0, 0), (0, TILE))), []
        for start in range(0, max(1, line.shape[1] - 2 * _OVERLAP), kept):
            chances = self._run(padded[:, start : start + TILE].tobytes())[0]
            rim, is_last = _OVERLAP // STRIDE, start + TILE >= line.shape[1]
            parts.append(chances[rim if start else 0 : None if is_last else -rim])
        edges = page.extent.left + (np.arange(count + 1) * STRIDE - _LEAD) / scale
        return Steps(np.concatenate(parts)[:count][::-1], edges[::-1])


def normalised(page: Page) -> tuple[Pixels, float]:
    """The line at the model's height, and how many times wider that made it."""
    extent = page.extent
    picture = Image.fromarray(page.ink[extent.window])
    if picture.width > _STRAIGHTENED_FROM * picture.height:
        picture = _straightened(picture)
    # A flat word, with no tall letter, must not grow beyond all measure.
    scale = (HEIGHT - 2 * MARGIN) / max(picture.height, min(picture.width, page.pieces[0].span) / 8)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    if width > MAX_WIDTH:
        raise ImageError(f"the line is over {MAX_WIDTH // HEIGHT} times as long as high: cut it up")
    kind = Image.Resampling.HAMMING if scale < 1 else Image.Resampling.BICUBIC
    small = np.asarray(picture.resize((width, height), kind))
    strong = max(1, int(np.sort(small, axis=None, kind="stable")[-max(1, width // 2)]))
    small = np.frombuffer(small.tobytes().translate(level_table(0, strong)), np.uint8)
    top = (HEIGHT - height) // 2
    line = np.pad(small.reshape(height, width), ((top, HEIGHT - height - top), (_LEAD, _LEAD)))
    return line, width / picture.width


def _straightened(picture: Image.Image) -> Image.Image:
    """Shear a sloping line level, which leaves each column where it was."""
    rows, columns = (np.asarray(picture) > 64).nonzero()
    slope = float(np.polyfit(columns, rows, 1)[0])
    room = round(abs(slope) * picture.width)
    shear = (1, 0, 0, slope, 1, -room * (slope > 0))
    size = picture.width, picture.height + room
    level = picture.transform(size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)
    _, top, _, bottom = level.getbbox() or (0, 0, *size)
    return level.crop((0, top, picture.width, bottom)) if bottom - top < picture.height else picture
