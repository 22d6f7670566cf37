"""Measuring a bundle's plan."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.measure import images
from edgekit.measure.jobs import Order
from edgekit.measure.results import Accuracy
from edgekit.measure.subjects import Calls, Findings, ModelFile
from edgekit.measure.timing import Call, time_calls
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Plan
from edgekit.runtime.predictor import Predictor
from edgekit.runtime.probes import probe_mismatch
from edgekit.runtime.recorded import Recorded

_MAX_BATCHES = 128


class PlanSubject:
    def __init__(self, order: Order, bundle: Bundle, plan: Plan) -> None:
        self._order, self._bundle, self._plan = order, bundle, plan
        self._predictor = Predictor(bundle, plan)
        models = (bundle.manifest.models[member.model] for member in plan.members)
        self._preprocessing = max((m.preprocessing for m in models), key=lambda each: each.size)

    @cached_property
    def _probes(self) -> Pixels:
        bundle, preprocessing = self._bundle, self._preprocessing
        pixels = preprocessing.stack(map(bundle.read, bundle.manifest.probes))
        return pixels[..., 0] if preprocessing.channels == 1 else pixels

    @cached_property
    def _labelled(self) -> tuple[images.Truth, Pixels] | None:
        folder = self._order.job.target.images
        return images.load(Path(folder), self._preprocessing) if folder else None

    def first_call(self) -> Call:
        return self._predictor.predict, self._probes[0]

    def exercise(self) -> None:
        deepest = self._predictor.exiting_at(len(self._plan.stages))
        deepest.predict(self._probes[0])
        deepest.predict_many(_batch(self._probes, 0, self._order.batch))

    def calls(self) -> Calls:
        size, stages = self._order.batch, range(1, len(self._plan.stages) + 1)
        forced = [self._predictor.exiting_at(stage) for stage in stages]
        pixels = self._labelled[1] if self._labelled else self._probes
        worst: list[Call] = [(forced[-1].predict, image) for image in pixels] if forced[1:] else []
        if self._labelled or not worst:
            starts = range(0, len(pixels), size)[:_MAX_BATCHES]
            return Calls(
                [(self._predictor.predict, image) for image in pixels],
                [(self._predictor.predict_many, _batch(pixels, start, size)) for start in starts],
                worst,
            )
        # Probes are no guide to how often a cascade goes on. So each one is made to stop where
        # a real validation image did.
        exits = Recorded(self._bundle, "validation").run(self._plan).stages.tolist()
        batch = _batch(pixels, 0, size)

        def answer_batch(deeper: list[int]) -> None:
            forced[0].predict_many(batch)
            for index in deeper:
                forced[index].predict(pixels[0])

        groups = [_batch(np.array(exits), start, size) for start in range(0, len(exits), size)]
        return Calls(
            [(forced[index].predict, pixels[row % len(pixels)]) for row, index in enumerate(exits)],
            [(answer_batch, group[group > 0].tolist()) for group in groups],
            worst,
        )

    def findings(self) -> Findings:
        bundle, plan = self._bundle, self._plan
        files = [bundle.variant(member).file for member in plan.members]
        mismatch = probe_mismatch(self._predictor)
        pixels = self._labelled[1] if self._labelled else self._probes
        calls: list[Call] = [(self._preprocessing.apply, image) for image in pixels[:100]]
        return Findings(
            self._order.job.precision,
            {file: bundle.manifest.files[file] for file in files},
            self._accuracy(),
            probes_match=mismatch is None,
            notes=(mismatch,) if mismatch else (),
            prepare_ms=float(np.median(time_calls(calls, 0.01, 8, 1000))),
        )

    def model_files(self) -> list[ModelFile]:
        variants = {member.model: self._bundle.variant(member) for member in self._plan.members}
        return [ModelFile(n, v.backend, self._bundle.folder / v.file) for n, v in variants.items()]

    def _accuracy(self) -> Accuracy:
        if self._labelled:
            truth, pixels = self._labelled
            folder, predictor = Path(self._order.job.target.images or ""), self._predictor
            # As they are: preprocessing them a second time could change them.
            inputs = [images.load(folder, each)[1] for each in predictor.preprocessings]
            best = predictor.run(inputs).probabilities.argmax(axis=1).tolist()
            pairs = zip(best, truth.labels, strict=True)
            right = sum(predictor.labels[index] == label for index, label in pairs)
            count = len(pixels) + truth.unreadable
            return Accuracy(right / count, "measured", truth.data, count)
        test, data = Recorded(self._bundle, "test"), self._bundle.manifest.data
        return Accuracy(test.accuracy(self._plan), "recorded", data.name, data.test)


def _batch(pixels: NDArray[Any], start: int, size: int) -> NDArray[Any]:
    return pixels.take(range(start, start + size), axis=0, mode="wrap")
