"""A user's own data, in each form that it comes in."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import class_folders, edgekit, edgekit_json, letters, refusal
from training import train

from edgekit.data import spool
from edgekit.data.catalog import open_source
from edgekit.data.dataset import choose_preprocessing, prepare
from edgekit.data.tables import label_of
from edgekit.runtime.errors import DataError
from edgekit.runtime.progress import silent
from edgekit.train.jobs import Job, run_job
from edgekit.train.planning import plan
from edgekit.train.recipe import ModelRecipe, Recipe
from edgekit.train.workers import Workers

IMAGES, LABELS = letters(48)


@pytest.fixture
def listed(tmp_path):
    """Class folders, and each image's path and label."""
    root = class_folders(tmp_path / "images", each=10)
    files = sorted(root.rglob("*.png"))
    return root, [(file.relative_to(tmp_path).as_posix(), file.parent.name) for file in files]


PATH_TABLES = {
    "no header": lambda rows: "".join(f"{path},{label}\n" for path, label in rows),
    "label first, and other columns": lambda rows: (
        "id,Class,File Name,writer\n" + "".join(f"7,{label},{path},x\n" for path, label in rows)
    ),
    "as Excel on Windows saves it": lambda rows: (
        "\ufeffMy letters;;\r\n;;\r\npath;label;\r\n"
        + "".join(f'"C:\\data\\{p.replace("/", chr(92))}"; {label} ;\r\n' for p, label in rows)
        + ";;\r\n"
    ),
    "tabs, and no extensions": lambda rows: (
        "image\tlabel\n" + "".join(f"{path[:-4]}\t{label}\n" for path, label in rows)
    ),
}


@pytest.mark.parametrize("form", PATH_TABLES)
def test_a_table_of_paths_is_the_same_data_as_its_folders(listed, tmp_path, form):
    root, rows = listed
    (table := tmp_path / "list.csv").write_bytes(PATH_TABLES[form](rows).encode())
    assert open_source(str(table)).split_id == open_source(str(root)).split_id


def test_a_table_may_name_the_parts_and_sit_in_a_zip_beside_loose_images(tmp_path):
    (folder := tmp_path / "set/pictures").mkdir(parents=True)
    lines = ["file,label,split", "gone.png,ا,train", "0.png,,train"]
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Image.fromarray(image).save(folder / f"{index}.png")
        lines.append(f"{index}.png,{label},{'Test' if index < 8 else 'train'}")
    (tmp_path / "set/labels.csv").write_text("\n".join(lines))
    zipped = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    found = edgekit_json("data", zipped)
    assert [each["test"] for each in found["classes"]] == [1] * 8
    assert found["unreadable"] == ["gone.png: no such file: check the path"]
    assert found["problems"] == ["images in no class are left out: 0.png"]
    assert open_source(str(tmp_path / "set")).split_id == open_source(zipped).split_id


def cells(image, form="{}", scale=1):
    return [form.format(value / scale if scale > 1 else value) for value in image.ravel().tolist()]


PAIRS = list(zip(IMAGES, LABELS, strict=True))
NAMES = [f"pixel{index}" for index in range(1024)]
PIXEL_TABLES = {
    "label first": (",", [[label, *cells(image)] for image, label in PAIRS]),
    "label last": (",", [[*cells(image), label] for image, label in PAIRS]),
    "as pandas saves it": (
        ",",
        [["", *map(str, range(1024)), "label"]]
        + [[str(row), *cells(image, "{}.0"), label] for row, (image, label) in enumerate(PAIRS)],
    ),
    "columns in any order, and another": (
        ",",
        [["writer", *NAMES[::-1], "class"]] + [["Ali", *cells(x)[::-1], y] for x, y in PAIRS],
    ),
    "0 to 1, with decimal commas": (
        ";",
        [["Label", *NAMES]]
        + [[y, *(c.replace(".", ",") for c in cells(x, "{:.4f}", 255))] for x, y in PAIRS],
    ),
}


def write(path, rows, separator=","):
    path.write_text("".join(separator.join(row) + "\r\n" for row in rows), "utf-8-sig")
    return str(path)


def contents(samples):
    return sorted((each.label, each.image.tobytes(), each.image.shape) for each in samples)


@pytest.mark.parametrize("form", PIXEL_TABLES)
def test_a_table_of_pixels_gives_its_images(tmp_path, form):
    separator, rows = PIXEL_TABLES[form]
    source = open_source(write(tmp_path / "pixels.csv", rows, separator))
    expected = sorted((label, image.tobytes(), (32, 32)) for image, label in PAIRS)
    assert contents(each for part in source.parts for each in part) == expected


@pytest.mark.parametrize("end", [0, -1])
def test_numbers_as_labels_are_found_at_either_end_even_when_sorted(tmp_path, end):
    rows = [(["0" if n < 300 else "1"], cells(IMAGES[n % 48][::4, ::4])) for n in range(320)]
    table = write(tmp_path / "t.csv", [a + b if end == 0 else b + a for a, b in rows])
    assert open_source(table).labels == ("0", "1")


@pytest.mark.parametrize(
    ("cell", "label"),
    [("3.0", "3"), ("1,2E+01", "12"), ("1.5", "1.5"), ("007", "007"), ("\u200fب", "ب")],
)
def test_a_label_is_read_as_it_was_typed(cell, label):
    assert label_of(cell) == label


