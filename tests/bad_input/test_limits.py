"""Each stated limit, under caps on memory and time: a refusal past it, and an answer within."""

import json
import os
import zipfile
from contextlib import closing
from itertools import islice, product

import numpy as np
import pytest
from capped import Capped
from onnx import TensorProto, helper
from PIL import Image
from support import ROOT, class_folders, encoded, large_page, letter

from edgekit.data.published import LETTERS

STORED = ROOT / "tests/stored/0.3.0"
OUT = ("--out", "target/out")


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    class_folders(folder / "images", each=4)
    (folder / "a.png").write_bytes(encoded(255 - letter(size=64)))
    with closing(Capped(folder)) as capped:
        yield capped


@pytest.fixture(autouse=True)
def _in_its_folder(command, monkeypatch):
    monkeypatch.chdir(command.folder)


def written(name, text):
    with open(name, "w") as file:
        file.write(text)
    return name


def zeros(name, size):
    os.truncate(written(name, ""), size)
    return name


def page(width, height):
    large_page(width, height).save(name := f"{width}.png")
    return name


def drawing(name, ink):
    Image.fromarray(~np.pad(ink, 30)).save(name)
    return name


def words(count):
    return written("words.txt", "\n".join(map("".join, islice(product(LETTERS, repeat=4), count))))


def zipped(names, claimed=None):
    with zipfile.ZipFile("data.zip", "w") as archive:
        for name in names:
            archive.writestr(name, name)
        for member in archive.infolist() if claimed else ():
            member.file_size = claimed
    return "data.zip"


def crowded_zip(count):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("a/1.png", "")
        archive.filelist *= count
    return "data.zip"


def crowded_folder(thousands):
    os.mkdir("thousand")
    os.mkdir("crowded")
    for number in range(1000):
        os.link("a.png", f"thousand/{number}.png")
    for number in range(thousands):
        os.symlink("../thousand", f"crowded/{number}")
    return "crowded"


def classes(count):
    with zipfile.ZipFile("classes.zip", "w") as archive:
        for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (count, 8, 8))):
            archive.writestr(f"{number}/a.png", encoded(pixels.astype(np.uint8)))
    return "classes.zip"


def model(*shape):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "wide", [x], [y])
    made = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    with open("wide.onnx", "wb") as file:
        file.write(made.SerializeToString())
    return "wide.onnx"


def recipe(text):
    return "study", written("recipe.toml", f'data = "images"\n{text}'), *OUT


def bundling(*arguments):
    return "bundle", *arguments, "--data", "images", *OUT


def copies(count):
    text = json.dumps(json.loads((STORED / "results.json").read_text()) | {"rows": []})
    return [written(f"{number}.json", text) for number in range(count)]


PAST = {
    "80 million pixels": lambda: ("predict", page(9000, 8900)),
    "stdin is over 500 MB": lambda: ("predict", "-"),
    "big.json is over 200 MB": lambda: ("compare", zeros("big.json", 10**10), "big.json"),
    "/dev/zero is over 200 MB": lambda: ("compare", "/dev/zero", "/dev/zero"),
    "deep.json is damaged": lambda: ("compare", written("deep.json", "[" * 10**6), "deep.json"),
    "is over 1 MB": lambda: recipe("#" * 10**6),
    "recipe.toml: maximum recursion": lambda: recipe("size = " + "[" * 10**5),
    "over 100 sets": lambda: recipe("".join(f"[sets.s{n}]\n" for n in range(101))),
    "over 1,000 models": lambda: recipe("".join(f"[models.m{n}]\n" for n in range(1001))),
    "1 to 1,000 models": lambda: recipe(
        "[models.plain8]\n"
        + "".join(f"{k} = {[*range(999)]}\n" for k in ("seed", "size", "epochs"))
    ),
    "folds must be from 1 to 20": lambda: recipe("[models.plain8]\nfolds = 21"),
    "2 to 10,000 classes": lambda: ("train", classes(10_001), *OUT),
    "2,000,000 rows": lambda: ("data", written("rows.csv", "images/ب/0.png,a\n" * 2_000_002)),
    "2,000,000 images": lambda: ("data", crowded_folder(2001)),
    "unpack it first": lambda: ("data", crowded_zip(2_000_001)),
    "over 100 tables": lambda: ("data", zipped(f"{n}.csv" for n in range(101))),
    "too large to read as a zip": lambda: ("data", zipped(["a/1.png", "b/1.png"], 101 * 10**9)),
    "is over 500 MB": lambda: ("data", zipped(["a/1.png", "b/1.png"], 501 * 10**6)),
    "is not a table": lambda: ("data", written("long.csv", "a" * 10**8)),
    "is over 1 GB": lambda: bundling(zeros("big.onnx", 10**9 + 1)),
    "is over 10 MB": lambda: bundling("any.onnx", "--labels", "/dev/zero"),
    "1024 pixels": lambda: bundling(model(1, 3, 1025, 1025)),
    "is too large": lambda: ("bench", model(1, 3, 20_000, 20_000)),
    "1<=x<=4096": lambda: ("bench", "--batch", 4097),
    "from 1 to 256": lambda: ("bench", "--threads", 257),
    "over 1,000 hosts": lambda: ("status", *(f"--host=-{n}" for n in range(1001))),
    "at most 100 results": lambda: ("report", *copies(101), *OUT),
    "over 200,000 entries": lambda: ("read", "a.png", "--lexicon", words(200_001)),
    "is over 20 MB": lambda: ("read", "a.png", "--text", "/dev/zero"),
    "no line of Arabic": lambda: ("read", "a.png", "--lexicon", written("long.txt", "ب" * 101)),
    "over 1,000 marks": lambda: (
        "read",
        drawing("dots.png", np.tile(np.pad(np.ones((4, 4), bool), 3), (10, 120))),
    ),
    "over 200 times as long": lambda: (
        "read",
        drawing("line.png", np.tile(np.pad(np.eye(8, dtype=bool), ((0, 0), (2, 2))), (1, 300))),
    ),
}
WITHIN = {
    "pixels": lambda: ("predict", page(8900, 8900)),
    "lexicon": lambda: ("read", "a.png", "--lexicon", words(200_000)),
    "text": lambda: ("read", "a.png", "--text", written("text.txt", "كتاب " * 2_200_000)),
    "classes": lambda: ("data", classes(10_000)),
    "report": lambda: ("report", *copies(100), *OUT),
}


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit(command, limit):
    (error,) = command(*PAST[limit](), stdin="/dev/zero").errors
    assert limit in error


@pytest.mark.parametrize("limit", WITHIN)
def test_just_within_a_limit(command, limit):
    assert not command(*WITHIN[limit]()).status
