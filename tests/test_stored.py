"""What earlier releases wrote must open whole. The files in `stored/` are never rewritten."""

import json
import shutil

import pytest
from support import ROOT, class_folders, edgekit, edgekit_json

from edgekit import Predictor
from edgekit.measure import results
from edgekit.remote.agent.home import Home
from edgekit.runtime import records
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import FORMAT, Manifest
from edgekit.runtime.probes import probe_mismatch
from edgekit.study.assessment import Assessment
from edgekit.study.records import Study
from edgekit.train import runs
from edgekit.train.loop import predict
from edgekit.train.runs import Result, RunCard
from edgekit.train.settings import Settings
from edgekit.train.sources import load_model

STORED = ROOT / "tests/stored"
KINDS = {
    "manifest": Manifest,
    "results": results.Results,
    "run": RunCard,
    "settings": Settings,
    "result": Result,
    "assessment": Assessment,
    "study": Study,
}


def short(path):
    return path.relative_to(STORED).as_posix()


def holds(opened, stored):
    """Whether nothing is lost. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize(
    "path", sorted([*STORED.glob("*/*.json"), *STORED.glob("0.*/*/**/*.json")]), ids=short
)
def test_a_stored_file_opens_whole(path):
    opened = records.read(path, KINDS[path.stem])
    assert holds(records.encode(opened), json.loads(path.read_bytes()))


@pytest.mark.parametrize("folder", [each.parent for each in STORED.glob("*/releases")], ids=short)
def test_a_stored_release_is_found_intact(folder):
    (release,) = Home(str(folder)).history()
    assert release.is_intact()


RELEASES = sorted(run.parent for run in STORED.glob("*/run"))
"""Each holds what that release made of three generated letters."""


def test_every_format_has_a_stored_folder():
    for pattern, newest in (
        ("run/run.json", runs.FORMAT),
        ("bundle/manifest.json", FORMAT),
        ("results.json", results.FORMAT),
    ):
        formats = {json.loads((each / pattern).read_bytes())["format"] for each in RELEASES}
        assert formats == set(range(1, newest + 1))


@pytest.mark.parametrize("file", sorted(STORED.glob("*/*/manifest.json")), ids=short)
def test_each_file_of_a_stored_bundle_answers_as_it_did(file):
    for model in (bundle := Bundle.open(file.parent)).manifest.models.values():
        for each in model.variants:
            loaded = Predictor.load(bundle.folder, backend=each.backend, precision=each.precision)
            assert probe_mismatch(loaded) is None
            assert loaded.predict(bundle.read("probes/1.png")).label in loaded.labels


@pytest.mark.parametrize("release", RELEASES, ids=short)
def test_a_stored_run_gives_its_answers_and_goes_on_to_a_choice(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    (model,) = runs.trained_models(tmp_path / "run")
    answers = predict(load_model(model), model.held_out().test.pixels)
    assert answers == pytest.approx(model.predictions("test"), abs=1e-4)
    edgekit("export", "run", "--variant", "onnx-fp32", "--out", "again", cwd=tmp_path)
    edgekit("select", "bundle", "--results=results.json", "--estimate", "--out=one", cwd=tmp_path)
    class_folders(tmp_path / "new", seed=100)
    for bundle in ("bundle", "again", "one"):
        assert edgekit_json("eval", "new", "--bundle", bundle, cwd=tmp_path)["accuracy"] > 0.9
    assert edgekit_json("compare", "results.json", "results.json", cwd=tmp_path)["rows"]
    edgekit("report", "run", "results.json", "one", cwd=tmp_path)
    assert f"Training on {model.run.data.name}" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_open_as_powershell_saves_them(tmp_path, encoding):
    stored = STORED / "0.3.0/results.json"
    (tmp_path / "saved.json").write_text(stored.read_text(), encoding)
    assert results.read_results(tmp_path / "saved.json") == results.read_results(stored)
