"""What a bundle's `manifest.json` holds. `docs/formats.md` describes it for users."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from edgekit.runtime.engines import BACKENDS, Backend
from edgekit.runtime.preprocess import Preprocessing

FORMAT = 2
MAX_THREADS = 256

Precision = Literal["fp32", "fp16", "int8"]
Voting = Literal["soft", "hard", "weighted"]
Output = Literal["probabilities", "logits", "raw"]
"""`raw` scores are passed on as they are, to find out which of the others they are."""
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

_LARGEST_SCALE = 1e6
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


def check_name(name: str) -> None:
    """Names become file names, so they must not lead out of a folder."""
    if not _PLAIN_NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not a name of letters, digits, '.', '+', '_' and '-'")


@dataclass(frozen=True)
class DataCard:
    """The data behind a run or a bundle, and how many images each part has."""

    name: str
    split_id: str
    train: int
    validation: int
    test: int
    credit: str = ""


@dataclass(frozen=True)
class Scores:
    """Accuracy, from 0 to 1."""

    validation: float
    test: float


@dataclass(frozen=True)
class Feed:
    """What a file expects. Each value is `(pixel / 255 - mean) / std`, by the file's channels."""

    channels_first: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool
    output: Output
    batches: bool
    """Whether it takes more than one image a call."""

    def __post_init__(self) -> None:
        if {len(self.mean), len(self.std)} - {1, 3}:
            raise ValueError("mean and std take one number, or three")
        if not all(1 / _LARGEST_SCALE <= abs(each) <= _LARGEST_SCALE for each in self.std):
            raise ValueError("std must not be 0")
        if not all(abs(each) <= _LARGEST_SCALE for each in self.mean):
            raise ValueError("mean must be a number")


@dataclass(frozen=True)
class Variant:
    backend: Backend
    precision: Precision
    file: str
    predictions: str
    """The file that holds its answers for validation, test and probe images."""
    scores: Scores
    repair: str = ""
    """What it took, beyond the usual conversion, to keep its accuracy."""
    feed: Feed | None = None
    """For a file that edgekit didn't export."""

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise ValueError(f"backend must be {' or '.join(map(repr, BACKENDS))}")

    @property
    def kind(self) -> str:
        return f"{self.backend}-{self.precision}"


@dataclass(frozen=True)
class Model:
    architecture: str
    preprocessing: Preprocessing
    parameters: int
    """0 if edgekit didn't train it."""
    weights_sha256: str
    """Of the run's weights that it was exported from."""
    scores: Scores
    """In PyTorch, before export."""
    variants: tuple[Variant, ...]
    """The one to prefer comes first."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Kinds of variant that failed their checks, and why."""


@dataclass(frozen=True)
class Member:
    model: str
    variant: str | None = None
    """A kind such as `tflite-int8`. Without one, the model's first that can run."""


@dataclass(frozen=True)
class Stage:
    """Members that vote. The answer stands if its probability reaches `exit_at`."""

    members: tuple[Member, ...]
    voting: Voting = "soft"
    exit_at: float = 0.0
    slope: float = 1.0
    offset: float = 0.0
    """Calibration: the log-odds of confidence are `slope` times the probability's, plus this."""

    def __post_init__(self) -> None:
        if not self.members:
            raise ValueError("a stage needs a member")
        if not (0 < self.slope <= 20 and abs(self.offset) <= 20):
            raise ValueError("slope must be above 0, and neither it nor offset beyond 20")


@dataclass(frozen=True)
class Choice:
    """The device that a plan was chosen for, and what it measured there."""

    device: str
    host: str | None
    budget: str
    mean_ms: float
    worst_ms: float
    peak_mb: float
    measured: bool


@dataclass(frozen=True)
class Plan:
    stages: tuple[Stage, ...]
    threads: int = 1
    unsure_below: float = 0.8
    chosen_for: Choice | None = None

    def __post_init__(self) -> None:
        if not self.stages:
            raise ValueError("a plan needs a stage")
        if not 1 <= self.threads <= MAX_THREADS:
            raise ValueError(f"threads must be from 1 to {MAX_THREADS}")

    @property
    def members(self) -> tuple[Member, ...]:
        """Each member once, in the order that they run."""
        return tuple(dict.fromkeys(member for stage in self.stages for member in stage.members))


@dataclass(frozen=True)
class Manifest:
    format: int
    labels: tuple[str, ...]
    data: DataCard
    models: dict[str, Model]
    plans: dict[str, Plan]
    targets: str
    """The file that holds the true labels of the validation and test images."""
    probes: tuple[str, ...]
    files: dict[str, str]
    """Every file's path in the bundle, and its SHA-256."""
    training_fingerprints: str | None = None
    """The path of the training images' fingerprints, if the bundle records them."""

    def __post_init__(self) -> None:
        if len(set(self.labels)) != len(self.labels) or len(self.labels) < 2:
            raise ValueError("it needs two or more labels, all different")
        if "default" not in self.plans or not self.probes:
            raise ValueError("it needs probes and a plan named default")
        for path in (*self.files, *self.models, *self.plans):
            for part in path.split("/"):
                check_name(part)
        variants = [variant for model in self.models.values() for variant in model.variants]
        used = {self.targets, *self.probes, *(f for v in variants for f in (v.file, v.predictions))}
        if self.training_fingerprints:
            used.add(self.training_fingerprints)
        if unlisted := used - self.files.keys():
            raise ValueError(f"{min(unlisted)} has no checksum")
        for name, plan in self.plans.items():
            for member in plan.members:
                model = self.models.get(member.model)
                kinds = [variant.kind for variant in model.variants] if model else []
                if not kinds or member.variant not in (None, *kinds):
                    raise ValueError(f"plan {name} needs a file of {member.model} that it lacks")
