"""Rewrite a trained model into the graph that ships. Every rewrite leaves its answers the same."""

import copy
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models import ShuffleNetV2

from edgekit.train.network import Network

if TYPE_CHECKING:
    from edgekit.train.words import WordNet

_Scaled = TypeVar("_Scaled", Network, "WordNet")
_WIDEST_CONCAT = 5  # that XNNPACK runs
_Channel = tuple[int, int]
"""Which branch makes a channel, and its index there."""


@torch.no_grad()
def for_export(trained: Network) -> nn.Module:
    """Take raw pixels and give probabilities, with no work that can be done beforehand."""
    model = folded(trained)
    if isinstance(model.net, ShuffleNetV2):
        model.net = _Unshuffled(model.net)
    return nn.Sequential(model, nn.Softmax(dim=1)).eval()


@torch.no_grad()
def folded(trained: _Scaled) -> _Scaled:
    """A copy whose convolutions do the work of its BatchNorms and of its `scale`."""
    model = copy.deepcopy(trained).to(memory_format=torch.contiguous_format)
    _fold_batch_norms(model)
    if model.scale != 1:
        first = next(module for module in model.modules() if isinstance(module, nn.Conv2d))
        first.weight *= model.scale
        model.scale = 1
    return model


def _fold_batch_norms(model: nn.Module) -> None:
    for layers in [module for module in model.modules() if isinstance(module, nn.Sequential)]:
        for index in reversed(range(1, len(layers))):
            conv, norm = layers[index - 1], layers[index]
            # Not their subclasses: timm's do more, such as an activation.
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                layers[index - 1] = fuse_conv_bn_eval(conv, norm)
                del layers[index]


class _Unshuffled(nn.Module):
    """ShuffleNet with its channel shuffles worked out beforehand.

    Engines run a shuffle as three transposes, which cost more than the convolutions. But each
    channel is read by exactly one later block. So every block makes just the channels that it
    reads, from its share of the last convolution of the branches that they come from.
    """

    def __init__(self, net: ShuffleNetV2) -> None:
        super().__init__()
        # After a ReLU, padding with zeros equals the pool's own, which XNNPACK can't run.
        self.stem = nn.Sequential(net.conv1, nn.ZeroPad2d(1), nn.MaxPool2d(3, stride=2))
        self.head = net.fc
        self.trunks = nn.ModuleList()  # each branch, without its last convolution and ReLU
        self.gathers = nn.ModuleList()
        self.trunks_fed: list[range] = []
        ends: list[nn.Conv2d] = []
        channels: list[_Channel] = []
        for block in (*net.stage2, *net.stage3, *net.stage4):
            half = len(channels) // 2 if block.stride == 1 else 0
            branches = [block.branch2] if half else [block.branch1, block.branch2]
            self._feed(channels[half:], branches, ends)
            halves = [channels[:half]] if half else []
            for branch in branches:
                halves.append([(len(ends), index) for index in range(branch[-2].out_channels)])
                ends.append(branch[-2])
                self.trunks.append(branch[:-2])
            channels = [channel for pair in zip(*halves, strict=True) for channel in pair]
        self._feed(channels, [net.conv5], ends)
        self.trunks.append(net.conv5)

    def _feed(self, read: list[_Channel], branches: list[nn.Module], ends: list[nn.Conv2d]) -> None:
        self.trunks_fed.append(range(len(ends), len(ends) + len(branches)))
        self.gathers.append(_Gather(sorted(read), ends))
        for branch in branches if read else []:
            _reorder_input(branch, sorted(range(len(read)), key=read.__getitem__))

    def forward(self, images: Tensor) -> Tensor:
        made: list[Tensor] = []
        for gather, fed in zip(self.gathers, self.trunks_fed, strict=True):
            features = gather(made) if made else self.stem(images)
            made += [self.trunks[index](features) for index in fed]
        logits: Tensor = self.head(nn.functional.adaptive_avg_pool2d(made[-1], 1).flatten(1))
        return logits


class _Gather(nn.Module):
    def __init__(self, channels: list[_Channel], ends: list[nn.Conv2d]) -> None:
        super().__init__()
        self.sources: list[int] = []
        self.convs = nn.ModuleList()
        for source, group in groupby(channels, key=lambda channel: channel[0]):
            conv = copy.deepcopy(ends[source])
            _keep_outputs(conv, [index for _, index in group])
            self.sources.append(source)
            self.convs.append(conv)

    def forward(self, made: list[Tensor]) -> Tensor:
        pairs = zip(self.sources, self.convs, strict=True)
        parts = [conv(made[source]).relu() for source, conv in pairs]
        while len(parts) > _WIDEST_CONCAT:
            # The converter would merge nested joins. The ReLU, which changes nothing, parts them.
            parts[:_WIDEST_CONCAT] = [torch.cat(parts[:_WIDEST_CONCAT], dim=1).relu()]
        return torch.cat(parts, dim=1)


def _reorder_input(branch: nn.Module, order: list[int]) -> None:
    for conv in (module for module in branch.modules() if isinstance(module, nn.Conv2d)):
        if conv.groups == 1:
            conv.weight = nn.Parameter(conv.weight[:, order])
            return
        _keep_outputs(conv, order)  # a depthwise convolution passes the order on


def _keep_outputs(conv: nn.Conv2d, rows: list[int]) -> None:
    assert conv.bias is not None  # folding BatchNorm gave it one
    conv.weight, conv.bias = nn.Parameter(conv.weight[rows]), nn.Parameter(conv.bias[rows])
    conv.out_channels = len(rows)
