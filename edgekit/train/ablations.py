"""Changes to an architecture, to study what each is worth.

They are made after the starting weights are loaded. Added kernel weights and blocks start out doing
nothing, so that they don't undo what those weights know.
"""

from torch import nn
from torch.nn import functional
from torchvision.models import mnasnet, squeezenet

from edgekit.runtime.errors import EdgekitError
from edgekit.train.models import add_batch_norms
from edgekit.train.recipe import TIMM
from edgekit.train.settings import Settings

_MNASNET_STAGES = range(8, 14)


def ablate(net: nn.Module, head: nn.Module, settings: Settings) -> None:
    name = settings.architecture
    if settings.extra_blocks:
        if not isinstance(net, mnasnet.MNASNet):
            raise EdgekitError(f"extra_blocks is for mnasnet: leave it out for {name}")
        _add_blocks(net, settings.extra_blocks)
    if settings.first_kernel:
        if name.startswith(TIMM):
            raise EdgekitError(f"first_kernel is not for timm's nets: leave it out for {name}")
        _widen_first_kernels(net, settings.first_kernel)
    if settings.batch_norm:
        if not (isinstance(net, squeezenet.SqueezeNet) and settings.unmodified):
            raise EdgekitError(
                f"{name} has BatchNorm already: batch_norm is for the unmodified squeezenet"
            )
        add_batch_norms(net.features)
    if settings.dropout is not None:
        _set_dropout(net, head, settings.dropout)


def _add_blocks(net: mnasnet.MNASNet, count: int) -> None:
    """One more depthwise block for each stage in turn, from the first."""
    for index in range(count):
        stage = net.layers[_MNASNET_STAGES[index % len(_MNASNET_STAGES)]]
        _, _, _, depthwise, _, _, projection, _ = stage[-1].layers
        width, kernel = projection.out_channels, depthwise.kernel_size[0]
        block = mnasnet._InvertedResidual(width, width, kernel, 1, expansion_factor=3)
        nn.init.zeros_(block.layers[-1].weight)
        stage.append(block)


def _widen_first_kernels(net: nn.Module, size: int) -> None:
    spatial = [m for m in net.modules() if isinstance(m, nn.Conv2d) and m.kernel_size != (1, 1)]
    for conv in spatial[:2]:
        more = (size - conv.kernel_size[0]) // 2
        conv.weight = nn.Parameter(functional.pad(conv.weight.detach(), (more,) * 4))
        conv.kernel_size, conv.padding = (size, size), (int(conv.padding[0]) + more,) * 2


def _set_dropout(net: nn.Module, head: nn.Module, rate: float) -> None:
    present = [module for module in head.modules() if isinstance(module, nn.Dropout)]
    for dropout in present:
        dropout.p = rate
    for name, module in [] if present else list(net.named_modules()):
        if isinstance(module, nn.Linear | nn.Conv2d) and module in head.modules():
            net.set_submodule(name, nn.Sequential(nn.Dropout(rate), module))
