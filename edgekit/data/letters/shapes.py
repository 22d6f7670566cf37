"""The shapes that a pen can follow: letters of fonts, small scans, and scribbles."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import interpolate, ndimage

from edgekit.data.published import HIJJA_LETTERS
from edgekit.runtime.errors import MissingDataError
from edgekit.runtime.images import Pixels
from edgekit.runtime.preprocess import Preprocessing

Shape: TypeAlias = NDArray[np.bool_]

SIDE = 96
_SPAN = 70
_FONT_FOLDERS = ("/usr/share/fonts", "~/.local/share/fonts", "~/Library/Fonts")
FONTS = {
    "fonts-kacst": ("KacstBook", "KacstNaskh", "KacstOffice", "KacstPen", "KacstLetter"),
    "fonts-farsiweb": ("nazli", "homa"),
    "fonts-hosny-amiri": ("Amiri-Regular", "Amiri-Slanted"),
    "fonts-lemonada": ("Lemonada-Light",),
    "fonts-noto-core": ("NotoNaskhArabic-Regular", "NotoSansArabic-Regular"),
}
"""Debian's package, and the files that are drawn from."""
# Hijja counts these as its letters too. Yeh is often written without its dots.
_SPELLINGS = {"أ": "ا", "إ": "ا", "ى": "ي", "ؤ": "ء", "ئ": "ء"}
_FORMS = ("<isolated>", "<final>", "<initial>", "<medial>")


def font_files() -> list[Path]:
    folders = (Path(folder).expanduser() for folder in _FONT_FOLDERS)
    found = {path.stem: path for folder in folders for path in folder.rglob("*.[ot]tf")}
    if absent := [package for package, names in FONTS.items() if not found.keys() >= set(names)]:
        raise MissingDataError(f"`letters` is drawn with fonts: install {' '.join(absent)}")
    return [found[name] for names in FONTS.values() for name in names]


def typed_letters(fonts: list[Path]) -> dict[tuple[str, bool], list[Shape]]:
    """Shapes by their label, and by whether they stand alone."""
    shapes = defaultdict(list)
    for path in fonts:
        font = ImageFont.truetype(path, 2 * SIDE, layout_engine=ImageFont.Layout.BASIC)
        missing = bytes(font.getmask("\uffff"))
        for character, label, form in _forms():
            if (glyph := font.getmask(character)).getbbox() and bytes(glyph) != missing:
                picture = Image.frombytes("L", glyph.size, bytes(glyph))
                shapes[label, form == "<isolated>"].append(_fitted(picture) > 100)
    return shapes


def _forms() -> Iterator[tuple[str, str, str]]:
    for character in map(chr, range(0xFE80, 0xFEF5)):
        form, code = unicodedata.decomposition(character).split()
        label = _SPELLINGS.get(letter := chr(int(code, 16)), letter)
        if label in HIJJA_LETTERS and form in _FORMS:
            yield character, label, form


def _fitted(picture: Image.Image) -> Pixels:
    picture = picture.crop(picture.getbbox())
    side = round(max(picture.size) * SIDE / _SPAN)
    x, y = (picture.width - side) // 2, (picture.height - side) // 2
    picture = picture.crop((x, y, x + side, y + side)).resize((SIDE, SIDE))
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(1)))  # a corner would grow a spur


def with_hasty_dots(shape: Shape, random: np.random.Generator) -> Shape:
    """Move a typed letter's dots, and often join two to a dash and three to a roof."""
    pieces, count = ndimage.label(shape)
    areas = np.bincount(pieces.ravel())[1:]
    if not 2 <= count <= 4 or np.sort(areas)[-2] > areas.max() / 4:
        return shape
    body = pieces == areas.argmax() + 1
    shift = random.normal(0, 2.5, 2)
    dots = ndimage.shift(shape & ~body, shift, order=0)
    if (depth := ndimage.distance_transform_edt(dots)).max() ** 2 * 8 * (count - 1) > dots.sum():
        dots = depth > depth.max() - 1.5  # round ones, unlike a hamza
    if count > 2 and random.random() < 0.6:
        numbers = [number for number in range(1, count + 1) if number != areas.argmax() + 1]
        centres = np.array(ndimage.center_of_mass(shape, pieces, numbers)) + shift
        centres += (centres - centres.mean(axis=0)) * random.uniform(0.2, 1)
        dots = _line(np.array(sorted(centres[:, ::-1].tolist())))
    return shape if (ndimage.binary_dilation(dots, iterations=4) & body).any() else body | dots


def traced(scan: Pixels) -> Shape:
    """A small scan's letter, large and with smooth edges."""
    ink = Preprocessing("letter", _SPAN + 10).stack([scan])[0, ..., 0]
    return np.pad(ink, (SIDE - len(ink)) // 2) > 70


def scribble(random: np.random.Generator) -> Shape:
    """Loops, zigzags or crossed lines."""
    shape, smooth = np.zeros((SIDE, SIDE), bool), random.random() < 0.6
    for _ in range(strokes := int(random.integers(1, 4))):
        count = int(random.integers(2, 9) if strokes > 1 else random.integers(7, 22))
        points = random.uniform(14, SIDE - 14, (count, 2))
        if random.random() < 0.3:
            points[:, int(random.integers(2))].sort()
        if smooth:
            curve = interpolate.CubicSpline(np.arange(count), points)
            points = curve(np.linspace(0, count - 1, 12 * count))
        shape |= _line(points)
    return shape


def _line(points: NDArray[np.float64]) -> Shape:
    page = Image.new("1", (SIDE, SIDE))
    ImageDraw.Draw(page).line(points.ravel().tolist(), 1, 3)
    return np.array(page)
