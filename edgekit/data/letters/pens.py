"""Write a shape out again with some pen, and photograph it on some paper."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage.morphology import skeletonize

from edgekit.data.letters.shapes import SIDE, Shape
from edgekit.runtime.images import Pixels

Field = NDArray[np.float32]
_ROWS, _COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def written(shape: Shape, tremor: float, random: np.random.Generator) -> Field:
    """Ink from 0 to 1. `tremor` is how many pixels the hand strays by."""
    moved = [axis + tremor * _waves(4, random) for axis in (_ROWS, _COLUMNS)]
    bent = ndimage.map_coordinates(shape.astype(np.float32), moved, order=1) > 0.4
    path, depth = skeletonize(bent), ndimage.distance_transform_edt(bent)
    if not path.any():
        return shape.astype(np.float32)
    # A loop that the ink had filled stays a blob, and a dot is a little wider than a line.
    path |= depth > 1.25 * np.median(depth[path]) + 0.5
    pieces = ndimage.label(path, np.ones((3, 3)))[0]
    dots = np.bincount(pieces.ravel())[pieces] < 14
    path |= ndimage.binary_dilation(dots, iterations=int(random.integers(1, 3)))
    radius = 0.6 * 5 ** random.random() * (1 + 0.15 * _waves(5, random))
    ink = (radius + 0.5 - ndimage.distance_transform_edt(~path)).clip(0, 1)
    pressure = 1 - random.uniform(0, 0.25) * abs(_waves(8, random)).clip(0, 2)
    return np.asarray(ink * pressure, np.float32)


def photographed(ink: Field, random: np.random.Generator) -> bytes:
    """A JPEG: half the time a clean scan, and else shaded, grainy, blurred and maybe ruled."""
    grey, side, blur = 1 - ink, int(random.integers(40, SIDE)), 0.0
    if random.random() < 0.5:
        grey, blur = 1 - random.uniform(0.4, 0.9) * ink, random.uniform(0, 1.1)
        if random.random() < 0.3:
            across = _ROWS if random.random() < 0.7 else _COLUMNS
            at = random.choice([random.uniform(0, 6), random.uniform(0, SIDE)])
            line = abs(across - at + random.normal(0, 0.015) * across.T) < random.uniform(0.5, 1)
            grey = grey * (1 - random.uniform(0.1, 0.45) * line)
        grey = grey * random.uniform(0.55, 0.9) * (1 + 0.08 * _waves(2, random))
        grey = grey + random.normal(0, random.uniform(0, 0.02), grey.shape)
    pixels: Pixels = (255 * grey).clip(0, 255).astype(np.uint8)
    picture, file = Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(blur)), io.BytesIO()
    picture.resize((side, side)).save(file, "JPEG", quality=int(random.integers(60, 96)))
    return file.getvalue()


def tightly_cropped(scan: Pixels, random: np.random.Generator) -> Pixels:
    """A small scan of dark ink, enlarged to the edges, and half the time stretched as well."""
    picture = Image.fromarray(scan)
    box = Image.fromarray(scan < (255 + int(scan.min())) // 2).getbbox() or (0, 0, *picture.size)
    sides = np.subtract(box[2:], box[:2])
    scales = random.integers(28, 56) / sides
    scales = np.minimum(scales, scales.min() * random.choice([1, 1.7]))
    width, height = np.ceil(sides * scales).astype(int).tolist()
    pixels = np.asarray(picture.resize((width, height), box=box))
    return np.pad(pixels, 3, constant_values=255)


def _waves(count: int, random: np.random.Generator) -> Field:
    coarse = Image.fromarray(random.standard_normal((count, count), np.float32))
    return np.asarray(coarse.resize((SIDE, SIDE)))
