"""Nets as torchvision and timm publish them: their input, and their ImageNet weights."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, cast

import torch
from torch import Tensor, nn
from torchvision import models

from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.names import unknown

Tensors: TypeAlias = dict[str, Tensor]


@dataclass(frozen=True)
class Published:
    imagenet: Callable[[], Tensors]
    size: int = 224
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    any_size: bool = True


def from_torchvision(name: str) -> Published:
    def imagenet() -> Tensors:
        weights = models.get_model_weights(name).IMAGENET1K_V1
        cached = Path(torch.hub.get_dir(), "checkpoints", weights.url.rpartition("/")[2])
        try:
            # The file's name holds its checksum, which is checked on downloading.
            return cast(Tensors, weights.get_state_dict(check_hash=True, weights_only=True))
        except Exception as error:  # of the network, the checksum, zip or pickle
            cause = "are damaged" if cached.exists() else "can't be downloaded"
            raise EdgekitError(
                f"the ImageNet weights of {name} {cause} ({type(error).__name__}): "
                f'fetch {weights.url} and save it as "{cached}"'
            ) from None

    return Published(imagenet)


def from_timm(name: str) -> tuple[Callable[[int, int | None], nn.Module], Published]:
    """Only names of timm's own registry, so that a model is built again without a network."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import timm

    known = timm.list_pretrained() + timm.list_models()
    if name not in known:
        message = unknown("timm model", name, known)
        listed = f"unknown timm model {name!r}: timm.list_models() has the names"
        raise EdgekitError(message if len(message) < 200 else listed)

    def build(classes: int, channels: int | None) -> nn.Module:
        return timm.create_model(name, num_classes=classes)

    def imagenet() -> Tensors:
        try:
            return timm.create_model(name, pretrained=True).state_dict()
        except Exception as error:  # the hub's client has many of its own
            raise EdgekitError(
                f"the pretrained weights of timm/{name} can't be had ({type(error).__name__}): "
                "check the network, or give a file of them as its weights"
            ) from None

    if not (given := timm.get_pretrained_cfg(name)):
        return build, Published(imagenet)
    size, any_size = given.input_size[1], not given.fixed_input_size
    return build, Published(imagenet, size, given.mean, given.std, any_size)
