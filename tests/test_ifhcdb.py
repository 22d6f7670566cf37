"""On a generated copy in IFHCDB's reported layout: its authors alone give out the real one."""

import pytest
from PIL import Image
from support import edgekit_json, letter

from edgekit.data.catalog import open_source
from edgekit.data.ifhcdb import read_mapping
from edgekit.runtime.errors import DataError

DRAWN = {1: "د", 2: "ب", 10: "ل", 33: "ح"}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_DATA", str(tmp_path))
    for part, seeds in (("Train", range(40)), ("Test", range(40, 50))):
        for number, label in DRAWN.items():
            (folder := tmp_path / f"ifhcdb/{part}/Class {number}").mkdir(parents=True)
            (folder / "Thumbs.db").write_bytes(b"\xd0\xcf")
            for seed in seeds[:: 3 if number == 1 else 1]:
                image = Image.fromarray(255 - letter(label, 95, seed)).resize((77, 95))
                image.save(folder / f"{seed}.bmp")
    (tmp_path / "ifhcdb/classes.csv").write_text("1,د\n2,ب\n10,ل\n")
    return tmp_path / "ifhcdb"


def test_it_trains_on_the_mapped_classes_with_the_given_split(copy, tmp_path):
    source = open_source("ifhcdb")
    assert (source.labels, len(source.test)) == (("ب", "د", "ل"), 24)
    assert {s.label for s in source.test if "Class 10/" in s.name} == {"ل"}
    assert source.notes == ("classes that classes.csv doesn't name are left out: 1",)
    trained = edgekit_json("train", "ifhcdb", "--epochs", 25, "--out", tmp_path / "run")
    assert trained["models"][0]["accuracy"] > 0.9


def test_nothing_is_guessed(copy):
    (copy / "classes.csv").write_text("1,د\n3,ب\n")
    with pytest.raises(DataError, match="names class 3, which has no images"):
        open_source("ifhcdb")
    (copy / "classes.csv").unlink()
    with pytest.raises(DataError, match="must say which letter each class is"):
        open_source("ifhcdb")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffclass,letter\r\n1,ا\r\n2,ب\r\n,\r\n",
        '"Class 1";"ا"\n\n"Class 2";"ﺏ"',
        "letter,class\nا,1.0\nب,2.0",
        "1\t\u200fا\n٢ ب\n",
    ],
)
def test_the_mapping_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert read_mapping(tmp_path / "m.csv") == {1: "ا", 2: "ب"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,ا".encode("cp1256"), "not UTF-8"),
        (b"1,?\n", "line 1 .* not a number and an Arabic letter"),
        ("1,ا\n1,ب".encode(), "line 2 .* a second letter"),
        ("class,letter\nn/a,ا\n2,ب".encode(), "line 2 .* not a number"),
        (b"", "names no class"),
    ],
)
def test_a_doubtful_mapping_is_refused(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_mapping(tmp_path / "m.csv")
