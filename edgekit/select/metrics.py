"""Scores for predictions. Training, export and selection all use these."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.images import Pixels

T = TypeVar("T", bound=np.generic)
Targets: TypeAlias = NDArray[np.int64]

_NOISES = ((100, 0.01), (200, 0.1))
_CALIBRATION_BINS = 15
RIVALS = 5
_SHARPNESS = (0.25, 6.0)
_Z95 = 1.959964


@dataclass(frozen=True)
class Sensitivity:
    draws: int
    noise: float
    """The Gaussian's standard deviation, as a share of the range of a pixel."""
    variance: float
    changed: float
    """The share of the answers that differ from the clean image's.

    Variance alone would call a model steady that gives one wrong answer to all noise."""


def accuracy(probabilities: Probabilities, targets: Targets) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == targets))


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a share that was measured on `count` images."""
    spread = _Z95**2 / count
    centre = (share + spread / 2) / (1 + spread)
    reach = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return round(centre - reach, 9), round(centre + reach, 9)


def rival_columns(strengths: Probabilities, targets: Targets) -> NDArray[np.intp]:
    """Each row's true class, then its strongest rivals: the only ones that bear on a loss."""
    order = -strengths
    order[np.arange(len(order)), targets] = -np.inf
    return np.argsort(order, axis=1, kind="stable")[:, : 1 + RIVALS]


def tempered_loss(shares: Probabilities) -> float:
    """The log-loss at the temperature that makes it least. The true class is the first column."""
    logs = np.log(shares.T.clip(1e-4), order="C")
    gaps, sharpness = logs - logs[0], 1.5
    for _ in range(4):  # Newton's method: the loss is convex in the sharpness
        weights = np.exp(sharpness * gaps)
        weights /= weights.sum(axis=0)
        weights *= gaps
        slopes = weights.sum(axis=0)
        curvature = float((weights * gaps).sum() - slopes @ slopes)
        step = float(slopes.sum()) / max(curvature, 1e-9)
        sharpness = min(max(sharpness - step, sharpness / 2, _SHARPNESS[0]), _SHARPNESS[1])
    return float(np.log(np.exp(sharpness * gaps).sum(axis=0)).mean())


def entropies(probabilities: Probabilities) -> NDArray[np.float32]:
    """Of each row, in nats."""
    logs = np.log(probabilities, out=np.zeros_like(probabilities), where=probabilities > 0)
    each: NDArray[np.float32] = -(probabilities * logs).sum(axis=1)
    return each


def calibration_error(confidences: NDArray[np.floating], right: NDArray[np.bool_]) -> float:
    """ECE: the gap between confidence and accuracy in equal bins, weighted by their images."""
    bins = np.minimum((confidences * _CALIBRATION_BINS).astype(np.intp), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / max(1, len(right)))


def spread(rows: NDArray[T], count: int) -> NDArray[T]:
    """Up to `count` of `rows`, evenly spaced."""
    return rows[np.linspace(0, len(rows), min(count, len(rows)), endpoint=False, dtype=np.intp)]


def sensitivities(
    answer: Callable[[Pixels], Probabilities], images: Pixels
) -> tuple[Sensitivity, ...]:
    """How far each probability varies over noisy copies of an image, as a mean over all of them."""
    if not len(images):
        return ()
    random, clean, found = np.random.default_rng(0), answer(images).argmax(axis=1), []
    for draws, noise in _NOISES:
        variances, changed = [], []
        for image, before in zip(images, clean, strict=True):
            grain = random.standard_normal((draws, *image.shape), np.float32) * (255 * noise)
            shares = answer(np.rint(image + grain).clip(0, 255).astype(np.uint8))
            variances.append(shares.var(axis=0, dtype=float).mean())
            changed.append(np.mean(shares.argmax(axis=1) != before))
        found.append(Sensitivity(draws, noise, float(np.mean(variances)), float(np.mean(changed))))
    return tuple(found)
