"""How good a vote is, judged more steadily than by counting its mistakes.

A validation set holds a few dozen mistakes, so the best count among thousands of plans is mostly
luck. Log-loss uses every image. It is taken at the temperature that suits each vote, so that a
model trained to be modest is not marked down, and scaled to read as an error rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.manifest import Member, Plan, Stage
from edgekit.runtime.recorded import Classes, Recorded
from edgekit.runtime.voting import SUREST, stage_weights, vote
from edgekit.select.metrics import RIVALS, rival_columns, tempered_loss

PASS_SHARES = np.array([0.01, 0.02, 0.03, 0.045, 0.065, 0.09, 0.13, 0.18, 0.25, 0.35, 0.5])
"""The shares of validation images that a stage may pass on."""
_BLUR = 0.35


class Verdicts(NamedTuple):
    """A stage's answers for the validation images, and what each threshold does with them."""

    labels: NDArray[np.intp]  # (N,)
    right: NDArray[np.float32]  # (N,)
    thresholds: NDArray[np.float64]  # (T,)
    passes: NDArray[np.float32]  # (T, N), 1 where the image goes on
    exits: NDArray[np.float32]  # (T, N), the chance that an image much like it would stop
    least_sure: int


class Quality:
    def __init__(self, validation: Recorded, members: list[Member]) -> None:
        self._validation, self._targets = validation, validation.targets
        columns = _true_and_rivals(validation, members)
        self._narrow = {member: validation.answers(member, columns) for member in members}
        self._losses: dict[Stage, float] = {}
        self._verdicts: dict[Stage, Verdicts] = {}
        singles = [Stage((member,)) for member in members]
        wrong = [1 - validation.accuracy(Plan((single,))) for single in singles]
        # Half a mistake each, so that a faultless set still ranks by its margins.
        floor = 0.5 / len(self._targets)
        self._scale = float(np.sum(np.add(wrong, floor))) / sum(
            self._loss(s) + floor for s in singles
        )

    def error(self, stage: Stage) -> float:
        """The share of new images that this stage is expected to get wrong."""
        return min(1.0, self._scale * self._loss(stage))

    def verdicts(self, stage: Stage) -> Verdicts:
        if stage not in self._verdicts:
            labels, shares, _ = self._validation.run(Plan((stage,)))
            top = shares.astype(float)
            # Between two of float16's values, so that rounding at export moves no image across.
            thresholds = np.unique(np.quantile(top, PASS_SHARES).astype(np.float16)) + np.float64(
                2**-13
            )
            margins = (_log_odds(top) - _log_odds(thresholds)[:, None]) / _BLUR
            self._verdicts[stage] = Verdicts(
                labels,
                (labels == self._targets).astype(np.float32),
                thresholds,
                (top < thresholds[:, None]).astype(np.float32),
                ((1 + np.tanh(margins / 2)) / 2).astype(np.float32),
                int(top.argmin()),
            )
        return self._verdicts[stage]

    def _weights(self, stage: Stage) -> list[float]:
        return stage_weights(self._validation.bundle.manifest, stage)

    def _loss(self, stage: Stage) -> float:
        if stage not in self._losses:
            shares = vote(
                stage.voting, [self._narrow[m] for m in stage.members], self._weights(stage)
            )
            self._losses[stage] = tempered_loss(shares)
        return self._losses[stage]


def _true_and_rivals(validation: Recorded, members: list[Member]) -> Classes:
    """Each image's true class, and then those that all the members together think likeliest."""
    targets, total = validation.targets[:, None], len(validation.bundle.manifest.labels)
    spare = np.broadcast_to(np.arange(total)[: RIVALS + 1], (len(targets), min(total, RIVALS + 1)))
    classes = np.sort(np.hstack([validation.contenders(members), targets, spare]), axis=1)
    strengths = np.zeros(classes.shape, np.float32)
    for member in members:
        strengths += validation.answers(member, classes)
    strengths[:, 1:][classes[:, 1:] == classes[:, :-1]] = -1  # each counts once
    places = rival_columns(strengths, (classes == targets).argmax(axis=1))
    return np.take_along_axis(classes, places[:, :total], axis=1)


def _log_odds(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = shares.clip(1 - SUREST, SUREST)
    return np.log(shares / (1 - shares))
