"""Answer images with one plan of a bundle."""

import copy
import math
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.runtime.bundle import Bundle, usual_bundle
from edgekit.runtime.classifier import Classifier, Probabilities
from edgekit.runtime.engines import Backend
from edgekit.runtime.errors import ImageError
from edgekit.runtime.images import ImageLike, Pixels
from edgekit.runtime.manifest import Member, Plan, Precision, Stage
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.voting import Outcome, calibration, run_plan, stage_weights, vote

_CHUNK_BYTES = 2**21


class Prepared(tuple[bytes, ...]):
    """An image's values, for each of a plan's preprocessings."""


def stacked(images: Iterable[Sequence[bytes]]) -> list[Pixels]:
    """Prepared images, as `Predictor.run` takes them."""
    forms = zip(*images, strict=True)
    return [np.frombuffer(b"".join(form), np.uint8).reshape(len(form), -1) for form in forms]


class Guess(NamedTuple):
    label: str
    confidence: float


@dataclass(slots=True)
class Prediction:
    label: str
    confidence: float
    """The chance that the label is right, calibrated on validation data."""
    unsure: bool
    stage: int
    """Which of the plan's stages answered, from 1."""
    top: tuple[Guess, ...] = ()
    """As many of the likeliest labels as were asked for. The first is this answer."""

    def record(self) -> dict[str, object]:
        """As `predict --json` and the service give it."""
        record = {"label": self.label, "confidence": round(self.confidence, 6)}
        record |= {"unsure": self.unsure, "stage": self.stage}
        if self.top:
            record["top"] = [{"label": name, "confidence": round(p, 6)} for name, p in self.top]
        return record


_Step: TypeAlias = tuple[
    int,  # its number, from 1
    float,  # its threshold
    list[tuple[Callable[[bytes], Probabilities], int]],  # members yet to run, and their inputs
    Callable[[list[Probabilities]], Probabilities] | None,  # its vote, unless the last decides
    Callable[[float], float],  # its calibration
]
"""A stage, laid out so that answering one image looks nothing up. A named tuple unpacks slower."""


