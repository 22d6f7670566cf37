"""Whatever is damaged, a command gives a right answer or one line, and writes only where told."""

import json
import os
import shutil
import tomllib
from contextlib import closing, suppress

import numpy as np
import pytest
import tomli_w
from capped import Capped
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import ODD_VALUES, mutated, spliced
from support import ROOT, class_folders, letters

from edgekit import EdgekitError
from edgekit.runtime.preprocess import Preprocessing
from edgekit.train.planning import plan, waves, with_pretraining
from edgekit.train.recipe_files import read_recipes

STORED = ROOT / "tests/stored/0.3.0"
MANIFEST, FOREIGN, RESULTS = (
    json.loads((STORED / file).read_bytes())
    for file in ("bundle/manifest.json", "foreign/manifest.json", "results.json")
)
for sample in (sample for row in RESULTS["rows"] for sample in row["samples"]):
    del sample["image_ms"][20:], sample["batch_ms"][5:]


def examples(count):
    """`EDGEKIT_FUZZ=20` tries twenty times as many."""
    return settings(max_examples=count * int(os.environ.get("EDGEKIT_FUZZ", 1)))


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutated")
    class_folders(folder / "images", each=4)
    with closing(Capped(folder, "report.page.writing")) as capped:
        yield capped


def with_file(command, source, file, document):
    for old in ("target", "given"):
        shutil.rmtree(command.folder / old, ignore_errors=True)
    shutil.copytree(source, command.folder / "given")
    (command.folder / "given" / file).write_text(json.dumps(document))


def select(command, bundle, results):
    outcome = command("select", bundle, "--results", results, "--estimate", "--out", "target/b")
    assert (command.folder / "target/b/manifest.json").exists() or outcome.status
    return outcome


def test_the_sound_files_work_and_a_stray_write_is_caught(command):
    assert not select(command, STORED / "bundle", STORED / "results.json").status
    with pytest.raises(AssertionError, match=r"ended with 99: open .*sheet"):
        command("data", "images", "--out", "sheet.png")


@examples(60)
@given(st.sampled_from([("bundle", MANIFEST), ("foreign", FOREIGN)]), st.data())
def test_a_manifest(command, original, data):
    name, sound = original
    with_file(command, STORED / name, "manifest.json", manifest := data.draw(mutated(sound)))
    answer = command("predict", "images/د/0.png", "--bundle", "given", "--json")
    if "manifest.json is damaged" in "".join(answer.errors):
        return
    # These decide the answer, and no reader could tell that they were changed.
    inputs = [
        [
            (m["preprocessing"], [v.get("feed") for v in m["variants"]])
            for m in each["models"].values()
        ]
        for each in (manifest, sound)
        if not answer.status
    ]
    if inputs and inputs[0] == inputs[1]:
        assert json.loads(answer.stdout)["label"] == manifest["labels"][1]
    command("eval", "images", "--bundle", "given", "--noise-images", 0)
    if name == "bundle":
        select(command, "given", STORED / "results.json")


@examples(60)
@given(mutated(RESULTS))
def test_results(command, results):
    with_file(command, STORED / "bundle", "results.json", results)
    select(command, STORED / "bundle", "given/results.json")
    command("compare", STORED / "results.json", "given/results.json")


@examples(12)
@given(mutated(RESULTS))
def test_results_in_a_report(command, results):
    with_file(command, STORED / "bundle", "results.json", results)
    command("report", "given/results.json", "--out", "target/r.html", "--tables", "target/t")


@examples(12)
@given(st.sampled_from(["run.json", "plain8/settings.json", "plain8/result.json"]), st.data())
def test_a_run_in_a_report(command, file, data):
    document = data.draw(mutated(json.loads((STORED / "run" / file).read_bytes())))
    with_file(command, STORED / "run", file, document)
    command("report", "given", "--out", "target/r.html")


def pixel_table():
    images, labels = letters(24)
    rows = [["label", *(f"pixel{n}" for n in range(64))]]
    rows += [[y, *x] for y, x in zip(labels, images[:, 2::4, 2::4].reshape(24, -1), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


PATHS = "path,label,split\n" + "".join(
    f"images/{label}/{n}.png,{label},{part}\n"
    for label in "بدل"
    for n, part in enumerate(("train", "train", "val", "test"))
)


@examples(80)
@given(spliced(pixel_table()) | spliced(PATHS.encode()))
def test_a_table(command, table):
    shutil.rmtree(command.folder / "target", ignore_errors=True)
    (command.folder / "table.csv").write_bytes(table)
    outcome = command("data", "table.csv", "--json", "--save", "target/copy")
    if not outcome.status:
        counts = [
            [c["train"], c["validation"], c["test"]] for c in json.loads(outcome.stdout)["classes"]
        ]
        assert 0 < np.sum(counts) <= len(table.splitlines())


RECIPES = [tomllib.loads(file.read_text()) for file in sorted(ROOT.glob("train/*.toml"))]
IN_TOML = [each for each in ODD_VALUES if each not in (None, "\ud800")]


@examples(200)
@given(st.sampled_from(RECIPES), st.data())
def test_a_recipe(command, sound, data):
    """As far as planning: what comes after is training, which may rightly take days."""
    text = st.one_of(
        mutated(sound, IN_TOML).map(lambda recipe: tomli_w.dumps(recipe).encode()),
        spliced(tomli_w.dumps(sound).encode()),
    )
    (file := command.folder / "recipe.toml").write_bytes(data.draw(text))
    out = command.folder / "target"
    with suppress(EdgekitError):
        for name, recipe in read_recipes(file).items():
            for each in filter(None, with_pretraining(recipe, out)):
                waves(each.models)
                few = {n: m for n, m in each.models.items() if not m.extra_blocks}
                for model in plan(type(each)(each.data, few), Preprocessing("ink", 32), 100):
                    assert (out / name / model).resolve().parent == (out / name).resolve()
                    assert (out / name).resolve().is_relative_to(out)
