"""What members cost on a device, alone and together, from its results."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edgekit.measure.results import Results, Row
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.manifest import Member

# Even the smallest model's row holds memory that an engine takes once, for however many models.
_SHARED_PART = 0.6
_VOTE_MS = 0.005
"""About what one more member adds to a vote."""


class Cost(NamedTuple):
    backend: str
    mean_ms: float
    worst_ms: float
    own_mb: float
    preprocessing: str = ""
    shared_ms: float = 0.0
    """What it saves after a member that has prepared the image in the same way."""


@dataclass(frozen=True)
class Costs:
    """For one thread count."""

    threads: int
    members: dict[Member, Cost]
    bare_mb: float
    """A process with no engine."""
    engine_mb: dict[str, float]

    def mean_ms(self, members: Collection[Member]) -> float:
        return sum(self.members[member].mean_ms for member in members) - self._saved_ms(members)

    def worst_ms(self, members: Collection[Member]) -> float:
        return sum(self.members[member].worst_ms for member in members) - self._saved_ms(members)

    def _saved_ms(self, members: Collection[Member]) -> float:
        costs = [self.members[member] for member in members]
        paid = {cost.preprocessing: cost.shared_ms for cost in reversed(costs)}
        return sum(cost.shared_ms for cost in costs) - sum(paid.values())

    def peak_mb(self, members: Iterable[Member]) -> float:
        costs = [self.members[member] for member in members]
        engines = sum(self.engine_mb[backend] for backend in {cost.backend for cost in costs})
        return self.bare_mb + engines + sum(cost.own_mb for cost in costs)


def read_costs(bundle: Bundle, results: Results) -> tuple[list[Costs], list[str]]:
    """Costs for each thread count that was measured, and notes on the rows that can't be used."""
    manifest = bundle.manifest
    by_checksum = defaultdict(list)
    for name, model in manifest.models.items():
        for variant in model.variants:
            by_checksum[manifest.files[variant.file]].append(Member(name, variant.kind))
    usable: dict[int, dict[Member, Row]] = defaultdict(dict)
    dropped: dict[str, list[str]] = defaultdict(list)
    for row in results.rows:
        if row.plan is None or len(row.plan.members) > 1:
            continue
        members = by_checksum.get(next(iter(row.files.values()), ""))
        if not members:
            dropped["were measured on other files than this bundle's"].append(row.name)
        elif row.health == "throttled":
            dropped["were measured while the board was throttled"].append(row.name)
        elif row.probes_match is False:
            dropped["gave wrong answers on that device"].append(row.name)
        else:
            for member in members:
                usable[row.threads].setdefault(member, row)
    notes = [
        f"rows that {why} are not used: {', '.join(dict.fromkeys(names))}"
        for why, names in dropped.items()
    ]
    if not usable:
        cause = (
            f"its rows {' or '.join(dropped)}" if dropped else "it has no row for a single model"
        )
        raise EdgekitError(
            f"the results can't be used, as {cause}: run `edgekit bench` on the bundle"
        )
    measured = {member.model for rows in usable.values() for member in rows}
    if absent := [name for name in manifest.models if name not in measured]:
        notes.append(f"models with no usable row are not considered: {', '.join(absent)}")
    return [_costs(bundle, threads, rows) for threads, rows in sorted(usable.items())], notes


def _costs(bundle: Bundle, threads: int, rows: dict[Member, Row]) -> Costs:
    bare_mb = min(row.peak_mb - row.inference_mb - row.import_mb for row in rows.values())
    engine_mb = {}
    for backend in {row.backend for row in rows.values()}:
        least = min((r for r in rows.values() if r.backend == backend), key=lambda r: r.peak_mb)
        engine_mb[backend] = least.peak_mb - bare_mb - (1 - _SHARED_PART) * least.inference_mb
    members = {
        member: Cost(
            row.backend,
            row.image_ms.mean,
            row.worst_ms,
            row.peak_mb - bare_mb - engine_mb[row.backend],
            bundle.manifest.models[member.model].preprocessing.name,
            max(0, min(row.prepare_ms, 0.9 * row.image_ms.mean) - _VOTE_MS),
        )
        for member, row in rows.items()
    }
    return Costs(threads, members, bare_mb, engine_mb)
