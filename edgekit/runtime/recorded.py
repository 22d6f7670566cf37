"""The answers that a bundle keeps for each variant, so that choosing a plan needs no data set.

Each image keeps its likeliest class and up to four more that reach 1%. The rest share what is left.
"""

import io
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.bundle import Bundle
from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.manifest import Member, Plan
from edgekit.runtime.voting import run_plan

Part = Literal["validation", "test", "probes"]
Classes: TypeAlias = NDArray[np.intp]

TARGETS = "answers/targets.npz"
_KEPT = 5
_NEGLIGIBLE = 0.01


def pack(**arrays: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    return content.getvalue()


def pack_answers(parts: dict[Part, Probabilities]) -> bytes:
    arrays: dict[str, NDArray[Any]] = {}
    for part, probabilities in parts.items():
        blocks = np.array_split(probabilities, 1 + probabilities.size // 2**20)
        classes = np.concatenate([_likeliest(block) for block in blocks])
        kept = np.take_along_axis(probabilities, classes, axis=1)
        unused = kept < np.minimum(_NEGLIGIBLE, kept[:, :1])
        kept[unused] = classes[unused] = 0  # zeros compress
        arrays[f"{part}_classes"] = classes.astype(np.min_scalar_type(probabilities.shape[1]))
        arrays[part] = kept.astype(np.float16)
    return pack(**arrays)


def _likeliest(probabilities: Probabilities) -> Classes:
    """In order, and of equals the first. Sorting a thousand classes takes ten times as long."""
    left, rows, found = probabilities.copy(), np.arange(len(probabilities)), []
    for _ in range(min(_KEPT, left.shape[1])):
        found.append(best := left.argmax(axis=1))
        left[rows, best] = -np.inf
    return np.stack(found, axis=1)


class Replay(NamedTuple):
    """Each is (N,)."""

    classes: Classes
    shares: Probabilities
    """Of the vote, for that class."""
    stages: NDArray[np.intp]


class _Kept(NamedTuple):
    classes: Classes  # (N, 5)
    shares: Probabilities  # (N, 5), 0 where a place is unused
    rest: Probabilities  # (N,), of each other class


class Recorded:
    """One part of a bundle's held-out data, as its variants answered it at export.

    With many classes, it works on those that a member names, and never on images by classes.
    """

    def __init__(self, bundle: Bundle, part: Part) -> None:
        self.bundle, self.part = bundle, part
        self._kept: dict[Member, _Kept] = {}

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        with np.load(io.BytesIO(self.bundle.read(self.bundle.manifest.targets))) as arrays:
            return np.asarray(arrays[self.part], np.int64)

    def contenders(self, members: Sequence[Member]) -> Classes:
        """For each image, in order, the classes that a vote of these can give. Some come twice."""
        named, total = [self._of(m).classes for m in members], len(self.bundle.manifest.labels)
        if total <= _KEPT * len(named):
            return np.broadcast_to(np.arange(total), (len(named[0]), total))
        return np.sort(np.concatenate(named, axis=1), axis=1)

    def answers(self, member: Member, classes: Classes) -> Probabilities:
        """Its probability for each image's `classes`, (N, any)."""
        kept = self._of(member)
        answers = np.repeat(kept.rest[:, None], classes.shape[1], axis=1)
        for named, shares in zip(kept.classes.T[..., None], kept.shares.T[..., None], strict=True):
            np.copyto(answers, shares, where=(classes == named) & (shares > 0))
        return answers

    def run(self, plan: Plan) -> Replay:
        classes = self.contenders(plan.members)
        shares, stages = run_plan(
            self.bundle.manifest, plan, classes.shape, lambda m, at: self.answers(m, classes)[at]
        )
        best = np.arange(len(shares)), shares.argmax(axis=1)
        return Replay(classes[best], shares[best], stages)

    def accuracy(self, plan: Plan) -> float:
        return float(np.mean(self.run(plan).classes == self.targets))

    def _of(self, member: Member) -> _Kept:
        if member not in self._kept:
            content = self.bundle.read(self.bundle.variant(member).predictions)
            with np.load(io.BytesIO(content)) as arrays:
                classes, kept = arrays[f"{self.part}_classes"], arrays[self.part].astype(np.float32)
            if classes.max() >= (total := len(self.bundle.manifest.labels)):
                raise self.bundle.damaged(f"{member.model} gives more classes than it has labels")
            others = total - (kept > 0).sum(axis=1)
            rest = (1 - kept.sum(axis=1)).clip(min=0) / others.clip(min=1)
            rest = np.minimum(rest, 0.999 * kept[:, 0]).astype(np.float32)
            self._kept[member] = _Kept(classes.astype(np.intp), kept, rest)
        return self._kept[member]
