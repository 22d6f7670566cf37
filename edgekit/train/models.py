"""Every architecture that edgekit trains. A new one is one registered function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from torch import Tensor, nn
from torchvision import models

from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.names import unknown
from edgekit.train.published import Published, from_timm, from_torchvision
from edgekit.train.recipe import TIMM

Builder = Callable[[int, int | None], nn.Module]
"""(classes, input channels) -> network. No channel count means: leave it as published."""
_Stage = tuple[int, int, int]
"""Width, stride and blocks."""


@dataclass(frozen=True)
class Architecture:
    build: Builder
    epochs: int
    learning_rate: float
    published: Published | None = None
    """Its unmodified form, if it has one."""
    bfloat16: bool = True
    """Whether bfloat16 speeds up its training on a CPU that has it."""


ARCHITECTURES: dict[str, Architecture] = {}


def register(
    name: str, *, epochs: int, learning_rate: float, torchvision: str = "", bfloat16: bool = True
) -> Callable[[Builder], Builder]:
    def add(build: Builder) -> Builder:
        published = from_torchvision(torchvision) if torchvision else None
        ARCHITECTURES[name] = Architecture(build, epochs, learning_rate, published, bfloat16)
        return build

    return add


def architecture(name: str) -> Architecture:
    if name.startswith(TIMM):
        build, published = from_timm(name.removeprefix(TIMM))
        return Architecture(build, 20, 2e-3, published, bfloat16=False)
    if name not in ARCHITECTURES:
        raise EdgekitError(unknown("model", name, (*ARCHITECTURES, f"{TIMM}NAME")))
    return ARCHITECTURES[name]


def plain(classes: int, channels: int | None, *, width: int, fine: bool) -> nn.Module:
    """Three pairs of 3x3 convolutions, each pair at half the resolution and twice the width.

    `fine` puts a convolution at full resolution first, which tells small dots apart.
    """
    plan = [(width // 2, 1)] if fine else []
    plan += [(width * scale, stride) for scale in (1, 2, 4) for stride in (2, 1)]
    layers: list[nn.Module] = []
    before = channels or 3
    for after, stride in plan:
        layers += [*_conv(before, after, stride), nn.ReLU(inplace=True)]
        before = after
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, classes))


def residual(classes: int, channels: int | None, *, stages: Sequence[_Stage]) -> nn.Module:
    """Residual blocks at three resolutions, for data that plain nets underfit."""
    layers: list[nn.Module] = []
    before = channels or 3
    for after, stride, blocks in stages:
        layers += [*_conv(before, after, stride), nn.ReLU(inplace=True)]
        layers += [_Block(after) for _ in range(blocks)]
        before = after
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, classes))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        conv, norm = _conv(width, width)
        nn.init.zeros_(norm.weight)  # it starts as the identity
        self.change = nn.Sequential(*_conv(width, width), nn.ReLU(inplace=True), conv, norm)

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = features + self.change(features)
        return changed.relu_()


def _conv(before: int, after: int, stride: int = 1) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    return nn.Conv2d(before, after, 3, stride, padding=1, bias=False), nn.BatchNorm2d(after)


register("plain8", epochs=60, learning_rate=1.5e-2)(partial(plain, width=8, fine=False))
register("plain16", epochs=30, learning_rate=1.2e-2)(partial(plain, width=16, fine=False))
register("plain32", epochs=40, learning_rate=6e-3)(partial(plain, width=32, fine=False))
register("fine32", epochs=40, learning_rate=6e-3)(partial(plain, width=32, fine=True))
register("fine48", epochs=40, learning_rate=5e-3)(partial(plain, width=48, fine=True))
for _name, _rate, _stages in (
    ("res16", 6e-3, ((16, 1, 1), (48, 2, 2), (96, 2, 2))),
    ("res32", 5e-3, ((32, 1, 1), (96, 2, 2), (192, 2, 2))),
    ("deep32", 6e-3, ((32, 2, 1), (80, 2, 2), (160, 2, 1))),
):
    register(_name, epochs=40, learning_rate=_rate)(partial(residual, stages=_stages))


@register(
    "mobilenet", epochs=30, learning_rate=6e-3, torchvision="mobilenet_v3_small", bfloat16=False
)
def mobilenet(classes: int, channels: int | None) -> nn.Module:
    net = models.mobilenet_v3_small(num_classes=classes)
    if channels is None:
        return cast(nn.Module, net)
    net.classifier[2].inplace = False
    net.features[0][0] = _stem(net.features[0][0], channels)
    # Hard-swish and hard-sigmoid have no fast int8 kernels.
    _swap(net, nn.Hardswish, nn.ReLU)
    _swap(net, nn.Hardsigmoid, nn.Sigmoid)
    for block in net.features:
        if getattr(block, "use_res_connect", False):
            nn.init.zeros_(block.block[-1][1].weight)  # each block starts as the identity
    return _quick_statistics(net)


@register("mnasnet", epochs=30, learning_rate=6e-3, torchvision="mnasnet0_5", bfloat16=False)
def mnasnet(classes: int, channels: int | None) -> nn.Module:
    net = models.mnasnet0_5(num_classes=classes)
    if channels is not None:
        net.layers[0] = nn.Conv2d(channels, 16, 3, stride=2, padding=1, bias=False)
        net.layers[8][0].layers[3].stride = (1, 1)
        # torchvision scales these weights for 1,000 classes. With few, they start far too large.
        nn.init.normal_(net.classifier[1].weight, std=0.01)
        for block in net.modules():
            if getattr(block, "apply_residual", False):
                nn.init.zeros_(block.layers[-1].weight)  # each block starts as the identity
    return _quick_statistics(net)


@register(
    "shufflenet", epochs=30, learning_rate=6e-3, torchvision="shufflenet_v2_x0_5", bfloat16=False
)
def shufflenet(classes: int, channels: int | None) -> nn.Module:
    net = models.shufflenet_v2_x0_5(num_classes=classes)
    if channels is not None:
        net.conv1[0] = _stem(net.conv1[0], channels)
    return cast(nn.Module, net)


@register("squeezenet", epochs=25, learning_rate=5e-3, torchvision="squeezenet1_1")
def squeezenet(classes: int, channels: int | None) -> nn.Module:
    net = models.squeezenet1_1(num_classes=classes)
    if channels is not None:
        net.features[0] = nn.Conv2d(channels, 64, 3, stride=2, padding=1)
        net.features[2] = nn.Identity()
        # Without BatchNorm it can sit at chance. Export folds these away again.
        add_batch_norms(net.features)
        net.classifier[0].p = 0.1
        net.classifier[2] = nn.Identity()  # a ReLU on the logits
    return cast(nn.Module, net)


def add_batch_norms(net: nn.Module) -> None:
    for name, conv in list(net.named_modules()):
        if isinstance(conv, nn.Conv2d):
            conv.bias = None
            net.set_submodule(name, nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels)))


def _stem(conv: nn.Conv2d, channels: int) -> nn.Conv2d:
    return nn.Conv2d(channels, conv.out_channels, 3, padding=1, bias=conv.bias is not None)


def _swap(net: nn.Module, old: type[nn.Module], new: Callable[[], nn.Module]) -> None:
    for name, module in list(net.named_modules()):
        if isinstance(module, old):
            net.set_submodule(name, new())


def _quick_statistics(net: nn.Module) -> nn.Module:
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.1
    return net
