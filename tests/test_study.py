import json
import socket
import subprocess
from collections import Counter

import numpy as np
import psutil
import pytest
from cluster import cluster, wait_until
from distributed import Client
from support import EDGEKIT, ROOT, edgekit, edgekit_json, refusal

from edgekit.train.runs import trained_models

RECIPE = """
data = "generated"
noise_images = 2

[pretrain]
data = "generated-other"
epochs = 2

[defaults]
strategy = ["scratch", "frozen", "finetune"]
epochs = 2

[models.plain16]
folds = 2

[models.twin]
architecture = "plain16"
strategy = "scratch"
seed = 1
epochs = 4
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    (path := tmp_path_factory.mktemp("study") / "small.toml").write_text(RECIPE)
    return path


@pytest.fixture(scope="module")
def local(recipe):
    return edgekit_json("study", recipe, "--out", recipe.parent / "local")


def timeless(study):
    return study | {"models": [row | {"epoch_seconds": 0} for row in study["models"]]}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_ensembles_are_the_papers_votes_of_the_stored_answers(recipe, local):
    models = {model.name: model for model in trained_models(recipe.parent / "local")}
    targets = models["twin"].held_out().test.targets
    assert Counter(row["name"] for row in local["ensembles"]) == {"all": 3, "scratch": 3, "best": 3}
    for row in (row for row in local["ensembles"] if row["voting"] != "hard"):
        members = [models[name] for name in row["members"]]
        weights = [m.result.scores.validation ** (row["voting"] == "weighted") for m in members]
        shares = np.average([m.predictions("test") for m in members], axis=0, weights=weights)
        assert row["accuracy"] == np.mean(shares.argmax(axis=1) == targets)
    scores = {row["name"]: row["validation_accuracy"] for row in local["models"]}
    best = local["ensembles"][-1]["members"]
    assert min(scores[n] for n in best) >= max([0, *(scores[n] for n in scores if n not in best)])
    assert scores[local["best_models"]["generated"]] == max(scores.values())


def test_run_again_it_only_prints_and_its_tables_fit_80_columns(recipe, local):
    before = stamps(out := recipe.parent / "local")
    lines = edgekit("study", recipe, "--out", out).stdout.splitlines()
    assert stamps(out) == before
    assert "Ensembles" in (out / "report.html").read_text()
    assert max(map(len, lines)) <= 80
    assert sum(line.startswith("plain16-finetune ") for line in lines) == 3
    assert json.loads((out / "study.json").read_text()) == local


def test_its_models_are_exported_like_any_others(recipe, local, tmp_path):
    kind = ("--variant", "onnx-fp32")
    bundle = edgekit_json("export", recipe.parent / "local", *kind, "--out", tmp_path / "bundle")
    exported = {name: m["variants"][0]["scores"]["test"] for name, m in bundle["models"].items()}
    assert exported == {row["name"]: row["accuracy"] for row in local["models"]}


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_results(recipe, local, tmp_path):
    with cluster(tmp_path / "cluster", 2) as (address, workers), Client(address) as client:
        client.wait_for_workers(2, timeout=60)
        command = [*EDGEKIT, "study", recipe, "--scheduler", address, "--out", tmp_path / "out"]
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as study:
            wait_until(lambda: any(tmp_path.glob("out/*/fold-1/checkpoint.pt")), study)
            victim = next(iter(client.scheduler_info()["workers"].values()))
            wait_until(lambda: any(client.processing([victim["name"]]).values()), study)
            workers[victim["name"]].kill()
            printed, _ = study.communicate()
    assert timeless(json.loads(printed)) == timeless(local)
    assert not list(tmp_path.glob("cluster/**/*.pt"))


@pytest.mark.slow
def test_a_killed_study_leaves_no_process_and_ends_as_an_unbroken_one(recipe, local, tmp_path):
    arguments = ("study", recipe, "--out", tmp_path)
    with subprocess.Popen([*EDGEKIT, *arguments]) as study:
        wait_until(lambda: any(tmp_path.glob("*/result.json")), study)
        children = psutil.Process(study.pid).children()
        study.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/result.json")}
    before = stamps(tmp_path)
    jobs = edgekit_json(*arguments, "--dry-run")["jobs"]
    assert stamps(tmp_path) == before
    assert sum(job["trainings"] for job in jobs) == 8
    assert 3 <= sum(job["finished"] for job in jobs) < 8
    assert all((job["seconds"] > 0) == (job["finished"] < job["trainings"]) for job in jobs)
    assert timeless(edgekit_json(*arguments)) == timeless(local)
    assert finished.items() <= stamps(tmp_path).items()


def test_a_failed_model_or_a_missing_optional_set_costs_only_itself(tmp_path):
    text = "noise_images = 0\n[sets.generated]\n[sets.ifhcdb]\noptional = true\n[models]\n"
    text += "plain16.epochs = 2\npupil = { architecture = 'plain16', teachers = ['wild'] }\n"
    text += "wild = { architecture = 'plain16', optimiser = 'sgd', learning_rate = 1e30 }"
    (tmp_path / "r.toml").write_text(text)
    done = edgekit("study", "r.toml", "--json", status=1, cwd=tmp_path)
    study = json.loads(done.stdout)
    assert [row["name"] for row in study["models"]] == ["plain16"]
    assert [reason.split()[:2] for reason in study["failed"]] == [
        ["wild", "diverged"],
        ["pupil", "needs"],
    ]
    assert "ifhcdb and its 3 trainings are left out" in done.stderr
    assert (tmp_path / "runs/r/generated/study.json").exists()


def test_a_scheduler_that_is_not_there_is_named(recipe, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = refusal("study", recipe, "--scheduler", address, "--out", tmp_path)
    assert f"no Dask scheduler answers at {address}" in message


@pytest.mark.slow
def test_the_smoke_study(tmp_path):
    study = edgekit_json("study", ROOT / "train/smoke.toml", "--out", tmp_path)
    assert (len(study["models"]), len(study["ensembles"])) == (12, 27)
    assert max(row["accuracy"] for row in study["ensembles"]) > 0.8
