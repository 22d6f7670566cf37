"""The likeliest text for a row of steps, each of which may show a symbol, within a grammar.

As in CTC, a symbol that holds over neighbouring steps counts once.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgekit.words.alphabet import NOTHING

Chances: TypeAlias = NDArray[np.float32]
"""(steps, symbols and nothing), in reading order."""

_FLOOR = 1e-5
"""So any letter can be missed, added or misread, at a price."""
_NATS = 2
"""How far a path may fall behind the best, for each root of the beam's size."""


class Grammar(NamedTuple):
    """Which symbol may follow in each state. Weights are logarithms."""

    start: int
    following: NDArray[np.int32]  # (states, symbols): the next state, or -1
    weights: NDArray[np.float32]  # (states, symbols)
    endings: NDArray[np.float32]  # (states,)


class Decoded(NamedTuple):
    symbols: list[int]
    steps: list[list[int]]
    """Those over which each symbol holds."""
    score: float
    rivals: float
    """The logarithm of the sum over all readings that were left at the end, this one too."""


def decode(chances: Chances, grammar: Grammar, beam: int) -> Decoded | None:
    """Viterbi's search, which keeps the best `beam` paths. None if none of them can end."""
    states, held, scores = np.array([grammar.start]), np.array([NOTHING]), np.zeros(1, np.float32)
    trail = []
    for logs in np.log(chances + _FLOOR):
        rows = np.arange(len(states))
        targets = np.column_stack([grammar.following[states], states])
        totals = scores[:, None] + logs
        totals[:, :NOTHING] += grammar.weights[states]
        targets[rows, held], totals[rows, held] = states, scores + logs[held]
        totals[targets < 0] = -np.inf
        flat = totals.ravel()
        ways = (flat > flat.max() - math.sqrt(beam) * _NATS).nonzero()[0]
        if len(ways) > beam:
            ways = ways[np.argpartition(-flat[ways], beam)[:beam]]
        ways = ways[np.argsort(-flat[ways], kind="stable")]
        sources, outcomes = np.divmod(ways, NOTHING + 1)
        reached = targets.ravel()[ways]
        best = np.unique(2 * reached + (outcomes == NOTHING), return_index=True)[1]
        states, held, scores = reached[best], outcomes[best], flat[ways[best]]
        trail.append((sources[best], held))
    scores = scores + grammar.endings[states]
    if (score := float(scores[path := int(scores.argmax())])) == -np.inf:
        return None
    order = np.argsort(-scores)
    rivals = np.logaddexp.reduce(scores[order][np.unique(states[order], return_index=True)[1]])
    shown = []
    for sources, outcomes in reversed(trail):
        shown.append(int(outcomes[path]))
        path = sources[path]
    return Decoded(*collapsed(shown[::-1]), score, float(rivals))


def collapsed(outcomes: list[int]) -> tuple[list[int], list[list[int]]]:
    """The symbols of one outcome a step, and the steps of each."""
    symbols: list[int] = []
    steps: list[list[int]] = []
    for step, outcome in enumerate(outcomes):
        if step and outcome == outcomes[step - 1] != NOTHING:
            steps[-1].append(step)
        elif outcome != NOTHING:
            symbols.append(outcome)
            steps.append([step])
    return symbols, steps
