"""`edgekit read`, `Reader`, and `eval` on words."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from support import EDGEKIT, edgekit, edgekit_json, encoded, refusal
from written import CELL, in_boxes, joined, photographed

from edgekit import ImageError, Reader
from edgekit.words.page import find_writing

TOWNS = [
    "تونس",
    "صفاقس",
    "سوسة",
    "القيروان",
    "بنزرت",
    "قابس",
    "سيدي بوزيد",
    "أريانة",
    "سلا",
    "مُصَلّى",
]


@pytest.fixture(scope="module")
def free():
    return Reader()


@pytest.fixture(scope="module")
def listed():
    return Reader(TOWNS)


@pytest.fixture
def lexicon(tmp_path):
    (file := tmp_path / "towns.txt").write_text("\n".join(TOWNS), "utf-8")
    return file


@pytest.mark.parametrize("word", ["مدرسة", "كتاب", "جامعة", "سلام", "أحمد", "مستشفى"])
def test_a_joined_word_is_read_with_no_lexicon(free, word):
    assert free.read(joined(word)).text == word


def test_both_engines_read_alike():
    image = joined("القيروان")
    first, second = (Reader(backend=each).read(image) for each in ("onnx", "tflite"))
    assert first.text == second.text == "القيروان"


@pytest.mark.parametrize(
    ("shown", "listed_as"),
    [("اريانه", "أريانة"), ("مصلي", "مُصَلّى"), ("سلا", "سلا"), ("سيدي بوزيد", "سيدي بوزيد")],
)
def test_the_answer_is_spelt_as_the_list_spells_it(listed, shown, listed_as):
    assert listed.read(joined(shown)).text == listed_as


def test_a_word_that_the_list_lacks_gets_little_confidence(listed):
    assert listed.read(joined("صفاقس")).confidence > 0.9
    assert listed.read(joined("مكتبة")).confidence < 0.1


def test_a_long_sloping_line_of_words(free, listed):
    text = "تونس صفاقس بنزرت القيروان قابس سوسة"
    line = joined(text).rotate(2, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    assert listed.read(line).text == free.read(line).text == text


@pytest.mark.parametrize("ruled", [False, True])
def test_a_row_of_boxes_with_a_box_around_each_letter(free, ruled):
    cells = [*"محمد", " ", *"سعيد"]
    reading = free.read(in_boxes(cells, ruled))
    assert reading.text == "محمد سعيد"
    places = [len(cells) - 1 - index for index, cell in enumerate(cells) if cell != " "]
    for letter, place in zip(reading.letters, places, strict=True):
        assert 20 + place * CELL < letter.box.left < letter.box.right < 20 + (place + 1) * CELL
        assert 22 < letter.box.top < letter.box.bottom < 20 + CELL


def test_boxes_may_hold_lam_alef_and_teh_marbuta(free):
    assert free.read(in_boxes(["س", "لا", "م", "ة"])).text == "سلامة"


@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_box_with_a_gap_in_it_keeps_its_letter(free, place):
    row, left = in_boxes("صفاقس", ruled=True), 20 + place * CELL
    ImageDraw.Draw(row).rectangle((left + 30, 15, left + 60, 25), 255)
    assert free.read(row).text == "صفاقس"


def test_a_tilted_photo_of_a_form(listed):
    row = in_boxes("صفاقس", ruled=True).rotate(1.5, Image.Resampling.BICUBIC, fillcolor=255)
    assert listed.read(photographed(row)).text == "صفاقس"


def test_the_papers_pipeline_reads_letters_apart_and_a_joined_run_as_one():
    reader = Reader(method="components")
    assert reader.read(in_boxes("شجرت")).text == "شجرت"
    assert len(reader.read(joined("كتب")).letters) == 1


def on_a_page(picture):
    page = Image.new("L", (3000, 2000), 255)
    page.paste(picture, (2100, 400))
    return page


def with_ruling(picture):
    ImageDraw.Draw(picture).line((0, 92, picture.width, 92), 150, 1)
    return picture


@pytest.mark.parametrize(
    "change",
    [
        ImageOps.invert,
        photographed,
        on_a_page,
        with_ruling,
        lambda picture: picture.crop(ImageOps.invert(picture).getbbox()),
        lambda picture: picture.reduce(2),
        lambda picture: encoded(picture.resize((picture.width * 12, 1680)), "JPEG"),
        lambda picture: picture.convert("1", dither=Image.Dither.NONE),
        np.asarray,
    ],
)
def test_an_ordinary_image_reads_as_a_clean_one(free, change):
    assert free.read(change(joined("القيروان"))).text == "القيروان"


def test_a_words_own_line_from_side_to_side_is_not_taken_for_ruling():
    page = Image.new("L", (300, 120), 255)
    points = [(x, 70 + 5 * np.sin(x / 12)) for x in range(300)]
    ImageDraw.Draw(page).line([*points, (280, 70), (280, 25)], 0, 3)
    assert find_writing(page).ink.any(axis=0).all()


def test_boxes_are_in_the_images_own_pixels_from_right_to_left(free):
    page = on_a_page(joined("القيروان"))
    boxes = np.array([each.box for each in free.read(page).letters])
    assert np.all(np.diff(boxes[:, 2]) < 0)
    whole = [*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)]
    assert whole == pytest.approx(ImageOps.invert(page).getbbox(), abs=4)


def test_what_is_no_line_of_writing_is_an_error(free):
    two = Image.new("L", (700, 280), 255)
    for row, text in enumerate(["تونس صفاقس", "بنزرت قابس"]):
        two.paste(joined(text), (0, 140 * row))
    white = Image.new("L", (300, 100), 255)
    noise = (np.random.default_rng(0).random((300, 400)) > 0.03).astype(np.uint8) * 255
    for image, cause in [
        (white, "blank"),
        (photographed(white), "blank"),
        (in_boxes("    ", ruled=True), "blank"),
        (two, "several lines"),
        (noise, "marks"),
    ]:
        with pytest.raises(ImageError, match=cause):
            free.read(image)


@given(st.integers(1, 90), st.integers(1, 400), st.integers(0, 12), st.integers(0, 1000))
def test_any_marks_give_a_reading_within_the_image_or_an_error(free, height, width, count, seed):
    random, page = np.random.default_rng(seed), Image.new("L", (width, height), 255)
    pen = ImageDraw.Draw(page)
    for _ in range(count):
        corners = np.sort(random.random((2, 2)), axis=0) * (width, height)
        draw = (pen.line, pen.rectangle, pen.ellipse)[random.integers(3)]
        draw(
            corners.ravel().tolist(),
            width=int(random.integers(1, 5)),
            **{"fill" if draw == pen.line else "outline": 0},
        )
    with contextlib.suppress(ImageError):
        reading = free.read(page)
        assert 0 <= reading.confidence <= 1
        for left, top, right, bottom in (each.box for each in reading.letters):
            assert 0 <= left < right <= width
            assert 0 <= top < bottom <= height


def test_the_command_goes_on_past_a_bad_file_and_overwrites_no_picture(tmp_path, lexicon):
    (scans := tmp_path / "scans").mkdir()
    joined("قابس").save(scans / "a.png")
    Image.new("L", (90, 40), 255).save(scans / "b.png")
    joined("تونس").save(scans / "c.jpg")
    before = (scans / "a.png").read_bytes()
    done = edgekit("read", scans, "--lexicon", lexicon, "--pictures", scans, "--json", status=1)
    first, blank, last = map(json.loads, done.stdout.splitlines())
    assert (first["text"], last["text"], "blank" in blank["error"]) == ("قابس", "تونس", True)
    assert "".join(each["letter"] for each in first["letters"]) == "قابس"
    assert (first["picture"], (scans / "a.png").read_bytes()) == (str(scans / "a-2.png"), before)
    assert np.ptp(np.asarray(Image.open(first["picture"])), axis=2).max() > 100  # coloured boxes
    assert edgekit("read", scans / "c.jpg").stdout.split("\t")[1] == "تونس"


def test_files_of_text_as_people_save_them(tmp_path, lexicon):
    joined("قابس").save(image := tmp_path / "a.png")
    lexicon.write_text('Town\r\n"تونس",\r\n\r\n قابس\u00a0\r\n', "utf-8-sig", newline="")
    done = edgekit("read", image, "--lexicon", lexicon)
    assert (done.stdout.split("\t")[1], "left out: Town" in done.stderr) == ("قابس", True)
    assert "under 200 Arabic letters" in refusal("read", image, "--text", lexicon)
    lexicon.write_text("من قابس إلى تونس. " * 30, "utf-8")
    assert edgekit_json("read", image, "--text", lexicon)["text"] == "قابس"
    for encoding in ("cp1256", "utf-16"):
        lexicon.write_text("قابس", encoding)
        assert "not UTF-8" in refusal("read", image, "--lexicon", lexicon)


def test_reading_imports_no_training_library():
    program = "import sys, edgekit; edgekit.Reader(); print({'torch', 'scipy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_eval_scores_a_folder_of_words(tmp_path, lexicon):
    for label, shown in {"تونس": "تونس", "قابس": "قابس", "سوسة": "سوسة", "تونسي": "تونس"}.items():
        (tmp_path / "words" / label).mkdir(parents=True)
        joined(shown, 60 + len(label)).save(tmp_path / "words" / label / "1.png")
    scores = edgekit_json("eval", tmp_path / "words")
    assert (scores["word_accuracy"], scores["character_error_rate"]) == (
        0.75,
        pytest.approx(1 / 17),
    )
    done = edgekit("eval", tmp_path / "words", "--lexicon", lexicon)
    assert "75.00%" in done.stdout
    assert "the lexicon lacks count as mistakes: 1" in done.stderr


def test_eval_takes_letters_with_one_lam_alef_among_them_for_classes(tmp_path):
    for label in ("ب", "د", "لا"):
        (tmp_path / label).mkdir()
        joined(label).save(tmp_path / label / "1.png")
    done = subprocess.run([*EDGEKIT, "eval", tmp_path], capture_output=True, text=True)
    assert "word accuracy" not in done.stdout
    assert "لا" in done.stderr


def test_eval_scores_a_generated_copy_of_ifn_enit(tmp_path, monkeypatch, lexicon):
    monkeypatch.setenv("EDGEKIT_DATA", str(tmp_path))
    assert "licensed by its authors" in refusal("eval", "ifnenit")
    for part, kind, town in [
        ("a", "tif", "تونس"),
        ("e", "bmp", "سيدي بوزيد"),
        ("e", "tif", "قابس"),
    ]:
        folder, name = tmp_path / f"ifnenit/data/set_{part}", f"{part}e07_{len(town):03}"
        for each in (kind, "tru"):
            (folder / each).mkdir(parents=True, exist_ok=True)
        joined(town).convert("1", dither=Image.Dither.NONE).save(folder / kind / f"{name}.{kind}")
        truth = f"COM: {name}.tif\r\nLBL: ZIP:3032;AW1:{town};AW2:taB|waE|;QUA:YB1;ADD:P4\r\n"
        (folder / "tru" / f"{name}.tru").write_bytes(truth.encode("cp1256"))
    for data, images in (("ifnenit", 3), (folder, 2)):
        scores = edgekit_json("eval", data, "--lexicon", lexicon)
        assert (scores["images"], scores["word_accuracy"]) == (images, 1)


@pytest.mark.slow
def test_real_handwriting(shared_data):
    words, lexicon = shared_data / "ahawp-sample.zip", shared_data / "lexicon-1000.txt"
    assert edgekit_json("eval", words, "--lexicon", lexicon)["word_accuracy"] >= 0.872
