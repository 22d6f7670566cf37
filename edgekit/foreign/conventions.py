"""Find out what a model file expects. Its shape says some of it; labelled images say the rest."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgekit.data.dataset import Split
from edgekit.runtime.classifier import Classifier
from edgekit.runtime.errors import EngineError
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Feed
from edgekit.runtime.preprocess import Kind, Preprocessing
from edgekit.runtime.session import Input
from edgekit.select.metrics import accuracy, rival_columns, tempered_loss

_TRIED_ON = 256
_Scaling = tuple[tuple[float, ...], tuple[float, ...]]
"""Mean and std."""
_ANY: list[_Scaling] = [((0.0,), (1.0,)), ((0.0,), (1 / 255,)), ((0.5,), (0.5,))]
_MNIST: _Scaling = (0.1307,), (0.3081,)
_IMAGENET: _Scaling = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CIFAR: _Scaling = (0.4914, 0.4822, 0.4465), (0.247, 0.2435, 0.2616)
_CAFFE: _Scaling = (103.939 / 255, 116.779 / 255, 123.68 / 255), (1 / 255,)


class Hints(NamedTuple):
    """What the user says of their files."""

    images: Kind = "photo"
    size: int | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


def input_of(inputs: list[Input], hints: Hints) -> tuple[Preprocessing, bool]:
    """The images that a file takes, and whether their channels come first."""
    if len(inputs) != 1 or inputs[0].dtype.kind not in "fiu":
        raise EngineError("it takes more than an image: export it with one input")
    if inputs[0].shape[:1] not in ((None,), (1,)):
        raise EngineError("it takes a fixed batch: export it for one image, or for any number")
    (height, width, channels), first = _sides(inputs[0])
    if not (height := height or hints.size) or not (width := width or hints.size):
        raise EngineError("it leaves the image's size open: give it with --size")
    if channels == 1 and max(len(hints.mean), len(hints.std)) > 1:
        raise EngineError("it takes grey images: give --mean and --std one number each")
    try:
        wide = None if width == height else width
        return Preprocessing(hints.images, height, 1 if channels == 1 else 3, wide), first
    except ValueError as error:
        raise EngineError(f"its input doesn't suit --images {hints.images}: {error}") from None


def _sides(declared: Input) -> tuple[tuple[int | None, ...], bool]:
    match declared.shape[1:]:
        case (height, width, 1 | 3 as channels):
            return (height, width, channels), False
        case (1 | 3 as channels, height, width):
            return (height, width, channels), True
        case (height, width):
            return (height, width, 1), False
        case (int(values),) if math.isqrt(values) ** 2 == values:
            return (math.isqrt(values), math.isqrt(values), 1), False
    raise EngineError(f"its input, {declared.shape}, is no grey or colour image: give a classifier")


def find_feed(load: Callable[[Feed], Classifier], base: Feed, known: Split, hints: Hints) -> Feed:
    """Of the usual conventions, the one that suits the labelled images best."""
    pixels, targets = known.pixels[:_TRIED_ON], known.targets[:_TRIED_ON]

    def loss(feed: Feed) -> tuple[float, float]:
        answers = load(feed).many(pixels)
        if not np.isfinite(answers).all():
            return math.inf, 0
        # Accuracy alone ties too often. Log-loss is tempered, or the largest inputs would win.
        narrow = np.take_along_axis(answers, rival_columns(answers, targets), axis=1)
        return -accuracy(answers, targets), tempered_loss(narrow)

    feeds = [
        replace(base, mean=mean, std=std, bgr=bgr)
        for (mean, std), bgr in _conventions(pixels.shape[3], hints)
    ]
    best = min(feeds, key=loss)
    return replace(best, batches=_takes_batches(load, best, pixels))


def _conventions(channels: int, hints: Hints) -> Iterator[tuple[_Scaling, bool]]:
    scalings = [*_ANY, *([_MNIST] if channels == 1 else [_IMAGENET, _CIFAR, _CAFFE])]
    if hints.mean or hints.std:
        scalings = [(hints.mean or (0.0,), hints.std or (1.0,))]
    elif channels == 1:  # it may have learned from pale writing on black
        scalings += [((1 - mean,), (-std,)) for (mean,), (std,) in scalings]
    return ((each, bgr) for bgr in (False, True)[:channels] for each in scalings)


def _takes_batches(load: Callable[[Feed], Classifier], feed: Feed, pixels: Pixels) -> bool:
    """Many files declare an open batch, and have 1 built in further on."""
    classifier, some = load(feed), pixels[np.arange(3) % len(pixels)]
    try:
        together = classifier.bind(len(some))(some.tobytes())
        return bool(abs(together - classifier.many(some)).max() < 0.05)
    except Exception:  # each engine has errors of its own
        return False
