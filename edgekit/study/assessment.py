"""What a study measures of a trained model by running it: its cost and sensitivity to noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch.utils.flop_counter import FlopCounterMode

from edgekit.runtime import records
from edgekit.runtime.images import Pixels
from edgekit.runtime.progress import Progress
from edgekit.select.metrics import Sensitivity, sensitivities, spread
from edgekit.train.jobs import device_named
from edgekit.train.loop import predict
from edgekit.train.network import restore
from edgekit.train.runs import TrainedModel
from edgekit.train.settings import Settings
from edgekit.train.workers import Workers


@dataclass(frozen=True)
class Assessment:
    weights_sha256: str
    noise_images: int
    multiply_adds: int
    sensitivity: tuple[Sensitivity, ...]


def assess(
    models: Sequence[TrainedModel], noise_images: int, workers: Workers, progress: Progress
) -> dict[str, Assessment]:
    """Each is kept in its model's folder, and made only once."""
    done: dict[str, Assessment] = {}
    for model in models:
        if (path := model.folder / "assessment.json").exists():
            kept = records.read(path, Assessment)
            if (kept.weights_sha256, kept.noise_images) == _key(model, noise_images):
                done[model.name] = kept

    def work(model: TrainedModel) -> None:
        images = spread(model.held_out().test.pixels, noise_images)
        parts = model.settings, len(model.run.labels), model.weights()
        found = workers.call(partial(_measure, *parts), images, workers.device)
        done[model.name] = Assessment(*_key(model, noise_images), *found)
        records.write(model.folder / "assessment.json", done[model.name])
        progress("add noise", len(done), len(models), "")

    workers.each(work, [model for model in models if model.name not in done])
    return done


def multiply_adds(model: torch.nn.Module, shape: tuple[int, ...]) -> int:
    """Of convolutions and matrix products, for one image."""
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, *shape))
    return int(counter.get_total_flops()) // 2


def _key(model: TrainedModel, noise_images: int) -> tuple[str, int]:
    return model.result.weights_sha256, noise_images


def _measure(
    settings: Settings, classes: int, weights: bytes, images: Pixels, device: str
) -> tuple[int, tuple[Sensitivity, ...]]:
    model = restore(settings, classes, weights)
    cost = multiply_adds(model, settings.preprocessing.shape)
    model.to(device_named(device))
    return cost, sensitivities(partial(predict, model), images)
