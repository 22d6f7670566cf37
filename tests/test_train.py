import json
import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import EDGEKIT, class_folders, edgekit, edgekit_json, refusal
from training import train

from edgekit import EdgekitError
from edgekit.data.dataset import Split
from edgekit.runtime.progress import silent
from edgekit.train.augment import augment
from edgekit.train.jobs import Job, finish, run_job
from edgekit.train.models import ARCHITECTURES
from edgekit.train.muon import Muon
from edgekit.train.network import Network
from edgekit.train.planning import plan
from edgekit.train.recipe import ModelRecipe, Recipe
from edgekit.train.runs import trained_models
from edgekit.train.workers import Workers

PUBLISHED = [name for name, each in ARCHITECTURES.items() if each.published]


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize(("size", "channels"), [(32, 1), (16, 1), (48, 3)])
def test_every_architecture_has_a_gradient_for_every_weight(name, size, channels):
    model = Network(name, 5, channels)
    logits = model(255 * torch.rand(2, size, size, channels))
    logits.square().sum().backward()
    assert logits.shape == (2, 5)
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize("name", PUBLISHED)
def test_unmodified_nets_take_224_pixels_and_track_their_statistics(name):
    model = Network(name, 28, 1, unmodified=True).eval()
    assert model(torch.zeros(1, 224, 224, 1)).shape == (1, 28)
    first = next(m for m in model.modules() if isinstance(m, torch.nn.Conv2d))
    assert (first.in_channels, first.stride) == (3, (2, 2))
    assert all(m.momentum >= 0.01 for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_resumes_and_finishes_from_a_checkpoint(name, data):
    few = Split(*(part[-4:] for part in data.train))
    data = replace(data, train=few, validation=few, test=few)
    settings = plan(Recipe("", {name: ModelRecipe(epochs=2)}), data.preprocessing, 4)[name]
    job = Job(name, settings, "cpu")
    first, unbroken = run_job(job, data, Workers(), silent)
    (resumed,) = run_job(replace(job, checkpoint=first.checkpoint), data, Workers(), silent)
    ends = [finish(replace(job, checkpoint=each.checkpoint), data) for each in (resumed, unbroken)]
    assert ends[0].weights == ends[1].weights


def test_without_warps_an_image_only_moves_by_whole_pixels():
    dots = torch.zeros(200, 32, 32, 1)
    dots[:, 16, 16] = 255
    _, rows, columns, _ = augment(dots, "ink", warp=False).nonzero().T
    assert len(rows) == 200
    assert set(range(14, 19)) <= {*rows.tolist(), *columns.tolist()} <= set(range(13, 20))


def test_a_run_holds_history_and_held_out_predictions(run):
    small, _ = trained_models(run)
    assert (len(small.result.history), small.run.data.test) == (4, 320)
    assert small.result.scores.test > 0.9
    answers = np.load(small.folder / "predictions.npz")["test"].argmax(axis=1)
    assert np.mean(answers == small.held_out().test.targets) == small.result.scores.test


def test_a_killed_run_resumes_to_the_same_weights(run, tmp_path):
    arguments = ["train", "generated", "--model", "plain32", "--epochs", "4", "--threads", "1"]
    arguments += ["--out", str(tmp_path / "run")]
    with subprocess.Popen([*EDGEKIT, *arguments]) as process:
        while not (tmp_path / "run/plain32/checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert "has not finished" in refusal("export", tmp_path / "run", "--out", tmp_path / "bundle")
    first_epoch = torch.load(tmp_path / "run/plain32/checkpoint.pt")["history"][0]
    edgekit(*arguments)
    resumed, unbroken = (trained_models(r / "plain32")[0].result for r in (tmp_path / "run", run))
    assert resumed.weights_sha256 == unbroken.weights_sha256
    assert vars(resumed.history[0]) == first_epoch


def test_nothing_of_the_users_is_overwritten(run, source, data, tmp_path):
    before = (run / "plain16/result.json").read_bytes()
    train(source, data, {"plain16": ModelRecipe(epochs=4)}, run)
    with pytest.raises(EdgekitError, match="epochs = 4, not 5"):
        train(source, data, {"plain16": ModelRecipe(epochs=5)}, run)
    assert (run / "plain16/result.json").read_bytes() == before
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(EdgekitError, match="is not a run"):
        train(source, data, {"plain16": ModelRecipe()}, tmp_path)


def test_a_run_at_chance_is_an_error(source, data, tmp_path):
    blank = Split(np.zeros_like(data.validation.pixels), data.validation.targets)
    with pytest.raises(EdgekitError, match="no better than guessing"):
        train(source, replace(data, validation=blank), {"plain16": ModelRecipe(epochs=1)}, tmp_path)


def test_a_teacher_teaches_what_wrong_labels_cannot(run, source, data, tmp_path):
    noise = np.random.default_rng(0).permutation(data.train.targets)
    mislabelled = replace(data, train=Split(data.train.pixels, noise))
    pupil = ModelRecipe("plain16", epochs=4, teachers=(str(run / "plain32"),))
    (trained,) = train(source, mislabelled, {"pupil": pupil}, tmp_path)
    assert trained.result.scores.validation > 0.85


def test_a_teacher_from_other_data_is_refused(run, tmp_path):
    mine = class_folders(tmp_path / "mine")
    assert "other images" in refusal("train", mine, "--teacher", run, "--out", tmp_path / "run")


def test_a_last_batch_of_one_image_does_no_harm(source, data, tmp_path):
    few = replace(data, train=Split(data.train.pixels[:65], data.train.targets[:65]))
    few = replace(few, validation=Split(data.validation.pixels[:1], data.validation.targets[:1]))
    recipe = {"plain16": ModelRecipe(epochs=40, batch_size=32)}
    assert len(train(source, few, recipe, tmp_path)[0].result.history) == 40


def test_a_recipe_trains_a_users_folder(tmp_path):
    class_folders(tmp_path / "my letters", each=30)
    text = 'data = "my letters"\r\n[models.first]\r\narchitecture = "plain16"\r\nepochs = 25\r\n'
    text += '[models.plain16]\r\nepochs = 25\r\nteachers = ["first"]\r\n'
    (tmp_path / "r.toml").write_text(text, "utf-8-sig")
    trained = edgekit_json("train", tmp_path / "r.toml", "--out", tmp_path / "run")["models"]
    assert [(m["name"], m["accuracy"] > 0.8) for m in trained] == [
        ("first", True),
        ("plain16", True),
    ]
    settings = json.loads((tmp_path / "run/plain16/settings.json").read_text())
    assert settings["teachers"][0].startswith("first@")


@pytest.mark.slow
def test_the_smallest_net_reaches_98_percent_on_ahcd(shared_data, tmp_path):
    assert edgekit_json("train", "ahcd", "--out", tmp_path / "run")["models"][0]["accuracy"] >= 0.98


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_the_papers_optimisers_learn(source, data, tmp_path, optimiser):
    wanted = ModelRecipe(epochs=4, optimiser=optimiser, schedule="cosine", learning_rate=0.02)
    assert train(source, data, {"plain16": wanted}, tmp_path)[0].result.scores.validation > 0.9


def test_class_weights_keep_rare_classes_from_being_ignored(source, data, tmp_path):
    common = data.train.targets < 4
    kept = common | (np.arange(len(common)) % 25 == 0)
    skewed = replace(data, train=Split(data.train.pixels[kept], data.train.targets[kept]))
    models = {f"{on}": ModelRecipe("plain16", epochs=3, class_weights=on) for on in (False, True)}
    rare = data.validation.targets >= 4
    without, weighted = (
        np.mean(model.predictions("validation")[rare].argmax(axis=1) >= 4)
        for model in train(source, skewed, models, tmp_path)
    )
    assert weighted > without + 0.2


def test_folds_keep_the_best_epoch_of_the_best_fold_and_leave_validation_alone(
    source, data, tmp_path
):
    wanted = {"plain16": ModelRecipe(epochs=3, folds=3, keep_epochs=True, learning_rate=0.03)}
    (model,) = train(source, data, wanted, tmp_path / "run")
    scores = np.array([[e.validation_accuracy for e in fold] for fold in model.result.folds])
    fold = scores.max(axis=1).argmax()
    epoch = np.flatnonzero(scores[fold] == scores.max())[-1]
    assert len(list(model.folder.glob("fold-?/epochs/00?.pt"))) == scores.size == 9
    saved = torch.load(model.folder / f"fold-{fold + 1}/epochs/00{epoch + 1}.pt")
    torch.testing.assert_close(saved, torch.load(model.folder / "weights.pt"), rtol=0, atol=0)
    few = replace(data, validation=Split(*(part[::7] for part in data.validation)))
    (other,) = train(source, few, wanted, tmp_path / "other")
    assert other.result.weights_sha256 == model.result.weights_sha256


def test_a_model_that_diverges_can_be_tried_with_other_settings(source, data, tmp_path):
    wild = ModelRecipe("plain16", epochs=1, optimiser="sgd", learning_rate=1e30)
    with pytest.raises(EdgekitError, match="wild diverged in epoch 1"):
        train(source, data, {"wild": wild, "plain16": ModelRecipe(epochs=2)}, tmp_path)
    assert [model.name for model in trained_models(tmp_path)] == ["plain16"]
    assert train(source, data, {"wild": replace(wild, epochs=2, learning_rate=0.05)}, tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", ["plain16", "mobilenet"])
def test_a_gpu_learns_and_resumes_to_the_same_weights(data, name):
    settings = plan(Recipe("", {name: ModelRecipe(epochs=6)}), data.preprocessing, 1152)[name]
    job = Job(name, settings, "cuda")
    first, *_, unbroken = run_job(job, data, Workers(), silent)
    *_, resumed = run_job(replace(job, checkpoint=first.checkpoint), data, Workers(), silent)
    assert unbroken.history[-1].validation_accuracy > 0.9
    assert [e.loss for e in resumed.history] == [e.loss for e in unbroken.history]


def test_muon_learns_and_resumes_to_the_same_weights(data):
    models = {"plain8": ModelRecipe(epochs=4, optimiser="muon")}
    job = Job("plain8", plan(Recipe("", models), data.preprocessing, 1152)["plain8"], "cpu")
    first, *_, unbroken = run_job(job, data, Workers(), silent)
    *_, resumed = run_job(replace(job, checkpoint=first.checkpoint), data, Workers(), silent)
    assert unbroken.history[-1].validation_accuracy > 0.9
    assert [e.loss for e in resumed.history] == [e.loss for e in unbroken.history]


def test_muon_steps_equally_far_in_every_direction():
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(8, 6, 3, bias=False)
    before = conv.weight.detach().clone()
    conv.weight.grad = torch.randn(6, 8, 3, 3) * torch.logspace(0, 1, 6).view(6, 1, 1, 1)
    Muon([{"params": [conv.weight], "lr": 1, "weight_decay": 0}], 0.9).step()
    sizes = torch.linalg.svdvals((conv.weight - before).flatten(1))
    assert sizes.max() < 2 * sizes.min()
