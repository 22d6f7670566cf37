"""Pictures of words, in a font that the word model never saw."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from support import require

from edgekit.data.letters.shapes import font_files
from edgekit.data.words.glyphs import FORMS
from edgekit.data.words.writing import forms_of
from edgekit.runtime.errors import MissingDataError

CELL = 110


def font_file():
    try:
        return next(each for each in font_files() if each.stem == "NotoNaskhArabic-Regular")
    except MissingDataError as error:
        require(False, str(error))


@cache
def _font(size):
    return ImageFont.truetype(font_file(), size, layout_engine=ImageFont.Layout.BASIC)


def _shaped(text):
    return "   ".join("".join(FORMS[f] for f in forms_of(word)) for word in text.split())[::-1]


def joined(text, size=70):
    font, shaped = _font(size), _shaped(text)
    page = Image.new("L", (int(font.getlength(shaped)) + size, 2 * size), 255)
    ImageDraw.Draw(page).text((size // 2, size), shaped, 0, font, "lm")
    return page


def in_boxes(cells, ruled=False):
    """A cell holds a letter, lam with alef, or a space."""
    page = Image.new("L", (CELL * len(cells) + 40, CELL + 40), 255)
    pen = ImageDraw.Draw(page)
    for index, cell in enumerate(reversed(cells)):
        left = 20 + index * CELL
        pen.text((left + CELL // 2, 15 + CELL // 2), _shaped(cell), 0, _font(60), "mm")
        if ruled:
            pen.rectangle((left, 20, left + CELL + 1, 20 + CELL), outline=40, width=2)
    return page


def photographed(picture):
    """Blue ink on shaded, grainy paper."""
    paper = np.asarray(picture)[..., None] / 255
    colours = paper * (235, 230, 215) + (1 - paper) * (40, 60, 150)
    shade = np.linspace(0.55, 1, picture.width)[:, None]
    grain = np.random.default_rng(0).normal(0, 3, colours.shape)
    return Image.fromarray((colours * shade + grain).clip(0, 255).astype(np.uint8))
