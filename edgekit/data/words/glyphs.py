"""Letters in their positional forms, each as the path of a pen: from fonts and from scans."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageFont
from scipy import ndimage
from skimage.morphology import skeletonize

from edgekit.runtime.images import Pixels
from edgekit.words.alphabet import LETTERS

Points: TypeAlias = NDArray[np.complex64]
"""x + iy, with y downwards from the line that letters join on."""

ALEF = 48
"""The height of an alef, in the units of `Points`."""
DOTS = dict.fromkeys("بجخذزضظغفن", 1) | dict.fromkeys("تقية", 2) | dict.fromkeys("ثش", 3)
_LOOPED = "صضطظفقموه"
_FONT_PIXELS = 110
_ENLARGED = 4
_TOUCHING = np.ones((3, 3))
_JOINS = {
    "<isolated>": (False, False),
    "<initial>": (False, True),
    "<medial>": (True, True),
    "<final>": (True, False),
}


class Form(NamedTuple):
    text: str
    """A letter, or lam with an alef."""
    after: bool
    """Whether it joins the letter before it, on its right."""
    before: bool


class Glyph(NamedTuple):
    body: Points
    marks: Points


Hand: TypeAlias = dict[Form, list[Glyph]]


def _presentation_forms() -> Iterator[tuple[Form, str]]:
    for character in map(chr, range(0xFE80, 0xFEFD)):
        kind, *codes = unicodedata.decomposition(character).split()
        yield Form("".join(chr(int(code, 16)) for code in codes), *_JOINS[kind]), character


FORMS = dict(_presentation_forms())


def typed(path: Path) -> Hand:
    font = ImageFont.truetype(path, _FONT_PIXELS, layout_engine=ImageFont.Layout.BASIC)
    missing = bytes(font.getmask("\uffff"))

    def traced(character: str) -> Glyph | None:
        mask, (_, top) = font.getmask2(character, anchor="ls")
        if not mask.getbbox() or bytes(mask) == missing:
            return None
        picture = Image.fromarray(
            np.pad(np.frombuffer(bytes(mask), np.uint8).reshape(mask.size[::-1]), 4)
        )
        return _traced(np.asarray(picture.filter(ImageFilter.GaussianBlur(1))) > 100, top - 4)

    # Some fonts have an isolated form only under the letter's plain code.
    plain = {Form(letter, False, False): letter for letter in LETTERS}
    found = {
        form: glyph for form, code in (*plain.items(), *FORMS.items()) if (glyph := traced(code))
    }
    line = float(np.median(found[Form("ب", True, True)].body.imag))
    scale = ALEF / float(np.ptp(found[Form("ا", False, False)].body.imag))
    return {
        form: [Glyph(*((part - 1j * line) * scale for part in glyph))]
        for form, glyph in found.items()
    }


def scanned(scans: Iterable[tuple[Form, Pixels]], fonts: list[Hand]) -> Hand:
    """From small scans of bright ink. Fonts tell each form's size, and its place on the line."""
    found = defaultdict(list)
    for form, ink in scans:
        picture = Image.fromarray(ink)
        if box := Image.fromarray(ink > 40).getbbox():
            picture = picture.crop((box[0] - 1, box[1] - 1, box[2] + 1, box[3] + 1))
            large = picture.resize((picture.width * _ENLARGED, picture.height * _ENLARGED))
            shape = _with_loops(np.asarray(large) > 0.27 * ink.max())
            if _is_whole(form, shape, glyph := _traced(shape, 0)):
                found[form].append(glyph)
    return {form: list(_like(glyphs, form, fonts)) for form, glyphs in found.items()}


def _is_whole(form: Form, shape: NDArray[np.bool_], glyph: Glyph) -> bool:
    """Whether tracing kept its stroke in one piece, and its loop and its dots."""
    body, marks = glyph
    if len(body) <= max(12, 1.5 * len(marks)):
        return False
    if form.text in _LOOPED and ndimage.binary_fill_holes(shape).sum() == shape.sum():
        return False
    if form.text not in DOTS and form.text not in "أإ":
        return not len(marks) or form.text in "طكؤئ"
    if not len(marks):
        return False
    level = marks.imag.mean()
    return bool(level > body.imag.min() + 4 if form.text in "بجيإ" else level < body.imag.mean())


def _with_loops(shape: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Hollow out what is far thicker than the pen: in so small a scan, a loop fills up."""
    depth = ndimage.distance_transform_edt(shape)
    pen = 1.2 * shape.sum() / max(1, np.count_nonzero(depth == 1))
    return shape & (depth < 1.45 * pen + 0.5)  # type: ignore[no-any-return]


def _like(glyphs: list[Glyph], form: Form, fonts: list[Hand]) -> Iterator[Glyph]:
    models = [font[form][0].body for font in fonts if form in font]
    line = np.median([-body.imag.min() / max(1, np.ptp(body.imag)) for body in models])
    usual = np.median([_size(body) for body in models])
    # Children draw long joining strokes, so a joined form's own size is the better guide.
    usual = np.sqrt(usual * np.median([_size(glyph.body) for glyph in glyphs]))
    for glyph in glyphs:
        scale = usual / _size(glyph.body)
        if 0.6 < scale < 2.2 and np.ptp(glyph.body.imag) * scale > 7:
            shift = 1j * (glyph.body.imag.min() + line * np.ptp(glyph.body.imag))
            yield Glyph(*(((part - shift) * scale).astype(np.complex64) for part in glyph))


def _size(body: Points) -> float:
    return float(np.hypot(np.ptp(body.real), np.ptp(body.imag)))


def _traced(shape: NDArray[np.bool_], top: int) -> Glyph:
    pieces = ndimage.label(shape, _TOUCHING)[0]
    rows, columns = skeletonize(shape).nonzero()
    points, owners = (columns + 1j * (rows + top)).astype(np.complex64), pieces[rows, columns]
    in_body = owners == np.bincount(owners, minlength=1).argmax()
    return Glyph(points[in_body], points[~in_body])