class Predictor:
    """Safe to share between threads, which take turns. For parallel work, load one for each."""

    def __init__(self, bundle: Bundle, plan: Plan) -> None:
        """`plan` is resolved: see `Bundle.resolve`. Most programs call `Predictor.load`."""
        self.bundle, self.plan, self.labels = bundle, plan, bundle.manifest.labels
        self._lock = threading.Lock()
        members = plan.members
        own = {m: bundle.manifest.models[m.model].preprocessing for m in members}
        self.preprocessings = list(dict.fromkeys(own.values()))
        self._prepare = [each.apply for each in self.preprocessings]
        self._only = self._prepare[0] if len(self._prepare) == 1 else None
        image_bytes = sum(math.prod(each.shape) for each in self.preprocessings)
        self.chunk = max(32, _CHUNK_BYTES // (image_bytes + 4 * len(self.labels)))
        """How many images to prepare and answer at a time."""
        self._input = {member: self.preprocessings.index(own[member]) for member in members}
        self._classifiers = {member: self._open(member, own[member]) for member in members}
        self._steps: list[_Step] = []
        waiting = dict(self._classifiers)
        for number, stage in enumerate(plan.stages, 1):
            new = [(waiting.pop(m).one, self._input[m]) for m in stage.members if m in waiting]
            alone = len(stage.members) == len(new) == 1
            ballot = None if alone else self._ballot(stage)
            self._steps.append((number, stage.exit_at, new, ballot, calibration(stage)))

    @classmethod
    def load(
        cls,
        bundle: str | os.PathLike[str] | None = None,
        plan: str | None = None,
        threads: int | None = None,
        *,
        backend: Backend | None = None,
        precision: Precision | None = None,
    ) -> "Predictor":
        """Load a plan of a bundle: a folder, or an embedded name, `letters` or `ahcd`.

        `threads`, `backend` and `precision` override what the plan would use.
        """
        opened = Bundle.open(usual_bundle(plan) if bundle is None else bundle)
        chosen = opened.resolve(opened.plan(plan), backend, precision)
        return cls(opened, chosen if threads is None else replace(chosen, threads=threads))

    def predict(self, image: ImageLike | Prepared, top: int = 0) -> Prediction:
        """Answer a path, the bytes of an image file, a PIL image or a uint8 array."""
        if type(image) is Prepared:
            inputs: Sequence[bytes] = image
        else:
            only = self._only
            inputs = (only(image),) if only else self.prepare(image)  # type: ignore[arg-type]
        answers = []
        with self._lock:
            for number, exit_at, new, ballot, confidence in self._steps:  # noqa: B007
                for run, source in new:
                    answers.append(shares := run(inputs[source]))
                if ballot:
                    shares = ballot(answers)
                best = int(shares.argmax())
                share = shares.item(best)
                if share >= exit_at:
                    break
        sure = confidence(share)
        ranked = self._ranked(shares[0], sure, number - 1, top) if top else ()
        return Prediction(self.labels[best], sure, sure < self.plan.unsure_below, number, ranked)

    def prepare(self, image: ImageLike) -> Prepared:
        """The part of `predict` that needs no engine, and so waits for no other thread."""
        return Prepared(each(image) for each in self._prepare)

    def predict_many(self, images: Iterable[ImageLike] | Pixels, top: int = 0) -> list[Prediction]:
        """Answer any iterable of images, or a stacked array, a batch at a time."""
        if isinstance(images, str | bytes | os.PathLike | Image.Image):
            raise ImageError("predict_many takes several images: pass a list, or call predict")
        labels, unsure_below = self.labels, self.plan.unsure_below
        confidences = [calibration(stage) for stage in self.plan.stages]
        predictions: list[Prediction] = []
        stream = enumerate(images)
        while inputs := self._prepare_many(islice(stream, self.chunk)):
            shares, answered = self.run(inputs)
            for best, share, index in zip(
                shares.argmax(axis=1).tolist(),
                shares.max(axis=1).tolist(),
                answered.tolist(),
                strict=True,
            ):
                sure = confidences[index](share)
                predictions.append(Prediction(labels[best], sure, sure < unsure_below, index + 1))
            if top:
                for each, row in zip(predictions[-len(shares) :], shares, strict=True):
                    each.top = self._ranked(row, each.confidence, each.stage - 1, top)
        return predictions

    def member_answers(self, images: Sequence[ImageLike]) -> dict[Member, Probabilities]:
        """Every member's own probabilities, (N, labels), for one or more images."""
        inputs = self._prepare_many(enumerate(images))
        with self._lock:
            return {m: each.many(inputs[self._input[m]]) for m, each in self._classifiers.items()}

    def exiting_at(self, stage: int) -> "Predictor":
        """A twin on the same engines that stops at `stage`, sure or not. For timing a cascade."""
        twin = copy.copy(self)
        stages = tuple(replace(each, exit_at=2.0) for each in self.plan.stages[:stage])
        twin.plan = replace(self.plan, stages=stages)
        twin._steps = [(step[0], 2.0, *step[2:]) for step in self._steps[:stage]]
        return twin

    def _prepare_many(self, images: Iterable[tuple[int, ImageLike]]) -> list[Pixels]:
        """One array, (N, values), for each preprocessing. No full-size image is kept."""
        pairs = [(prepare, bytearray()) for prepare in self._prepare]
        count = 0
        for index, image in images:
            try:
                for prepare, content in pairs:
                    content.extend(prepare(image))
            except ImageError as error:
                raise ImageError(f"image {index}: {error}") from None
            count += 1
        return [np.frombuffer(c, np.uint8).reshape(count, -1) for _, c in pairs] if count else []

    def run(self, inputs: list[Pixels]) -> Outcome:
        """Take prepared images, (N, values) for each preprocessing, through the plan."""

        def answer(member: Member, rows: NDArray[np.intp]) -> Probabilities:
            return self._classifiers[member].many(inputs[self._input[member]][rows])

        with self._lock:
            shape = len(inputs[0]), len(self.labels)
            return run_plan(self.bundle.manifest, self.plan, shape, answer)

    def _ranked(
        self, shares: Probabilities, sure: float, stage: int, top: int
    ) -> tuple[Guess, ...]:
        """The chance that the answer is wrong goes to the others, sharpened as the answer's was."""
        order = np.argsort(-shares, kind="stable")
        others = shares[order[1:]].astype(float).clip(min=1e-9) ** self.plan.stages[stage].slope
        chances = [sure, *np.minimum(sure, (1 - sure) * others / others.sum())[: top - 1].tolist()]
        return tuple(map(Guess, (self.labels[index] for index in order[: max(0, top)]), chances))

    def _ballot(self, stage: Stage) -> Callable[[list[Probabilities]], Probabilities]:
        """A stage's vote, given the answers of the plan's members so far."""
        voters = [self.plan.members.index(member) for member in stage.members]
        weights = stage_weights(self.bundle.manifest, stage)
        return lambda answers: vote(stage.voting, [answers[i] for i in voters], weights)

    def _open(self, member: Member, preprocessing: Preprocessing) -> Classifier:
        variant = self.bundle.variant(member)
        content = self.bundle.read(variant.file)
        shape, threads = preprocessing.shape, self.plan.threads
        classifier = Classifier(variant.backend, content, shape, threads, variant.feed)
        if (classes := classifier.classes) != len(self.labels):
            cause = f"{variant.file} gives {classes} classes for {len(self.labels)} labels"
            raise self.bundle.damaged(cause)
        return classifier
