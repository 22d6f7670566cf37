"""List the plans worth considering, each with its estimated cost and error.

Votes grow a member at a time, and cascades chain up to three of them. While there are few, all
are kept and the search is exact. Beyond that, those nearest the frontier go on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.manifest import Member, Plan, Stage, Voting
from edgekit.select.budget import Budget
from edgekit.select.costs import Costs
from edgekit.select.quality import Quality

MAX_MEMBERS = 6
MAX_STAGES = 3
_GROWN = 24
"""How many groups of each size are grown further."""
_CHAINED = 20
"""How many votes cascades are made from."""


class Estimate(NamedTuple):
    mean_ms: float
    worst_ms: float
    peak_mb: float
    error: float
    """Expected on new images."""
    validation: float
    """Accuracy, as counted."""

    @property
    def accuracy(self) -> float:
        """What a budget is held to: a plan must not owe it to luck, nor miss it on validation."""
        return min(1 - self.error, self.validation)


class Candidate(NamedTuple):
    stages: tuple[Stage, ...]
    thresholds: tuple[float, ...]
    threads: int
    estimate: Estimate

    @property
    def plan(self) -> Plan:
        pairs = zip(self.stages, (*self.thresholds, 0.0), strict=True)
        return Plan(tuple(replace(stage, exit_at=bar) for stage, bar in pairs), self.threads)


def search(quality: Quality, costs: Costs, budget: Budget) -> list[Candidate]:
    """Every single member is listed, in or out of budget, so that the nearest can be named."""
    votes = _votes(quality, costs, budget)
    links = _best(quality, costs, [v for v in votes if _fits(costs, v.members, budget)], _CHAINED)
    links.sort(key=quality.error, reverse=True)
    chains: dict[tuple[Stage, ...], None] = dict.fromkeys((stage,) for stage in votes)
    for length in range(2, MAX_STAGES + 1):
        for chain in combinations(links, length):
            for form in (chain, _with_earlier_members(chain)):
                if _is_cascade(quality, form) and _fits(costs, _members(form), budget):
                    chains[form] = None
    return [each for chain in chains for each in _undominated(estimates(quality, costs, chain))]


def refitted(quality: Quality, costs: Costs, stage: Stage) -> list[Candidate]:
    """One vote, with its members' fastest files, and their smallest, in each set of engines."""
    backends = sorted({cost.backend for cost in costs.members.values()})
    forms: dict[Stage, None] = {}
    for engines, figure in product([backends, *zip(backends)], ("mean_ms", "own_mb")):
        ranked = sorted(costs.members, key=lambda m: -getattr(costs.members[m], figure))
        best = {m.model: m for m in ranked if costs.members[m].backend in engines}
        if all(member.model in best for member in stage.members):
            forms[replace(stage, members=tuple(best[m.model] for m in stage.members))] = None
    return [next(estimates(quality, costs, (form,))) for form in forms]


def estimates(quality: Quality, costs: Costs, chain: tuple[Stage, ...]) -> Iterator[Candidate]:
    """One candidate for each setting of the chain's thresholds.

    A stage that answers early gives up some of the last stage's advantage over it: the part that
    lies in the images where the two disagree and it stops. That needs no labels.
    """
    verdicts = [quality.verdicts(stage) for stage in chain]
    last, last_error, count = verdicts[-1], quality.error(chain[-1]), len(verdicts[-1].labels)
    # Each early stage adds an axis, over its thresholds. The last axis is the images.
    reach: NDArray[np.float32] = np.ones(count, np.float32)
    mean_ms = np.array(costs.mean_ms(chain[0].members))
    error, right = np.array(last_error), np.array(0.0)
    for index, (stage, own) in enumerate(zip(chain[:-1], verdicts, strict=False)):
        disputed = own.labels != last.labels
        disputed[own.least_sure] = True  # two votes that agree here won't on every image
        likely_reach = np.ones(disputed.sum(), np.float32)
        for earlier in verdicts[:index]:
            likely_reach = likely_reach[..., None, :] * (1 - earlier.exits[:, disputed])
        lost = likely_reach @ own.exits[:, disputed].T / disputed.sum()
        error = error[..., None] + lost * (quality.error(stage) - last_error)
        right = right[..., None] + reach @ ((1 - own.passes) * own.right).T
        before, after = (costs.mean_ms(_members(chain[: index + n])) for n in (1, 2))
        mean_ms = mean_ms[..., None] + reach @ own.passes.T * ((after - before) / count)
        if index == len(chain) - 2:
            right = right + reach @ (own.passes * last.right).T
        else:
            reach = reach[..., None, :] * own.passes
    validation = (right if len(chain) > 1 else np.array(last.right.sum(), float)) / count
    members = _members(chain)
    worst_ms, peak_mb = costs.worst_ms(members), costs.peak_mb(members)
    bars = [each.thresholds.tolist() for each in verdicts[:-1]]
    figures = zip(*(a.ravel().tolist() for a in (mean_ms, error, validation)), strict=True)
    for thresholds, (mean, wrong, counted) in zip(product(*bars), figures, strict=True):
        estimate = Estimate(mean, worst_ms, peak_mb, wrong, counted)
        yield Candidate(chain, thresholds, costs.threads, estimate)


