"""The `letter` kind of preprocessing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw
from scipy import ndimage
from support import encoded

from edgekit import ImageError
from edgekit.data.generated import draw_letter
from edgekit.runtime.letter.pieces import Piece, find_pieces
from edgekit.runtime.preprocess import Preprocessing

LETTER = Preprocessing("letter", 32)


def ink_of(label, side=160):
    return draw_letter(label, np.random.default_rng(3), side) / 255


def photo(ink, paper=1.0, grain=0):
    noise = np.random.default_rng(0).normal(0, grain, ink.shape)
    return (255 * paper * (1 - 0.8 * ink) + noise).clip(0, 255).astype(np.uint8)


def marked(ink, *lines, width=2, level=0.5):
    page = Image.new("F", ink.shape[::-1])
    for line in lines:
        ImageDraw.Draw(page).line(line, level, width)
    return np.maximum(ink, page)


def coloured(ink, pen, paper):
    return (ink[..., None] * pen + (1 - ink[..., None]) * paper).astype(np.uint8)


def on_page(ink, height, width):
    return np.pad(ink, ((height // 9, height), (width, width // 7)))


def tight(ink):
    rows, columns = (ink > 0.3).nonzero()
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def on_table(ink):
    return np.pad(photo(np.pad(ink, 200), 0.9), 260, constant_values=40)


def on_a_turned_page(ink):
    page = Image.fromarray(photo(np.zeros((1500, 1500)), 0.9, 3)).rotate(7, fillcolor=50)
    page.paste(Image.fromarray(photo(ink / 2, 0.9, 3)), (600, 700))
    return np.pad(page, ((200, 0), (0, 150)), constant_values=50)


def under_a_soft_shadow(ink):
    rows, columns = np.ogrid[-580:580, -580:580]
    return photo(np.pad(ink, 500), 0.9 - 0.3 * np.exp(-(rows**2 + (columns - 60) ** 2) / 150**2), 3)


def beside_a_stain(ink):
    page = Image.fromarray(photo(np.pad(ink, 500), 0.9))
    ImageDraw.Draw(page).ellipse((100, 100, 330, 300), 90)
    return page


RAMP = np.linspace(0.45, 1, 160)
CONDITIONS = {
    "pale on dark": lambda ink: 255 - photo(ink),
    "uneven light": lambda ink: photo(ink, RAMP, 3),
    "chalk in uneven light": lambda ink: 255 - photo(ink, RAMP, 3),
    "a hard shadow": lambda ink: photo(ink, np.where(RAMP < 0.7, 0.5, 0.95), 3),
    "pencil": lambda ink: photo(ink / 4, 0.8, 2),
    "yellow on white": lambda ink: coloured(ink, (255, 240, 0), (255, 255, 255)),
    "red on as bright a green": lambda ink: coloured(ink, (255, 0, 0), (0, 130, 0)),
    "ruled paper": lambda ink: photo(marked(ink, *((0, y, 160, y + 2) for y in (20, 80, 140)))),
    "squared paper": lambda ink: photo(marked(ink, (0, 85, 160, 85), (60, 0, 60, 160), level=0.3)),
    "a form's box": lambda ink: photo(marked(ink, (4, 4, 155, 4, 155, 155, 4, 155, 4, 4), level=1)),
    "a box well inside": lambda ink: photo(
        marked(np.pad(ink, 40), (35, 35, 205, 37, 203, 205, 33, 203, 35, 35), level=1)
    ),
    "pencil in uneven light": lambda ink: photo(ink / 3, RAMP, 2),
    "bits of a box": lambda ink: photo(marked(ink, (0, 1, 110, 1), (158, 90, 158, 130), level=1)),
    "specks": lambda ink: photo(marked(ink, (9, 60, 10, 60), (140, 150, 141, 150), level=1)),
    "tightly cropped": lambda ink: photo(tight(ink)),
    "in a corner of a page": lambda ink: photo(on_page(ink, 2000, 1400)),
    "the same as a JPEG": lambda ink: encoded(photo(on_page(ink, 2400, 3200), 0.8, 4), "JPEG"),
    "a page on a dark table": on_table,
    "a turned page": on_a_turned_page,
    "a soft shadow": under_a_soft_shadow,
    "a stain": beside_a_stain,
}


def likeness(first, second):
    """Of the blurred inputs, so that a shift of half a pixel counts for little."""
    blurred = (ndimage.gaussian_filter(LETTER.stack([i])[0] / 1.0, 1.5) for i in (first, second))
    return np.corrcoef(*(each.ravel() for each in blurred))[0, 1]


@pytest.mark.parametrize("label", ["ت", "خ", "ا"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_letter_comes_out_as_from_a_clean_scan(condition, label):
    ink = ink_of(label)
    assert likeness(CONDITIONS[condition](ink), photo(ink)) > 0.93


def test_that_likeness_tells_a_lost_dot():
    assert likeness(photo(ink_of("ح")), photo(ink_of("خ"))) < 0.8


@pytest.mark.parametrize("label", "بتثجذزني")
@pytest.mark.parametrize("crop", [tight, lambda ink: ink])
def test_dots_are_kept(label, crop):
    assert len(find_pieces(LETTER.stack([photo(crop(ink_of(label)))])[0, ..., 0] > 150)) >= 2


BLANK = np.zeros((160, 160))


@pytest.mark.parametrize(
    "image",
    [
        photo(BLANK),
        photo(BLANK, 0),
        photo(BLANK, 0.8, 12),
        photo(BLANK, RAMP, 3),
        photo(BLANK, np.where(RAMP < 0.7, 0.5, 0.95), 3),
        photo(marked(BLANK, (0, 40, 160, 42), (0, 120, 160, 122)), 0.9, 2),
        photo(marked(BLANK, (4, 4, 155, 4, 155, 155, 4, 155, 4, 4), level=1)),
        photo(marked(BLANK, (0, 1, 110, 1), level=1)),
        photo(marked(BLANK, (70, 60, 71, 60), level=1)),
    ],
    ids=["white", "black", "grain", "light", "shadow", "ruled", "box", "bit of box", "speck"],
)
def test_paper_without_a_letter_is_blank(image):
    with pytest.raises(ImageError, match="blank"):
        LETTER.apply(image)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing()))
def test_pieces_are_those_that_scipy_finds(drawn):
    numbered, _ = ndimage.label(drawn, np.ones((3, 3)))
    boxes = enumerate(ndimage.find_objects(numbered), 1)
    expected = [
        Piece((numbered == n).sum(), r.start, r.stop, c.start, c.stop) for n, (r, c) in boxes
    ]
    assert find_pieces(drawn) == sorted(expected, reverse=True)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=300)))
def test_any_image_gives_an_input_or_is_blank(pixels):
    try:
        assert len(LETTER.apply(pixels)) == 32 * 32
    except ImageError as error:
        assert "blank" in str(error)  # noqa: PT017
