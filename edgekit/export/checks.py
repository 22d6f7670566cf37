"""Run an exported file in its real engine, and hold it to the model that it came from."""

from typing import NamedTuple

import numpy as np

from edgekit.runtime.classifier import Classifier, Probabilities
from edgekit.runtime.engines import Backend
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Precision
from edgekit.runtime.recorded import Part
from edgekit.select.metrics import Targets, accuracy

FLOAT_TOLERANCE = 1e-4
MAX_LOSS = 0.005
_BATCH_TOLERANCE = {"fp32": 1e-4, "fp16": 1e-4, "int8": 0.05}


class RejectedError(Exception):
    """A file is not fit to ship. The message says why."""


class Reference(NamedTuple):
    """Held-out images, and PyTorch's answers for the validation ones."""

    images: dict[Part, Pixels]
    targets: Targets
    probabilities: Probabilities


def check(
    backend: Backend, precision: Precision, content: bytes, reference: Reference
) -> dict[Part, Probabilities]:
    """Return the file's answers for each part. Only validation images decide if it passes."""
    images = reference.images["validation"]
    classifier = Classifier(backend, content, images.shape[1:], threads=1)
    answers = classifier.many(images)
    if not np.isfinite(answers).all():
        raise RejectedError("its answers are not numbers")
    for count in (1, 2, 7):
        rows = np.arange(count) % len(images)
        batch = classifier.bind(count)(images[rows].tobytes())
        if batch.shape != answers[rows].shape or (
            abs(batch - answers[rows]).max() > _BATCH_TOLERANCE[precision]
        ):
            raise RejectedError(f"it answers differently in a batch of {count}")
    gap = float(abs(answers - reference.probabilities).max())
    if precision == "fp32" and gap > FLOAT_TOLERANCE:
        raise RejectedError(f"its probabilities differ from PyTorch's by {gap:.1e}")
    targets = reference.targets
    loss = accuracy(reference.probabilities, targets) - accuracy(answers, targets)
    if loss > MAX_LOSS + 1e-9:
        raise RejectedError(f"it loses {100 * loss:.1f} points of validation accuracy")
    return {
        part: answers if part == "validation" else classifier.many(pixels)
        for part, pixels in reference.images.items()
    }
