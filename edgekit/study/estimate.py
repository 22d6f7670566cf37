"""What is left of a study, and how long it should take, from a few timed steps of each net."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from edgekit.data.dataset import Split
from edgekit.runtime.progress import Progress, silent
from edgekit.study.records import Pending
from edgekit.train.jobs import device_named, history_of
from edgekit.train.loop import fit
from edgekit.train.network import build
from edgekit.train.settings import Settings
from edgekit.train.trainer import TUNING, Trainer
from edgekit.train.workers import Workers

_CPU_VALUES = 2**18
"""On a CPU, a larger batch than this takes the same time for each image."""
_FORWARD_SHARE = 0.3
_UNPRUNED_SHARE = 0.5
"""Of a search's epochs."""


def pending(trainers: Sequence[Trainer], workers: Workers, progress: Progress) -> list[Pending]:
    parts = [
        (each, kind)
        for trainer in trainers
        for each, kind in ((trainer.pretrainer, "pretraining"), (trainer, "model"))
        if each
    ]
    unfinished = (s for t, _ in parts for n, s in t.planned.items() if not t.is_finished(n))
    kinds = list(dict.fromkeys(map(_timed_as, unfinished)))
    paces: dict[Settings, float] = {}

    def time(settings: Settings) -> None:
        paces[settings] = workers.call(_seconds_an_image, settings, workers.device)
        progress("time the nets", len(paces), len(kinds), "")

    workers.each(time, kinds)
    return [row for trainer, kind in parts for row in _rows(trainer, kind, paces)]


def _rows(trainer: Trainer, kind: str, paces: dict[Settings, float]) -> Iterator[Pending]:
    data, images = trainer.source.name, len(trainer.source.train)
    for name, settings in trainer.planned.items():
        folds, epochs, wanted = settings.folds, settings.epochs, trainer.recipe.models[name]
        if trainer.is_finished(name):
            yield Pending(data, name, kind, folds, folds, epochs, 0)
            continue
        held = images / folds if folds > 1 else len(trainer.source.validation)
        trained = images - held if folds > 1 else images
        epoch_seconds = paces[_timed_as(settings)] * (trained + _FORWARD_SHARE * held)
        if wanted.tune:
            tried = _trials_done(trainer, name)
            left = max(0, wanted.trials - tried) * epochs * _UNPRUNED_SHARE
            yield Pending(data, name, "tuning", wanted.trials, tried, epochs, left * epoch_seconds)
        paths = [path for path in trainer.checkpoints(name) if path.exists()]
        done = [len(history_of(path.read_bytes())) for path in paths]
        seconds = (folds * epochs - sum(done)) * epoch_seconds
        yield Pending(data, name, kind, folds, done.count(epochs), epochs, seconds)


def _trials_done(trainer: Trainer, name: str) -> int:
    return trainer.search(name).done if (trainer.out / TUNING / name).exists() else 0


def _timed_as(settings: Settings) -> Settings:
    """Settings that differ only in what leaves the time alone become one."""
    return replace(
        settings,
        strategy="frozen" if settings.strategy == "frozen" else "scratch",
        optimiser="adam",
        learning_rate=1e-6,
        epochs=2,
        **dict.fromkeys(("seed", "momentum", "weight_decay", "dropout"), 0),  # type: ignore[arg-type]
        class_weights=False,
        folds=1,
    )


def _seconds_an_image(settings: Settings, device: str) -> float:
    where, shape = device_named(device), settings.preprocessing.shape
    batch, steps = settings.batch_size, 20
    if where.type == "cpu":
        batch, steps = min(batch, max(2, _CPU_VALUES // math.prod(shape))), 2
    pixels = np.random.default_rng(0).integers(0, 256, (batch * steps, *shape), np.uint8)
    images = Split(pixels, np.arange(len(pixels)) % 2)
    model, one = build(settings, 2).to(where), Split(pixels[:1], images.targets[:1])
    states = fit("", model, replace(settings, batch_size=batch), images, one, (), {}, silent)
    warm = next(islice(states, 1, None))
    return float(warm["history"][-1]["seconds"]) / len(pixels)
