"""The training loop."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edgekit.data.dataset import Split
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.images import Pixels
from edgekit.runtime.progress import Progress
from edgekit.runtime.records import encode
from edgekit.select.metrics import accuracy
from edgekit.train.augment import augment
from edgekit.train.models import architecture
from edgekit.train.muon import Muon
from edgekit.train.runs import Epoch
from edgekit.train.settings import Settings

_WARM_UP_SHARE = 0.15
_DEVICE_BYTES = 10**9
"""More images than this stay where they are, and go to a GPU a batch at a time."""
_TEACHER_SHARE = 0.7
_TEACHER_TEMPERATURE = 2.0


class TrainingError(EdgekitError):
    """A model learned nothing with these settings."""


def fit(
    name: str,
    model: nn.Module,
    settings: Settings,
    train: Split,
    validation: Split,
    teachers: Sequence[nn.Module],
    saved: dict[str, Any],
    progress: Progress,
) -> Iterator[dict[str, Any]]:
    """Yield the state after each epoch. Given one as `saved`, go on from there."""
    device = next(model.parameters()).device
    optimiser = _optimiser(model, settings)
    history = list(saved.get("history", ()))
    if saved:
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])

    pixels = torch.from_numpy(train.pixels)  # (N, H, W, C)
    pixels = pixels.to(device) if pixels.nbytes < _DEVICE_BYTES else pixels
    targets = torch.from_numpy(train.targets).to(device)  # (N,)
    # Batches of near-equal size: a last one of a single image would break BatchNorm.
    batches = max(1, len(targets) // settings.batch_size)
    steps = settings.epochs * batches
    fast = _has_bfloat16(device)
    half = fast and (device.type == "cuda" or architecture(settings.architecture).bfloat16)
    # With these, every class adds as much to the loss, however few images it has.
    counts = targets.bincount()
    weights = (len(targets) / counts.count_nonzero() / counts)[targets]  # (N,)

    for epoch in range(len(history), settings.epochs):
        # Seeded by epoch, so that a resumed run repeats an unbroken one exactly.
        torch.manual_seed(settings.seed * 100_003 + epoch + 1)
        started, total_loss = time.perf_counter(), torch.zeros((), device=device)
        model.train()
        order = torch.randperm(len(targets), device=device)
        for step, batch in enumerate(order.tensor_split(batches), epoch * batches):
            for group in optimiser.param_groups:
                group["lr"] = settings.learning_rate * rate(settings.schedule, (step + 0.5) / steps)
            images = pixels[batch.to(pixels.device)].to(device).float()  # (B, H, W, C)
            if settings.augment:
                images = augment(images, settings.preprocessing.kind, settings.warp)
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                logits = model(images).float()  # (B, classes)
            losses = functional.cross_entropy(
                logits, targets[batch], reduction="none", label_smoothing=settings.label_smoothing
            )  # (B,)
            if teachers:
                losses = losses.lerp(_distillation(logits, images, teachers, fast), _TEACHER_SHARE)
            loss = (losses * weights[batch] if settings.class_weights else losses).mean()
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            total_loss += loss.detach()
            progress(name, step, steps, describe(history, settings.epochs))

        if not total_loss.isfinite():
            raise TrainingError(f"{name} diverged in epoch {epoch + 1}: lower its learning rate")
        score = accuracy(predict(model, validation.pixels), validation.targets)
        seconds = time.perf_counter() - started
        history.append(encode(Epoch(float(total_loss) / batches, score, seconds)))
        yield {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "history": history}


@torch.no_grad()
def predict(model: nn.Module, pixels: Pixels) -> NDArray[np.float32]:
    """Probabilities, (N, classes)."""
    model.eval()
    device = next(model.parameters()).device
    values = 2**21 if device.type == "cuda" else 2**17  # a CPU is fastest within its cache
    chunks = torch.split(torch.from_numpy(pixels), max(1, values // pixels[0].size))
    return torch.cat([model(chunk.to(device).float()).softmax(1) for chunk in chunks]).cpu().numpy()


def describe(history: Sequence[dict[str, float]], epochs: int) -> str:
    latest = f", validation {history[-1]['validation_accuracy']:.1%}" if history else ""
    return f"epoch {len(history)}/{epochs}{latest}"


def decay_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    free = [weight for weight in model.parameters() if weight.requires_grad]
    kernels = [weight for weight in free if weight.ndim > 1]
    scales_and_biases = [weight for weight in free if weight.ndim <= 1]
    return [
        {"params": kernels, "weight_decay": weight_decay},
        {"params": scales_and_biases, "weight_decay": 0.0},
    ]


def _optimiser(model: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    groups = decay_groups(model, settings.weight_decay)
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=settings.momentum, foreach=True)
    if settings.optimiser == "muon":
        return Muon(groups, settings.momentum)
    kind = torch.optim.Adam if settings.optimiser == "adam" else torch.optim.AdamW
    return kind(groups, fused=True)


def rate(schedule: str, done: float) -> float:
    """The share of the peak learning rate to use when the share `done` of training is over."""
    warm_up = _WARM_UP_SHARE if schedule == "one-cycle" else 0
    if done < warm_up:
        return done / warm_up
    return (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2


def _distillation(
    logits: Tensor, images: Tensor, teachers: Sequence[nn.Module], half: bool
) -> Tensor:
    """How far each answer is from the teachers', (B,)."""
    heat, device = _TEACHER_TEMPERATURE, images.device.type
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, half):
        taught = torch.stack([(teacher(images).float() / heat).softmax(1) for teacher in teachers])
    own = (logits / heat).log_softmax(1)
    return functional.kl_div(own, taught.mean(0), reduction="none").sum(1) * heat**2


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
