"""What one model is trained with. Nothing here needs torch."""

from dataclasses import dataclass
from typing import Literal

from edgekit.runtime.preprocess import Preprocessing

Strategy = Literal["scratch", "frozen", "finetune"]
Optimiser = Literal["adamw", "adam", "sgd", "muon"]

MAX_FOLDS = 20


@dataclass(frozen=True, kw_only=True)
class Method:
    """The choices that a recipe and a run state alike."""

    seed: int = 0
    unmodified: bool = False
    augment: bool = True
    warp: bool = True
    """Whether augmentation resamples an image, or only shifts it by whole pixels."""
    drawn: bool = True
    """Whether it trains on images that edgekit added to a data set, too."""
    optimiser: Optimiser = "adamw"
    momentum: float = 0.9
    """Of SGD and Muon."""
    schedule: Literal["one-cycle", "cosine"] = "one-cycle"
    label_smoothing: float = 0.1
    class_weights: bool = False
    folds: int = 1
    extra_blocks: int = 0
    first_kernel: int | None = None
    batch_norm: bool = False
    dropout: float | None = None

    def __post_init__(self) -> None:
        check_range("seed", self.seed, 0, 2**32 - 1)
        check_range("folds", self.folds, 1, MAX_FOLDS)
        check_range("extra_blocks", self.extra_blocks, 0, 30)
        for name in ("momentum", "label_smoothing", "dropout"):
            check_range(name, getattr(self, name), 0, 0.99)
        if self.first_kernel not in (None, 5, 7, 9):
            raise ValueError("first_kernel must be 5, 7 or 9")


@dataclass(frozen=True, kw_only=True)
class Settings(Method):
    architecture: str
    preprocessing: Preprocessing
    epochs: int
    learning_rate: float
    batch_size: int
    weight_decay: float = 0.05
    strategy: Strategy = "scratch"
    start: str = ""
    """The weights that it starts from: `imagenet`, or marked as a teacher is."""
    teachers: tuple[str, ...] = ()
    """The models that it learns from, each as `name@` and the start of its weights' checksum."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epochs < 1 or self.batch_size < 2 or self.learning_rate <= 0:
            raise ValueError("it needs 1 or more epochs, a batch of 2 or more and a positive rate")


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}")
