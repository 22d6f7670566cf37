import subprocess
from dataclasses import replace

import pytest
from cluster import wait_until
from support import EDGEKIT, class_folders, edgekit, edgekit_json

from edgekit.data.dataset import Split
from edgekit.runtime.progress import silent
from edgekit.train import tuning
from edgekit.train.jobs import Job
from edgekit.train.loop import TrainingError
from edgekit.train.planning import plan
from edgekit.train.recipe import ModelRecipe, Recipe
from edgekit.train.runs import trained_models
from edgekit.train.workers import Workers


@pytest.mark.slow
def test_a_killed_search_goes_on_and_its_recipe_trains_the_best(tmp_path):
    mine, out = class_folders(tmp_path / "mine", each=30), tmp_path / "search?%41"
    arguments = ["tune", mine, "--trials", "8", "--epochs", "16", "--workers", "2", "--out", out]
    with subprocess.Popen([*EDGEKIT, *arguments]) as search:
        wait_until(lambda: any(out.glob("_tuning/plain16/*.pt")), search)
        search.kill()
    (found,) = edgekit_json(*arguments)["models"]
    assert len(found["trials"]) == 8
    assert {trial["epochs"] for trial in found["trials"]} <= {5, 15, 16}
    assert found["best"]["accuracy"] == max(
        trial["accuracy"] for trial in found["trials"] if trial["state"] == "complete"
    )
    assert not list(out.glob("_tuning/plain16/*.pt"))

    edgekit("train", out / "recipe.toml", "--out", tmp_path / "run")
    (trained,) = trained_models(tmp_path / "run")
    assert found["best"]["settings"].items() <= vars(trained.settings).items()

    (out / "recipe.toml").write_text("# my own")
    assert "recipe-2.toml" in edgekit(*arguments).stderr
    assert (out / "recipe.toml").read_text() == "# my own"


@pytest.fixture
def search(data, tmp_path):
    def run(trials, epochs):
        wanted = {"plain16": ModelRecipe(epochs=epochs, optimiser="sgd", batch_size=16)}
        settings = plan(Recipe("", wanted), data.preprocessing, 80)["plain16"]
        search = tuning.Search(tmp_path, settings, ["learning_rate"], trials)
        few = replace(data, train=Split(*(part[-240:] for part in data.train)))
        search.run(Job("plain16", settings, "cpu"), few, Workers(threads=1), silent)
        return search.trials()

    return run


@pytest.mark.slow
def test_weak_trials_are_pruned_after_epoch_5(search):
    trials = search(12, 8)
    assert {(trial.state, trial.epochs) for trial in trials} == {("complete", 8), ("pruned", 5)}


def test_failed_trials_are_replaced(search, monkeypatch):
    monkeypatch.setitem(tuning._RATES, "sgd", (1e-3, 1e8))
    states = [trial.state for trial in search(3, 2)]
    assert (states.count("complete"), "fail" in states) == (3, True)


def test_a_search_in_which_all_fails_ends(search, monkeypatch):
    monkeypatch.setitem(tuning._RATES, "sgd", (1e30, 1e31))
    with pytest.raises(TrainingError, match="most trials of plain16 diverged"):
        search(3, 2)


@pytest.mark.slow
def test_a_study_tunes_what_its_recipe_leaves_open(tmp_path):
    class_folders(tmp_path / "mine", each=30)
    text = "data = 'mine'\nnoise_images = 0\n[models.plain16]\nepochs = 12\n"
    (tmp_path / "r.toml").write_text(f"{text}tune = ['learning_rate']\ntrials = 3")
    options = (tmp_path / "r.toml", "--workers", 1, "--out", tmp_path / "out")
    (model,) = edgekit_json("study", *options)["models"]
    (found,) = edgekit_json("tune", *options)["models"]
    assert found["best"]["settings"] == {"learning_rate": model["settings"]["learning_rate"]}
