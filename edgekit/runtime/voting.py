"""How the members of a stage agree, and how images move through a plan's stages."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.manifest import Manifest, Member, Plan, Stage, Voting

_TIE_BREAK = 1e-3
SUREST = 1 - 1e-4
"""The highest probability that calibration tells apart. Stored answers hold no finer."""


class Outcome(NamedTuple):
    probabilities: Probabilities  # (N, classes), from the stage that answered
    stages: NDArray[np.intp]  # (N,), the index of that stage


def vote(
    voting: Voting, answers: Sequence[Probabilities], weights: Sequence[float]
) -> Probabilities:
    """Combine members' probabilities, each (N, classes), into a share for each class.

    soft: their mean. weighted: their mean by `weights`. hard: each member's top class gets a
    vote, and a tie goes to the higher mean probability. What is still tied goes to the first label.
    """
    if len(answers) == 1:
        return answers[0]
    if voting == "weighted":
        total = sum(weights)
        shares = [
            answer * (weight / total) for answer, weight in zip(answers, weights, strict=True)
        ]
        return sum(shares[1:], shares[0])
    mean = sum(answers[1:], answers[0]) * (1 / len(answers))
    if voting == "soft":
        return mean
    rows, votes = np.arange(len(mean)), mean * _TIE_BREAK
    for answer in answers:
        votes[rows, answer.argmax(axis=1)] += (1 - _TIE_BREAK) / len(answers)
    return votes


def stage_weights(manifest: Manifest, stage: Stage) -> list[float]:
    """Weighted voting trusts each member in proportion to its validation accuracy."""
    return [max(manifest.models[member.model].scores.validation, 1e-6) for member in stage.members]


def calibration(stage: Stage) -> Callable[[float], float]:
    """From an answer's share of the stage's vote to the chance that it is right."""
    slope, scale = stage.slope, math.exp(stage.offset)

    def confidence(probability: float) -> float:
        share = SUREST if probability > SUREST else probability
        odds: float = (share / (1.0 - share)) ** slope * scale
        return odds / (1.0 + odds)

    return confidence


def run_plan(
    manifest: Manifest,
    plan: Plan,
    shape: tuple[int, ...],
    answer: Callable[[Member, NDArray[np.intp]], Probabilities],
) -> Outcome:
    """Take images through a plan; `shape` is (images, classes). `answer` gives a member's
    probabilities for some rows: from its engine, or as recorded. No member is asked twice.
    """
    outcome = Outcome(np.empty(shape, np.float32), np.zeros(shape[0], np.intp))
    rows = np.arange(shape[0])
    known: dict[Member, Probabilities] = {}
    for index, stage in enumerate(plan.stages):
        for member in stage.members:
            if member not in known:
                known[member] = answer(member, rows)
        answers = [known[member] for member in stage.members]
        shares = vote(stage.voting, answers, stage_weights(manifest, stage))
        outcome.probabilities[rows], outcome.stages[rows] = shares, index
        if index == len(plan.stages) - 1:
            break
        unsure = shares.max(axis=1) < np.float64(stage.exit_at)
        if not (rows := rows[unsure]).size:
            break
        known = {member: answers[unsure] for member, answers in known.items()}
    return outcome