def test_pixels_and_labels_may_be_separate_tables_for_each_part(tmp_path):
    for part, pairs in (("train", PAIRS[8:]), ("test", PAIRS[:8])):
        write(tmp_path / f"X_{part}.csv", [NAMES, *(cells(image) for image, _ in pairs)])
        write(tmp_path / f"y_{part}.csv", [["label"], *([label] for _, label in pairs)])
    expected = sorted((label, image.tobytes(), (32, 32)) for image, label in PAIRS[:8])
    assert contents(open_source(str(tmp_path)).test) == expected
    write(tmp_path / "y_test.csv", [["ا"]] * 5)
    with pytest.raises(DataError, match="5 labels for the 8 images"):
        open_source(str(tmp_path))


def test_ahcds_own_zip_is_read_as_anyones_would_be(shared_data):
    (zipped,) = (shared_data / "ahcd").glob("*CSV.zip")
    stored, known = open_source(str(zipped)), open_source("ahcd")
    assert (len(stored.labels), len(stored.test)) == (28, 3360)
    assert (known.test[5].image == stored.test[5].image.T).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        ("path,label\na.png,ب\n".encode("utf-16"), "not UTF-8"),
        ("path,label\na.png,ب\n".encode("cp1256"), "not UTF-8"),
        (b"path,label\n", "no image with a label"),
        (b"name,age\nAli,7\n", "neither image files nor pixels"),
        (b"a.png,1,2\nb.png,3,4\n", "which column is the label"),
        (b"a.png,1\nb.png,2\n", "no file that t.csv names"),
        (b"x," + b"1," * 63 + b"1\ny," + b"1," * 63 + b"300\n", "line 2 of t.csv"),
        (b"x," + b"1," * 69 + b"1\n", "no square image"),
        (b"1," * 63 + b"1\n", "no column of labels"),
        (b"1," * 64 + b"1\n", "first column or its last"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        open_source(str(tmp_path / "t.csv"))


@pytest.fixture
def untidy(tmp_path):
    root = tmp_path / "untidy"
    class_folders(root / "train", each=20)
    class_folders(root / "test", labels=("ب", "د", "ل", "ز"), each=5, seed=19)
    class_folders(root / "train", labels="ا", each=1)
    shutil.copy(root / "train/ب/3.png", root / "train/د/copy.png")
    (root / "train/ب/broken.jpg").write_bytes(b"junk")
    (root / "train/ب/Thumbs.db").touch()
    return root


def test_data_names_each_problem_and_draws_a_sheet(untidy, tmp_path):
    sheet = tmp_path / "sheet.png"
    text = " ".join(edgekit("data", untidy, "--out", sheet).stdout.split())
    for problem in (
        "train/ب/19.png = test/ب/0.png",
        "can't be both learned and scored: ا",
        "two classes: train/ب/3.png = train/د/copy.png",
        "no image to train on, which are left out: ز",
        "train/ب/broken.jpg: the file is not an image",
        "taken as writing",
    ):
        assert problem in text
    assert Image.open(sheet).height > 5 * 64
    assert "--force" in refusal("data", untidy, "--out", sheet)


def test_a_class_that_is_only_in_test_is_left_out_of_training(untidy):
    source = open_source(str(untidy))
    data = prepare(source, choose_preprocessing(source))
    assert (data.labels, len(data.test.targets)) == (("ا", "ب", "د", "ل"), 15)
    assert data.notes[0].endswith("left out: ز")


def test_a_copy_can_be_transposed_and_inverted(tmp_path):
    table = write(tmp_path / "t.csv", [[label, *cells(255 - image.T)] for image, label in PAIRS])
    edgekit("data", table, "--transpose", "--invert", "--save", tmp_path / "upright")
    saved = (tmp_path / "upright").rglob("*.png")
    found = sorted((file.parent.name, Image.open(file).tobytes()) for file in saved)
    assert found == sorted((label, image.tobytes()) for image, label in PAIRS)
    assert "exists" in refusal("data", table, "--save", tmp_path / "upright")


def test_large_data_is_mapped_from_disk_and_trains_to_the_same_weights(
    source, tmp_path, monkeypatch
):
    def trained(name):
        data = prepare(source, source.preprocessing)
        (model,) = train(source, data, {"plain8": ModelRecipe(epochs=2, folds=2)}, tmp_path / name)
        return model, data.train.pixels

    def is_mapped(array):
        return isinstance(array, np.memmap) or (
            isinstance(array, np.ndarray) and is_mapped(array.base)
        )

    small, in_memory = trained("small")
    expected = small.held_out().test.pixels
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 100_000)
    large, on_disk = trained("large")
    held = large.held_out().test.pixels
    assert (is_mapped(in_memory), is_mapped(on_disk), is_mapped(held)) == (False, True, True)
    assert (held == expected).all()
    assert large.result.weights_sha256 == small.result.weights_sha256


def test_a_model_can_leave_out_the_images_that_edgekit_drew(source):
    drawn = frozenset(each.digest for each in source.train if each.label != "ب")
    data = prepare(replace(source, drawn=drawn), source.preprocessing)
    settings = plan(
        Recipe("", {"plain8": ModelRecipe(epochs=3, drawn=False)}), data.preprocessing, 144
    )
    *_, report = run_job(Job("", settings["plain8"], "cpu"), data, Workers(threads=1), silent)
    assert set(data.without_drawn().targets) == {source.labels.index("ب")}
    assert report.history[-1].validation_accuracy <= 1 / 8
