"""The work that a worker does. It takes and gives values only, so it needs no disk.

A long training is a chain of short calls, each of which goes on from the checkpoint of the last.
"""

import copy
import time
from collections.abc import Container, Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.data.dataset import Dataset, fold_of
from edgekit.measure.device import memory_bytes
from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.progress import Progress, silent
from edgekit.runtime.records import decode, encode
from edgekit.train.loop import describe, fit, predict
from edgekit.train.network import build, pack, restore, unpack
from edgekit.train.runs import Epoch, best_epoch
from edgekit.train.settings import Settings
from edgekit.train.workers import Workers

_CALL_SECONDS = 30
"""About the most work that a dying worker takes with it, unless one epoch is longer."""
_REPORT_BYTES = 10**8


@dataclass(frozen=True)
class Job:
    name: str
    settings: Settings
    device: str
    start: bytes | None = None
    teachers: tuple[tuple[Settings, bytes], ...] = ()
    fold: int | None = None
    """Which of the settings' folds of the training images it holds out, from 0."""
    keep_epochs: bool = False
    checkpoint: bytes | None = None


class Report(NamedTuple):
    checkpoint: bytes
    history: tuple[Epoch, ...]
    epochs: dict[int, bytes]
    """If the job keeps them, the weights after each epoch since the last report."""


class Finished(NamedTuple):
    weights: bytes
    parameters: int
    validation: Probabilities
    test: Probabilities


def run_job(
    job: Job, data: Dataset, workers: Workers, progress: Progress, stops: Container[int] = ()
) -> Generator[Report]:
    """Train to the end. Reports come now and then, and after each epoch that is among `stops`."""
    done, epochs = history_of(job.checkpoint), job.settings.epochs
    if len(done) == epochs:
        return
    try:
        if workers.in_process:
            yield from _train(job, data, 0, stops, progress)
            return
        if data.train.pixels.nbytes > memory_bytes() / 2:
            raise EdgekitError(
                f"each worker needs a copy of {data.card.name}, and it won't fit in memory: "
                "use a smaller size, or `edgekit train`, which reads from disk"
            )
        # Sending the images must stay a small part of each call.
        seconds = max(_CALL_SECONDS, data.train.pixels.nbytes / 2e7)
        while len(done) < epochs:
            progress(job.name, len(done), epochs, describe(encode(done), epochs))
            report = workers.call(_advance, job, workers.shared(data), seconds, stops)
            yield report
            job, done = replace(job, checkpoint=report.checkpoint), report.history
    finally:
        progress(job.name, 1, 1, "")


def history_of(checkpoint: bytes | None) -> tuple[Epoch, ...]:
    saved: dict[str, Any] = unpack(checkpoint) if checkpoint else {}
    return tuple(decode(Epoch, epoch) for epoch in saved.get("history", ()))


def finish(job: Job, data: Dataset) -> Finished:
    """Answer the held-out images with the weights that a job's last checkpoint kept."""
    assert job.checkpoint
    model = restore(job.settings, len(data.labels), pack(unpack(job.checkpoint)["kept"]))
    weights, parameters = pack(model.state_dict()), sum(p.numel() for p in model.parameters())
    model.to(device_named(job.device))
    answers = (predict(model, split.pixels) for split in (data.validation, data.test))
    return Finished(weights, parameters, *answers)


def device_named(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise EdgekitError("PyTorch finds no CUDA device: use --device cpu")
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _advance(job: Job, data: Dataset, seconds: float, stops: Container[int]) -> Report:
    return next(_train(job, data, seconds, stops, silent))


def _train(
    job: Job, data: Dataset, seconds: float, stops: Container[int], progress: Progress
) -> Iterator[Report]:
    """A fold keeps its best epoch. Otherwise the last is kept: picking by the shared validation
    images would flatter the scores that ensembles are chosen by.
    """
    settings, device, classes = job.settings, device_named(job.device), len(data.labels)
    teachers = [_Teacher(*each, classes).to(device) for each in job.teachers]
    torch.manual_seed(settings.seed)
    model = build(settings, classes, unpack(job.start) if job.start else None).to(device)
    parts = data.train if settings.drawn else data.without_drawn(), data.validation
    if job.fold is not None:
        parts = fold_of(parts[0], job.fold, settings.folds)
    saved: dict[str, Any] = unpack(job.checkpoint) if job.checkpoint else {}
    kept, epochs, due = saved.get("kept"), {}, time.monotonic() + seconds
    for state in fit(job.name, model, settings, *parts, teachers, saved, progress):
        history = tuple(decode(Epoch, epoch) for epoch in state["history"])
        done, last = len(history), len(history) == settings.epochs
        if last if job.fold is None else best_epoch(history) == done:
            kept = copy.deepcopy(state["model"])
        if job.keep_epochs:
            epochs[done] = pack({name: tensor.cpu() for name, tensor in state["model"].items()})
        full = sum(map(len, epochs.values())) > _REPORT_BYTES
        if last or full or done in stops or time.monotonic() >= due:
            needed = {"history": state["history"]} if last else state
            yield Report(pack(needed | {"kept": kept}), history, epochs)
            epochs = {}


class _Teacher(nn.Module):
    """A trained model that takes its pupil's images, whatever their size."""

    def __init__(self, settings: Settings, weights: bytes, classes: int) -> None:
        super().__init__()
        self.model, self.size = restore(settings, classes, weights), settings.preprocessing.size

    def forward(self, pixels: Tensor) -> Tensor:
        if pixels.shape[1] != self.size:
            images = functional.interpolate(pixels.permute(0, 3, 1, 2), self.size, mode="area")
            pixels = images.permute(0, 2, 3, 1)
        logits: Tensor = self.model(pixels)
        return logits