def _votes(quality: Quality, costs: Costs, budget: Budget) -> list[Stage]:
    members = list(costs.members)
    votes = [Stage((member,)) for member in members]
    level = [stage for stage in votes if _fits(costs, stage.members, budget)]
    joiners = _best_of_each_model(costs, level)
    for _ in range(MAX_MEMBERS - 1):
        grown = {
            _vote_of((*stage.members, member)): None
            for stage in _best(quality, costs, level, _GROWN)
            for member in joiners
            if all(member.model != other.model for other in stage.members)
        }
        level = _best(quality, costs, [s for s in grown if _fits(costs, s.members, budget)], _GROWN)
        votes += [replace(stage, voting=rule) for stage in level for rule in get_args(Voting)]
    return votes


def _best_of_each_model(costs: Costs, singles: list[Stage]) -> list[Member]:
    """With many members, a model joins others as its fastest or smallest file in each engine."""
    members = [stage.members[0] for stage in singles]
    if len(members) <= _GROWN:
        return members
    kept: dict[Member, None] = {}
    for figure in ("mean_ms", "own_mb"):
        ranked = sorted(members, key=lambda m: getattr(costs.members[m], figure), reverse=True)
        kept |= dict.fromkeys({(m.model, costs.members[m].backend): m for m in ranked}.values())
    return list(kept)


def _best(quality: Quality, costs: Costs, stages: list[Stage], count: int) -> list[Stage]:
    """Up to `count` stages, frontier by frontier of time against error."""
    left = sorted(stages, key=lambda s: (costs.mean_ms(s.members), quality.error(s)))
    kept: list[Stage] = []
    while left and (room := count - len(kept)):
        errors = np.array([quality.error(stage) for stage in left])
        on_front = errors < np.minimum.accumulate(np.r_[np.inf, errors[:-1]])
        front = [stage for stage, on in zip(left, on_front, strict=True) if on]
        spaced = np.linspace(0, len(front) - 1, min(room, len(front))).round().astype(int)
        kept += [front[index] for index in spaced]
        left = [stage for stage, on in zip(left, on_front, strict=True) if not on]
    return kept


def _undominated(candidates: Iterator[Candidate]) -> Iterator[Candidate]:
    """Of one chain's settings, those that no faster one matches."""
    error, accuracy = np.inf, -np.inf
    for each in sorted(candidates, key=lambda each: each.estimate):
        if each.estimate.error < error or each.estimate.accuracy > accuracy:
            error, accuracy = min(error, each.estimate.error), max(accuracy, each.estimate.accuracy)
            yield each


def _with_earlier_members(chain: Sequence[Stage]) -> tuple[Stage, ...]:
    """What earlier stages worked out is free, so later ones can count their votes too."""
    models = [{m.model: m for m in _members(chain[: n + 1])} for n in range(1, len(chain))]
    return chain[0], *(_vote_of(tuple(members.values())) for members in models)


def _is_cascade(quality: Quality, chain: Sequence[Stage]) -> bool:
    return all(
        quality.error(chain[n]) < quality.error(chain[n - 1])
        and not set(chain[n].members) <= set(_members(chain[:n]))
        for n in range(1, len(chain))
    )


def _fits(costs: Costs, members: Sequence[Member], budget: Budget) -> bool:
    return costs.worst_ms(members) <= budget.worst_ms and costs.peak_mb(members) <= budget.peak_mb


def _vote_of(members: Sequence[Member]) -> Stage:
    return Stage(tuple(sorted(members, key=lambda member: member.model)))


def _members(chain: Sequence[Stage]) -> tuple[Member, ...]:
    return Plan(tuple(chain)).members
