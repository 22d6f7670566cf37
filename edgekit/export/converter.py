"""What every file format's converter offers."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from torch import nn

from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Precision


class Quantisation(NamedTuple):
    repair: str
    tight_ranges: bool = False
    """Whether a tensor's range is that of a usual image, which clips outliers, or of them all."""
    float_share: float = 0.0
    """The share of the layers, from the input on, that stay in float."""


QUANTISATIONS = (
    Quantisation(""),
    Quantisation("ranges without outliers", tight_ranges=True),
    Quantisation("first eighth of the layers in float", float_share=1 / 8),
    Quantisation("first third of the layers in float", float_share=1 / 3),
)
"""Tried in turn, until one keeps the model's accuracy."""


class Converter(Protocol):
    def __init__(self, graph: nn.Module, calibration: Pixels) -> None: ...

    def convert(self, precision: Precision, quantisation: Quantisation) -> bytes: ...


def calibration_batches(images: Pixels, quantisation: Quantisation) -> Iterator[Pixels]:
    size = 2 if quantisation.tight_ranges else max(2, 2**16 // images[0].size)
    return (images[start : start + size] for start in range(0, len(images), size))
