"""Our metrics beside scikit-learn's, SciPy's and torchmetrics'."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from support import class_folders, edgekit, edgekit_json
from torchmetrics.functional.classification import multiclass_calibration_error

from edgekit import Predictor
from edgekit.select.metrics import sensitivities
from edgekit.select.scorecard import Answers, scorecard


@pytest.mark.filterwarnings("ignore:A single label")
@given(st.integers(0, 2**32 - 1), st.integers(1, 300), st.integers(2, 9))
def test_scores_match_the_libraries(seed, count, classes):
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.full(classes, 0.3), count).astype(np.float32)
    answers = shares.argmax(axis=1)
    targets = np.where(random.random(count) < 0.6, answers, random.integers(classes, size=count))
    ours = scorecard([str(each) for each in range(classes)], targets, Answers.of(shares))

    means = metrics.precision_recall_fscore_support(
        targets, answers, average="macro", zero_division=0
    )
    assert (ours.precision, ours.recall, ours.f1) == pytest.approx(means[:3])
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(targets, answers))
    matrix = metrics.confusion_matrix(targets, answers, labels=range(classes))
    assert np.array_equal(ours.matrix, matrix)
    np.fill_diagonal(matrix, 0)
    assert [c.count for c in ours.confusions] == sorted(matrix[matrix > 0], reverse=True)[:10]
    assert ours.entropy == pytest.approx(stats.entropy(shares, axis=1).mean(), abs=1e-5)
    ece = multiclass_calibration_error(torch.tensor(shares), torch.tensor(targets), classes, 15)
    assert ours.ece == pytest.approx(float(ece), abs=1e-5)
    interval = stats.binomtest(int((answers == targets).sum()), count).proportion_ci(0.95, "wilson")
    assert ours.interval == pytest.approx(tuple(interval), abs=1e-6)


def test_a_model_that_answers_with_its_pixels_has_the_noises_own_variance():
    grey, calls = np.full((5, 64), 128, np.uint8), []
    low, high = sensitivities(lambda noisy: calls.append(len(noisy)) or noisy / 255, grey)
    assert calls == [5] + [100] * 5 + [200] * 5
    assert (low.variance, high.variance) == pytest.approx((0.01**2, 0.1**2), rel=0.05)


def test_a_model_that_noise_always_fools_has_no_variance_but_changed_answers():
    def answer(images):
        return np.eye(2)[images.any(axis=1).astype(int)]

    found = sensitivities(answer, np.zeros((3, 64), np.uint8))
    assert [(each.variance, each.changed) for each in found] == [(0, 1), (0, 1)]


def test_eval_scores_what_predict_answers(bundle, tmp_path):
    mine = class_folders(tmp_path / "mine", each=10)
    (mine / "ب/0.png").rename(mine / "د/misfiled.png")
    (mine / "ل/broken.png").write_bytes(b"no image")
    scored = edgekit_json("eval", mine, "--bundle", bundle)
    predictor = Predictor.load(bundle)
    files = [path for path in mine.glob("*/*.png") if path.stem != "broken"]
    right = [predictor.predict(path).label == path.parent.name for path in files]
    assert (scored["images"], len(scored["unreadable"])) == (31, 1)
    assert (scored["accuracy"], np.trace(scored["matrix"])) == (sum(right) / 31, sum(right))
    assert {"label": "د", "answer": "ب", "count": 1} in scored["confusions"]
    low, high = scored["sensitivity"]
    assert 0 < low["variance"] < high["variance"]
    assert low["changed"] <= high["changed"]
    text = edgekit("eval", mine, "--bundle", bundle, "--classes").stdout
    assert all(word in text for word in ("F1", "ECE", "entropy", "noise", "Most mistaken for"))
