"""What a worker needs of the thing that it measures."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from edgekit.measure.results import Accuracy, Operator
from edgekit.measure.timing import Call
from edgekit.runtime.engines import Backend


class Calls(NamedTuple):
    image: list[Call]
    batch: list[Call]
    worst: list[Call]


class ModelFile(NamedTuple):
    name: str
    backend: Backend
    path: Path
    shapes: list[tuple[int, ...]] | None = None


@dataclass(frozen=True)
class Findings:
    """What is the same in every process, so that one of them finds it out."""

    precision: str
    files: dict[str, str]
    accuracy: Accuracy | None = None
    probes_match: bool | None = None
    notes: tuple[str, ...] = ()
    operators: tuple[Operator, ...] = ()
    prepare_ms: float = 0.0


class Subject(Protocol):
    """Making one loads it."""

    def first_call(self) -> Call: ...

    def exercise(self) -> None:
        """Take all the memory that answering can need."""

    def calls(self) -> Calls: ...

    def findings(self) -> Findings: ...

    def model_files(self) -> list[ModelFile]: ...
