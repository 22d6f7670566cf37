"""What a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

Cell: TypeAlias = str | int | float | None


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    is_matrix: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    svg: str


@dataclass(frozen=True)
class Mistake:
    png: str
    """In base 64."""
    label: str
    answer: str
    share: float


@dataclass
class Section:
    title: str
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)


def percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")
