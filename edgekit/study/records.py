"""What a study's `study.json` holds, and what its dry run lists. Nothing here needs torch."""

from dataclasses import dataclass

from edgekit.runtime.manifest import Voting
from edgekit.select.metrics import Sensitivity
from edgekit.select.scorecard import Scorecard
from edgekit.train.settings import Settings, Strategy

FORMAT = 1


@dataclass(frozen=True)
class Row(Scorecard):
    """The scores that it inherits are of the test images."""

    name: str
    data: str
    validation_accuracy: float
    parameters: int
    multiply_adds: int


@dataclass(frozen=True)
class ModelRow(Row):
    architecture: str
    strategy: Strategy
    settings: Settings
    fold: int | None
    """The fold that was kept, from 1."""
    epoch: int
    fold_accuracies: tuple[float, ...]
    epoch_seconds: float
    sensitivity: tuple[Sensitivity, ...]


@dataclass(frozen=True)
class EnsembleRow(Row):
    voting: Voting
    members: tuple[str, ...]


@dataclass(frozen=True)
class Study:
    format: int
    models: tuple[ModelRow, ...]
    ensembles: tuple[EnsembleRow, ...]
    best_models: dict[str, str]
    """For each data set, the best single model on validation images."""
    failed: tuple[str, ...]


@dataclass(frozen=True)
class Pending:
    """The trainings of one model."""

    data: str
    name: str
    kind: str
    """`model`, `pretraining` or `tuning`."""
    trainings: int
    finished: int
    epochs: int
    seconds: float
    """An estimate of what is left, on one worker."""
