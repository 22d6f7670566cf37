"""An architecture as one model uses it: its input, its starting weights and what stays frozen."""

import io
from typing import Self, cast

import torch
from torch import Tensor, nn

from edgekit.runtime.errors import EdgekitError
from edgekit.train.ablations import ablate
from edgekit.train.models import architecture
from edgekit.train.published import Tensors
from edgekit.train.settings import Settings


class Network(nn.Module):
    """A network that takes raw pixels, (N, H, W, C) from 0 to 255, and gives logits."""

    mean: Tensor
    gain: Tensor

    def __init__(self, name: str, classes: int, channels: int, unmodified: bool = False) -> None:
        super().__init__()
        kind = architecture(name)
        self.net = kind.build(classes, None if unmodified else channels)
        self.unmodified, self.frozen, self.scale = unmodified, False, 1 / 255
        if unmodified and (published := kind.published):
            gain = 1 / (255 * torch.tensor(published.deviation))
            self.register_buffer("mean", 255 * torch.tensor(published.mean), persistent=False)
            self.register_buffer("gain", gain, persistent=False)
            self.scale = 1

    def forward(self, pixels: Tensor) -> Tensor:
        if self.unmodified:
            pixels = (pixels - self.mean) * self.gain  # which also spreads grey over three colours
        images = pixels.permute(0, 3, 1, 2)
        logits: Tensor = self.net(images if self.scale == 1 else images * self.scale)
        return logits

    @property
    def head(self) -> nn.Module:
        """The layers that turn features into classes."""
        if isinstance(self.net, nn.Sequential):
            return self.net[-1]
        if hasattr(self.net, "get_classifier"):  # timm's
            found = self.net.get_classifier()  # type: ignore[operator]
            return nn.ModuleList(found) if isinstance(found, tuple) else cast(nn.Module, found)
        return self.net.get_submodule("fc" if hasattr(self.net, "fc") else "classifier")

    def train(self, mode: bool = True) -> Self:
        # Frozen layers keep their BatchNorm statistics too.
        super().train(mode and not self.frozen)
        if self.frozen and mode:
            self.head.train()
        return self


def build(settings: Settings, classes: int, start: Tensors | None = None) -> Network:
    channels = settings.preprocessing.channels
    model = Network(settings.architecture, classes, channels, settings.unmodified)
    output = [each for each in model.head.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
    if start is not None:
        _take_over(model.net, start, [each for each in output if len(each.weight) == classes])
    ablate(model.net, model.head, settings)
    if settings.strategy == "frozen":
        model.frozen = True
        model.requires_grad_(False).head.requires_grad_(True)
    return model.to(memory_format=torch.channels_last)


def restore(settings: Settings, classes: int, weights: bytes) -> Network:
    model = build(settings, classes)
    model.load_state_dict(unpack(weights))
    return model.eval()


def pack(content: object) -> bytes:
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def unpack(content: bytes) -> Tensors:
    return cast(Tensors, torch.load(io.BytesIO(content), "cpu", weights_only=True))


def _take_over(net: nn.Module, start: Tensors, output: list[nn.Linear | nn.Conv2d]) -> None:
    """Load every tensor but those of the `output` layer, whose classes are new."""
    own = net.state_dict()
    fresh = tuple(f"{name}." for name, module in net.named_modules() if module in output)
    for name in sorted(own.keys() | start.keys()):
        if name.startswith(fresh) or name.endswith("num_batches_tracked"):
            continue
        if name not in own or name not in start or own[name].shape != start[name].shape:
            raise EdgekitError(
                f"the starting weights are of another net (they differ at {name}): "
                "check the model, its colours, and whether it is unmodified"
            )
        own[name].copy_(start[name])
