"""An image with each letter that was read boxed and named."""

from itertools import cycle

from PIL import Image, ImageDraw, ImageFont

from edgekit.runtime.images import ImageLike, decode
from edgekit.runtime.names import latin_name
from edgekit.words.reader import Reading

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#a0408a")
_LETTER_PIXELS = 90
_ROW = 14


def segmentation(image: ImageLike, reading: Reading) -> Image.Image:
    """Cropped to the writing. Names are Latin, as no font with Arabic need be there."""
    picture, _ = decode(image, 3, 2**20)
    lefts, tops, rights, bottoms = zip(*(each.box for each in reading.letters), strict=True)
    room = (max(bottoms) - min(tops)) // 4 + 2
    x, y = max(0, min(lefts) - room), max(0, min(tops) - room)
    picture = picture.crop(
        (x, y, min(picture.width, max(rights) + room), min(picture.height, max(bottoms) + room))
    )
    scale = min(
        _LETTER_PIXELS * (len(lefts) + 1) / picture.width, 4 * _LETTER_PIXELS / picture.height
    )
    picture = picture.resize(
        (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    )
    page = Image.new(
        "RGB",
        (picture.width + _LETTER_PIXELS, picture.height + _ROW * (len(_COLOURS) + 1)),
        "white",
    )
    page.paste(picture)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default()
    for each, (row, colour) in zip(reading.letters, cycle(enumerate(_COLOURS))):
        left, top, right, bottom = (
            (at - start) * scale for at, start in zip(each.box, (x, y) * 2, strict=True)
        )
        pen.rectangle((left, top, right, bottom), outline=colour, width=2)
        name = latin_name(each.letter).replace(" with", ",").removesuffix(" above")
        pen.text(
            (left, picture.height + _ROW * (row + 0.5)),
            f"{name} {each.confidence:.0%}",
            colour,
            font,
        )
    return page
