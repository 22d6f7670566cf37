"""What a results file holds. `docs/formats.md` describes it for users."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from edgekit.runtime import records
from edgekit.runtime.manifest import MAX_THREADS, Plan

FORMAT = 1
BUSY_SHARE = 0.3
"""From which other programs spoil a measurement."""


def device_title(name: str, cores: int, bits: int) -> str:
    """Equal for devices that one set of measurements can stand for."""
    return f"{name}, {cores} core{'s' * (cores > 1)}, {bits}-bit"


@dataclass(frozen=True)
class Device:
    name: str
    """The board's model, or else the processor's."""
    machine: str
    bits: int
    cores: int
    memory_mb: float
    system: str
    python: str
    engines: dict[str, str]
    """The version of each engine's package."""
    emulated: bool
    governor: str | None = None
    host: str | None = None
    """What it was reached as over SSH."""

    @property
    def title(self) -> str:
        return device_title(self.name, self.cores, self.bits)


@dataclass(frozen=True)
class Effort:
    processes: int
    seconds: float
    """How long each process times single images for."""
    kept: int
    """The most samples that a process keeps, evenly spaced over that time."""


@dataclass(frozen=True)
class Conditions:
    started: str
    edgekit: str
    effort: Effort
    batch: int
    busy_share: float
    """How much of the processor other programs were using, just before."""


@dataclass(frozen=True)
class Times:
    mean: float
    ci95: float
    """The half-width of the mean's 95% confidence interval, over processes."""
    p50: float
    p90: float
    p99: float | None


@dataclass(frozen=True)
class Accuracy:
    value: float
    source: Literal["recorded", "measured"]
    data: str
    images: int


@dataclass(frozen=True)
class Sample:
    """What one fresh process measured."""

    import_ms: float
    load_ms: float
    first_ms: float
    import_mb: float
    load_mb: float
    inference_mb: float
    peak_mb: float
    image_ms: tuple[float, ...]
    batch_ms: tuple[float, ...]
    worst_ms: tuple[float, ...] = ()
    """Images that run every stage, if there are several."""


@dataclass(frozen=True)
class Reading:
    """The board's state. None is unknown."""

    seconds: float
    temperature_c: float | None = None
    clock_mhz: float | None = None
    throttled: bool | None = None
    power_w: float | None = None


@dataclass(frozen=True)
class Operator:
    model: str
    node: str
    kind: str
    shape: tuple[int, ...]
    """Of its output."""
    ms: float


@dataclass(frozen=True)
class Row:
    name: str
    source: str
    backend: str
    precision: str
    threads: int
    image_ms: Times
    worst_ms: float
    batch_ms: float
    images_per_s: float
    import_ms: float
    load_ms: float
    first_ms: float
    import_mb: float
    load_mb: float
    inference_mb: float
    peak_mb: float
    unstable: bool
    accuracy: Accuracy | None
    plan: Plan | None
    files: dict[str, str]
    """The SHA-256 of each model file that ran."""
    samples: tuple[Sample, ...]
    probes_match: bool | None = None
    """Whether the probe images got the answers that they got at export."""
    health: Literal["clean", "throttled", "unknown"] = "unknown"
    energy_mj: float | None = None
    readings: tuple[Reading, ...] = ()
    notes: tuple[str, ...] = ()
    operators: tuple[Operator, ...] = ()
    prepare_ms: float = 0.0
    """The part of an image's time that is preprocessing."""

    def __post_init__(self) -> None:
        if not 1 <= self.threads <= MAX_THREADS:
            raise ValueError(f"threads must be from 1 to {MAX_THREADS}")
        if min(self.image_ms.mean, self.worst_ms, self.peak_mb) < 1e-9:
            raise ValueError("its times and its peak must be above 0")

    def title(self, with_bundle: bool) -> str:
        return f"{self.source} {self.name}" if with_bundle and self.plan else self.name


@dataclass(frozen=True)
class Failure:
    name: str
    backend: str
    precision: str
    threads: int
    error: str


@dataclass(frozen=True)
class Results:
    format: int
    device: Device
    conditions: Conditions
    rows: tuple[Row, ...] = ()
    failed: tuple[Failure, ...] = ()
    complete: bool = False
    """False if the run was cut short."""

    @cached_property
    def has_several_bundles(self) -> bool:
        return len({row.source for row in self.rows if row.plan}) > 1


def read_results(path: Path) -> Results:
    return records.read(path, Results, FORMAT)


def read_with_samples(path: Path) -> Results:
    """For readers that work from the raw times."""
    for row in (results := read_results(path)).rows:
        times = [sample.image_ms for sample in row.samples]
        if len(times) < 2 or not all(each and 0 <= min(each) <= max(each) < 1e9 for each in times):
            raise records.RecordError(f"{path} has no usable raw times of {row.name}: bench again")
    return results
