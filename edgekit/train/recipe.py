"""A recipe: the data, the models to train on it and the files to export."""

from dataclasses import dataclass
from typing import Literal

from edgekit.runtime.manifest import check_name
from edgekit.runtime.preprocess import MAX_SIZE, Kind
from edgekit.train.settings import Method, Strategy, check_range

Tunable = Literal["optimiser", "learning_rate", "momentum", "weight_decay", "batch_size"]

IMAGENET = "imagenet"
TIMM = "timm/"
MAX_EPOCHS = 100_000
MAX_TRIALS = 10_000


@dataclass(frozen=True)
class ModelRecipe(Method):
    """One model to train. What is left open comes from its architecture and the data."""

    architecture: str | None = None
    """By default, the model's name."""
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    weight_decay: float | None = None
    size: int | None = None
    strategy: Strategy | None = None
    """By default `finetune` if there are `weights`, and otherwise `scratch`."""
    weights: str | None = None
    """`imagenet`, another model of the recipe, or the absolute path of a file or run."""
    teachers: tuple[str, ...] = ()
    """Names of other models of the recipe, or absolute paths of runs."""
    tune: tuple[Tunable, ...] = ()
    """Settings to search for before it trains, in `trials` tries."""
    trials: int = 30
    keep_epochs: bool = False
    variants: tuple[str, ...] | None = None
    """The kinds of file to export, the one to prefer first. By default, all.

    With none, the model only teaches."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("epochs", self.epochs, 1, MAX_EPOCHS)
        check_range("batch_size", self.batch_size, 2, 2**20)
        check_range("weight_decay", self.weight_decay, 0, 10)
        check_range("size", self.size, 16, MAX_SIZE)
        check_range("trials", self.trials, 1, MAX_TRIALS)
        if self.learning_rate is not None and self.learning_rate <= 0:
            raise ValueError("learning_rate must be above 0")
        if self.strategy == "frozen" and (
            self.extra_blocks or self.first_kernel or self.batch_norm
        ):
            raise ValueError("a frozen net can't train added layers: use finetune")

    @property
    def starts_trained(self) -> bool:
        return self.strategy != "scratch" if self.strategy else bool(self.weights)

    @property
    def needs(self) -> tuple[str, ...]:
        """What must be there before it trains."""
        return (*self.teachers, *([self.weights] if self.weights and self.starts_trained else []))


@dataclass(frozen=True)
class Pretraining:
    """Other data, on which each architecture is trained first to give starting weights."""

    data: str
    model: ModelRecipe


@dataclass(frozen=True)
class Recipe:
    data: str
    models: dict[str, ModelRecipe]
    images: Kind | None = None
    size: int | None = None
    pretrain: Pretraining | None = None
    noise_images: int = 100
    optional: bool = False
    """Whether a study goes on without this data if it is not there."""

    def __post_init__(self) -> None:
        if not self.models:
            raise ValueError("it names no model")
        check_range("size", self.size, 8, MAX_SIZE)
        check_range("noise_images", self.noise_images, 0, 100_000)
        for name in self.models:
            check_name(name)
            if name.startswith("_") or name.endswith((".json", ".toml", ".npz")):
                raise ValueError(f"{name!r} could be a run's own file: give the model another name")
        if len({name.casefold() for name in self.models}) < len(self.models):
            raise ValueError("two models' names differ only in case")


def model_name(architecture: str) -> str:
    return architecture.removeprefix(TIMM)
