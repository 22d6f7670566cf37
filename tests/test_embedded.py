"""The bundles that ship."""

import re

import numpy as np
import pytest
from PIL import Image
from support import ROOT, edgekit_json, encoded

from edgekit import Predictor
from edgekit.data.catalog import open_source
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.engines import BACKENDS
from edgekit.runtime.probes import probe_mismatch

PAPER = ("mobilenet", "mnasnet", "shufflenet", "squeezenet")
FLOORS = dict.fromkeys(PAPER, 0.974) | dict.fromkeys(("plain16", "ensemble-3", "ensemble-4"), 0.98)


@pytest.fixture(scope="module")
def ahcd():
    return Bundle.open("ahcd")


@pytest.mark.parametrize(("name", "limit"), [("ahcd", 20e6), ("letters", 4e6)])
def test_it_is_small_and_holds_only_its_files_and_its_card(name, limit):
    bundle = Bundle.open(name)
    files = [path for path in bundle.folder.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= limit
    names = {path.relative_to(bundle.folder).as_posix() for path in files}
    assert names == {*bundle.manifest.files, "manifest.json", "README.md"}


def test_the_table_on_a_card_is_taken_from_the_page_of_figures():
    card = (Bundle.open("letters").folder / "README.md").read_text()
    rows = re.findall(r"^\|.*\d\.\d.*", card, re.MULTILINE)
    assert rows
    assert all(row in (ROOT / "docs/figures.md").read_text() for row in rows)


def test_each_model_is_in_both_formats_and_in_float_and_int8(ahcd):
    for model in ahcd.manifest.models.values():
        assert {variant.backend for variant in model.variants} == set(BACKENDS)
        assert {variant.precision == "int8" for variant in model.variants} == {True, False}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["ahcd", "letters"])
def test_every_plan_runs_on_either_engine_alone(name, backend):
    bundle = Bundle.open(name)
    for plan in bundle.manifest.plans.values():
        predictor = Predictor(bundle, bundle.resolve(plan, available=[backend]))
        assert probe_mismatch(predictor) is None
        assert predictor.predict(bundle.read("probes/1.png")).label == "ب"


@pytest.mark.parametrize(("plan", "floor"), [*FLOORS.items(), ("default", 0.985)])
def test_accuracy_on_ahcds_test_images(shared_data, plan, floor):
    scored = edgekit_json("eval", "ahcd", "--plan", plan, "--noise-images", 0)
    assert scored["images"] == 3360
    assert scored["accuracy"] >= floor


@pytest.mark.parametrize("size", [32, 128])
@pytest.mark.parametrize("fault", ["JPEG", "grain", "grainy paper"])
def test_grain_and_jpeg_ripples_leave_the_answers_alone(shared_data, size, fault):
    random, predictor = np.random.default_rng(0), Predictor.load("ahcd")

    def spoil(image):
        if fault == "JPEG":
            return encoded(image, "JPEG")
        levels = image if fault == "grain" else 220 - 0.7 * image
        return random.normal(levels, 4).clip(0, 255).astype(np.uint8)

    letters = [Image.fromarray(each.image) for each in open_source("ahcd").validation[::5]]
    clean = [np.asarray(letter.resize((size, size))) for letter in letters]
    before, after = (predictor.predict_many(images) for images in (clean, map(spoil, clean)))
    assert np.mean([a.label == b.label for a, b in zip(before, after, strict=True)]) > 0.97
