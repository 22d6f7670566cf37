import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
from support import encoded, letter

from edgekit import ImageError
from edgekit.runtime.listing import image_files
from edgekit.runtime.preprocess import Preprocessing, _clear_grain, _lift_ink

INK = Preprocessing("ink", 32)
PAGE = Image.fromarray(255 - letter(size=96))


def prepared(image):
    return np.frombuffer(INK.apply(image), np.uint8).astype(int)


def on_transparency(colour):
    image = Image.new("RGBA", PAGE.size, colour)
    image.putalpha(ImageOps.invert(PAGE))
    return encoded(image)


def turned(orientation, undo):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(PAGE.transpose(undo), exif=exif)


SAME_PICTURE = {
    "white on black": encoded(ImageOps.invert(PAGE)),
    "faint": encoded(PAGE.point(lambda value: 120 + value // 3)),
    "jpeg": encoded(PAGE, "JPEG", quality=95),
    "cmyk": encoded(PAGE.convert("CMYK"), "TIFF"),
    "palette": encoded(PAGE.convert("P"), "GIF"),
    "16 bits": encoded(np.asarray(PAGE).astype(np.uint16) * 257),
    "12 bits in 16": encoded(np.asarray(PAGE).astype(np.uint16) * 16),
    "black on transparency": on_transparency("black"),
    "white on transparency": on_transparency("white"),
    "exif 6": turned(6, Image.Transpose.ROTATE_90),
    "exif 2": turned(2, Image.Transpose.FLIP_LEFT_RIGHT),
    "colour array": np.asarray(PAGE.convert("RGB")),
    "one-channel array": np.asarray(PAGE)[..., None],
}


@pytest.mark.parametrize("form", SAME_PICTURE)
def test_every_form_of_a_picture_gives_the_same_input(form):
    assert abs(prepared(SAME_PICTURE[form]) - prepared(PAGE)).mean() < 1.5


def test_a_letter_is_found_on_a_large_page():
    page = Image.new("L", (1200, 900), 255)
    page.paste(PAGE, (900, 100))
    columns = prepared(page).reshape(32, 32).max(axis=0).nonzero()[0]
    assert 16 <= len(columns) <= 24


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((32, 32), 255, np.uint8), "blank"),
        (np.zeros((32, 32), np.uint8), "blank"),
        (np.random.default_rng(0).normal(200, 3, (300, 300)).astype(np.uint8), "blank"),
        (b"", "is empty"),
        (b"some text", "not an image"),
        (encoded(PAGE)[:20], "cut off"),
        (encoded(PAGE)[:200], "damaged"),
        ("no/such/file.png", "no such file"),
        (np.zeros((32, 32), np.float32), "uint8"),
        (np.zeros((2, 32, 32), np.uint8), "shape"),
        (None, "not an image"),
        (encoded(Image.new("1", (9000, 9000))), "million pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_letter_is_refused_with_the_cause(image, cause):
    with pytest.raises(ImageError, match=cause):
        INK.apply(image)


@given(arrays(np.uint8, (32, 32), fill=st.sampled_from([0, 0, 255, 90, 9])))
def test_the_quick_path_equals_the_general_one(pixels):
    try:
        expected = _clear_grain(_lift_ink(pixels))
    except ImageError:
        with pytest.raises(ImageError):
            INK.apply(pixels)
    else:
        assert INK.apply(pixels) == expected


def test_preprocessing_its_own_output_changes_nothing():
    grain = np.random.default_rng(0).integers(0, 20, PAGE.size)
    once = INK.stack([(np.asarray(PAGE) * 0.8 + grain).astype(np.uint8)])
    assert INK.apply(once[0]) == once.tobytes()


def test_photos_keep_their_colours():
    pixels = Preprocessing("photo", 16, 3).stack([Image.new("RGB", (50, 30), (200, 10, 60))])
    assert (pixels == (200, 10, 60)).all()


def test_listing_skips_system_files_and_survives_a_loop_of_links(tmp_path):
    for name in ("b/حرف.PNG", "a.jpg", "._a.jpg", "Thumbs.db", "__MACOSX/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert list(image_files(tmp_path)) == [tmp_path / "a.jpg", tmp_path / "b/حرف.PNG"]


@given(st.sampled_from(["JPEG", "TIFF", "PNG", "WEBP"]), st.integers(0, 99), st.integers(0, 255))
def test_a_file_with_a_wrong_byte_is_read_or_refused(form, at, value):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = bytearray(encoded(PAGE, form, exif=exif))
    content[at] = value
    with contextlib.suppress(ImageError), warnings.catch_warnings(action="ignore"):
        assert len(INK.apply(bytes(content))) == 32 * 32
