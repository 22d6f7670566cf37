"""All the scores of one set of answers, for `eval` and for a study alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.classifier import Probabilities
from edgekit.select.metrics import Targets, calibration_error, entropies, wilson_interval

NO_ANSWER = -1
MAX_MATRIX_CLASSES = 500
_CONFUSIONS = 10


class Answers(NamedTuple):
    """Each is (N,)."""

    classes: Targets
    confidences: NDArray[np.floating]
    entropies: NDArray[np.floating]

    @classmethod
    def of(cls, probabilities: Probabilities) -> Self:
        return cls(
            probabilities.argmax(axis=1), probabilities.max(axis=1), entropies(probabilities)
        )


@dataclass(frozen=True)
class Confusion:
    label: str
    answer: str
    count: int


@dataclass(frozen=True)
class ClassScores:
    label: str
    images: int
    precision: float
    recall: float
    f1: float
    mistaken_for: str | None


@dataclass(frozen=True)
class Scorecard:
    images: int
    accuracy: float
    interval: tuple[float, ...]
    precision: float
    """This, recall and F1 are means over the classes that have an image or an answer."""
    recall: float
    f1: float
    entropy: float
    ece: float
    confusions: tuple[Confusion, ...]
    classes: tuple[ClassScores, ...]
    matrix: tuple[tuple[int, ...], ...]
    """Counts, by true class and then by answer, in the order of `classes`."""


def scorecard(labels: Sequence[str], targets: Targets, answers: Answers) -> Scorecard:
    given, right = answers.classes != NO_ANSWER, answers.classes == targets
    images, named, hits = (
        np.bincount(some, minlength=len(labels))
        for some in (targets, answers.classes[given], targets[right])
    )
    precision, recall = hits / named.clip(1), hits / images.clip(1)
    f1, present = 2 * hits / (images + named).clip(1), images + named > 0
    pairs = Counter(zip(targets[given].tolist(), answers.classes[given].tolist(), strict=True))
    mistakes = [
        Confusion(labels[target], labels[answer], count)
        for (target, answer), count in sorted(pairs.items(), key=lambda pair: (-pair[1], pair[0]))
        if target != answer
    ]
    commonest = {each.label: each.answer for each in reversed(mistakes)}
    rows = zip(
        labels, images.tolist(), precision.tolist(), recall.tolist(), f1.tolist(), strict=True
    )
    shown = range(len(labels) if len(labels) <= MAX_MATRIX_CLASSES else 0)
    return Scorecard(
        len(targets),
        float(right.mean()),
        wilson_interval(float(right.mean()), len(targets)),
        float(precision[present].mean()),
        float(recall[present].mean()),
        float(f1[present].mean()),
        float(answers.entropies[given].sum(dtype=float) / max(1, given.sum())),
        calibration_error(answers.confidences[given], right[given]),
        tuple(mistakes[:_CONFUSIONS]),
        tuple(ClassScores(*row, commonest.get(row[0])) for row in rows),
        tuple(tuple(pairs[target, answer] for answer in shown) for target in shown),
    )
