"""Score a bundle on labelled images that it was not trained on."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from edgekit.data.samples import Sample, Source, in_order
from edgekit.runtime.errors import DataError, ImageError
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Manifest
from edgekit.runtime.names import some_of
from edgekit.runtime.predictor import Predictor, stacked
from edgekit.runtime.progress import Progress, silent
from edgekit.runtime.voting import calibration
from edgekit.select.metrics import Sensitivity, entropies, sensitivities, spread
from edgekit.select.scorecard import NO_ANSWER, Answers, Scorecard, scorecard

SplitName = Literal["test", "validation", "all"]


class Chosen(NamedTuple):
    split: SplitName
    samples: Sequence[Sample]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Evaluation(Scorecard):
    data: str
    split: SplitName
    unsure: float
    """The share of the answers that are marked unsure."""
    sensitivity: tuple[Sensitivity, ...]
    unreadable: tuple[str, ...]
    """These count as mistakes."""
    notes: tuple[str, ...]


def choose_samples(source: Source, manifest: Manifest, split: SplitName | None = None) -> Chosen:
    """By default the test split; or all of a folder that has none and that the bundle never saw."""
    trained_on = source.split_id == manifest.data.split_id
    if split is None and not trained_on and source.name == manifest.data.name:
        raise DataError(
            f"the bundle was trained on other files or another split of {source.name}, so it may "
            "have seen these images: use the data as it was, or add --split all if they are new"
        )
    split = split or ("test" if trained_on or source.test_is_given else "all")
    parts = {"test": source.test, "validation": source.validation}
    samples = parts.get(split, [*source.train, *source.validation, *source.test])
    known = {unicodedata.normalize("NFC", label) for label in manifest.labels}
    notes = source.notes
    if trained_on and split == "all":
        notes += ("the bundle was trained on most of these images",)
    if not (usable := [each for each in samples if each.label in known]):
        raise DataError(
            f"{source.name} has no {split} image in a class that the bundle knows: name its "
            f"folders as the bundle's labels, such as {', '.join(manifest.labels[:3])}"
        )
    if strange := sorted({each.label for each in samples} - known):
        notes += (
            f"{len(samples) - len(usable):,} images are left out, as the bundle doesn't know "
            f"their classes: {some_of(strange)}",
        )
    return Chosen(split, in_order(usable), notes)


def evaluate(
    predictor: Predictor,
    source: Source,
    split: SplitName | None,
    noise_images: int | None = 0,
    progress: Progress = silent,
) -> Evaluation:
    split, samples, notes = choose_samples(source, predictor.bundle.manifest, split)
    labels, count = predictor.labels, len(samples)
    confidences = [calibration(stage) for stage in predictor.plan.stages]
    index_of = {unicodedata.normalize("NFC", label): index for index, label in enumerate(labels)}
    targets = np.array([index_of[each.label] for each in samples])
    answers = Answers(np.full(count, NO_ANSWER), np.zeros(count), np.zeros(count))
    unreadable = []

    def prepared() -> Iterator[tuple[int, Sequence[bytes]]]:
        for row, each in enumerate(samples):
            try:
                yield row, predictor.prepare(each.image)
            except ImageError as error:
                unreadable.append(f"{each.name}: {error}")

    stream = prepared()
    while chunk := dict(islice(stream, predictor.chunk)):
        rows, (shares, answered) = list(chunk), predictor.run(stacked(chunk.values()))
        tops = zip(answered.tolist(), shares.max(axis=1).tolist(), strict=True)
        answers.classes[rows], answers.entropies[rows] = shares.argmax(axis=1), entropies(shares)
        answers.confidences[rows] = [confidences[stage](share) for stage, share in tops]
        progress("evaluate", rows[-1] + 1, count, "")
    read = answers.classes != NO_ANSWER
    if noise_images is None:  # about as many noisy copies as there are images
        noise_images = min(max(3, count // 300), 20)
    some = [samples[row] for row in spread(read.nonzero()[0], noise_images)]
    return Evaluation(
        **vars(scorecard(labels, targets, answers)),
        data=source.name,
        split=split,
        unsure=float(np.mean(read & (answers.confidences < predictor.plan.unsure_below))),
        sensitivity=_under_noise(predictor, some),
        unreadable=tuple(unreadable),
        notes=notes,
    )


def _under_noise(predictor: Predictor, samples: Sequence[Sample]) -> tuple[Sensitivity, ...]:
    """Noisy images go through preprocessing again, as a user's would."""
    models = predictor.bundle.manifest.models
    kinds = (models[member.model].preprocessing for member in predictor.plan.members)
    images = max(kinds, key=lambda kind: kind.size).stack(each.image for each in samples)

    def prepare(image: Pixels) -> Sequence[bytes]:
        try:
            return predictor.prepare(image)
        except ImageError:  # noise has drowned the ink
            return [bytes(int(np.prod(each.shape))) for each in predictor.preprocessings]

    return sensitivities(lambda some: predictor.run(stacked(map(prepare, some)))[0], images)
