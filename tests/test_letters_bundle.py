"""The embedded bundle `letters`, and the data that it is trained on."""

import io
import json
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from support import edgekit, edgekit_json, encoded, letter, require

from edgekit import ImageError, Predictor
from edgekit.data.generated import LABELS
from edgekit.data.letters import shapes
from edgekit.data.letters.pens import written
from edgekit.data.letters.source import cropped, drawn
from edgekit.data.published import HIJJA_LETTERS
from edgekit.data.samples import sample
from edgekit.runtime.errors import MissingDataError
from edgekit.runtime.progress import silent

PAGE = Image.fromarray(255 - letter("خ", 200, seed=1))
TURNS = Image.Transpose


@pytest.fixture(scope="module")
def predictor():
    return Predictor.load()


def test_it_is_the_default_and_the_papers_plans_still_need_no_bundle(predictor):
    assert (predictor.bundle.folder.name, predictor.labels) == ("letters", HIJJA_LETTERS)
    assert Predictor.load(plan="ensemble-3").bundle.folder.name == "ahcd"


@pytest.mark.parametrize(
    ("data", "floor"), [("hmbd-sample.zip", 0.915), ("photo-cells.zip", 0.88), ("hijja", 0.89)]
)
def test_accuracy_on_writing_that_it_never_saw(shared_data, data, floor):
    """These guard what it reaches. Its targets, two of them higher, are in `benchmarks/`."""
    where = shared_data / data if data.endswith(".zip") else data
    assert edgekit_json("eval", where, "--noise-images", 0)["accuracy"] >= floor


def on_transparency(colour, mode="RGBA", form="PNG"):
    image = Image.new("RGBA", PAGE.size, colour)
    image.putalpha(ImageOps.invert(PAGE))
    return encoded(image.convert(mode), form)


def turned(orientation, undo, form="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(PAGE.transpose(undo), form, exif=exif)


def off_centre(form):
    page = Image.new("RGB", (2480, 3508), "white")
    page.paste(PAGE, (2100, 150))
    return encoded(page, form)


def as_heic():
    pillow_heif.from_pillow(PAGE.convert("RGB")).save(file := io.BytesIO())
    return file.getvalue()


UNDO = (TURNS.FLIP_LEFT_RIGHT, TURNS.ROTATE_180, TURNS.FLIP_TOP_BOTTOM, TURNS.TRANSPOSE)
UNDO += (TURNS.ROTATE_90, TURNS.TRANSVERSE, TURNS.ROTATE_270)
FILES = {
    **{form: lambda f=form: encoded(PAGE, f) for form in ("JPEG", "BMP", "TIFF", "WEBP", "GIF")},
    **{mode: lambda m=mode: encoded(PAGE.convert(m), "TIFF") for mode in ("P", "CMYK", "1", "F")},
    "CMYK JPEG": lambda: encoded(PAGE.convert("CMYK"), "JPEG"),
    "16 bits": lambda: encoded(np.asarray(PAGE).astype(np.uint16) * 257),
    "black on transparency": lambda: on_transparency("black"),
    "white on transparency": lambda: on_transparency("white"),
    "grey with alpha": lambda: on_transparency("white", "LA"),
    "a transparent GIF": lambda: on_transparency("white", form="GIF"),
    "a transparent WebP": lambda: on_transparency("black", form="WEBP"),
    **{f"EXIF {n}": lambda n=n, undo=undo: turned(n, undo) for n, undo in enumerate(UNDO, 2)},
    "a turned TIFF": lambda: turned(6, TURNS.ROTATE_90, "TIFF"),
    "off centre on a PNG page": lambda: off_centre("PNG"),
    "off centre on a JPEG page": lambda: off_centre("JPEG"),
    "HEIC": as_heic,
}


@pytest.mark.parametrize("form", FILES)
def test_an_ordinary_file_gets_the_answer_of_a_clean_one(predictor, form):
    answer, clean = predictor.predict(FILES[form]()), predictor.predict(PAGE)
    assert (answer.label, clean.label) == ("خ", "خ")
    assert answer.confidence == pytest.approx(clean.confidence, abs=0.05)


def test_heic_without_its_library_says_what_to_install(predictor, monkeypatch):
    content = as_heic()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="pip install pillow-heif"):
        predictor.predict(content)


def test_each_bad_file_gets_its_own_line_and_the_rest_are_answered(tmp_path):
    files = {
        "a.png": b"",
        "b.jpg": encoded(PAGE, "JPEG")[:900],
        "c.png": encoded(Image.new("1", (9000, 9000))),
        "d.png": encoded(Image.new("L", (99, 99), 240)),
        "حرف.JPEG": encoded(PAGE, "JPEG"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = edgekit("predict", tmp_path, "--json", "--top", 3, status=1)
    *bad, good = map(json.loads, done.stdout.splitlines())
    for line, cause in zip(bad, ("empty", "cut off", "million pixels", "blank"), strict=True):
        assert cause in line["error"]
    assert good["top"][0]["label"] == good["label"] == "خ"
    assert len(good["top"]) == 3


def test_the_top_labels_share_out_the_chances(predictor):
    images = [255 - letter(label, 64) for label in LABELS]
    for answer, image in zip(predictor.predict_many(images, top=99), images, strict=True):
        labels, chances = zip(*answer.top, strict=True)
        assert (answer.top[0], sorted(labels)) == (
            (answer.label, answer.confidence),
            sorted(HIJJA_LETTERS),
        )
        assert list(chances) == sorted(chances, reverse=True)
        assert 0.5 < sum(chances) <= 1 + 1e-9
        assert predictor.predict(image, top=2).top[1].label == labels[1]


def test_scribbles_are_unsure_and_clear_letters_are_not(predictor):
    random = np.random.default_rng(7)
    inks = (written(shapes.scribble(random), 1, random) for _ in range(100))
    scribbles = predictor.predict_many((255 * ink).astype(np.uint8) for ink in inks)
    noise = predictor.predict_many(
        np.kron(random.random((20, 12, 12)) > 0.7, np.full((6, 6), 255, np.uint8))
    )
    clear = predictor.predict_many(letter(label, 64, seed) for label in "ابخل" for seed in range(9))
    unsure = [np.mean([each.unsure for each in some]) for some in (scribbles, noise, clear)]
    assert min(unsure[:2]) > 0.9
    assert unsure[2] < 0.15


def test_drawn_training_letters_are_the_letters_that_they_are_labelled(predictor):
    try:
        shapes.font_files()
    except MissingDataError as error:
        require(False, str(error))
    scans = [sample("", 255 - letter(label), label) for label in "ابخل" * 3]
    made = drawn(scans, 58, 0, silent) + cropped(scans)
    assert [each.digest for each in drawn(scans, 58, 0, silent)] == [s.digest for s in made[:70]]
    answers = predictor.predict_many(each.image for each in made)
    assert np.mean([a.label == s.label for a, s in zip(answers, made, strict=True)]) > 0.85
