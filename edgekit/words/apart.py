"""Letters that stand apart: the connected pieces of a line, each read by the `letters` bundle."""

import statistics
from itertools import pairwise

import numpy as np

from edgekit.runtime.errors import ImageError
from edgekit.runtime.letter.pieces import Piece
from edgekit.runtime.predictor import Predictor, stacked
from edgekit.words.alphabet import LETTERS, NOTHING, SPACE, SYMBOLS
from edgekit.words.decoding import Chances, collapsed
from edgekit.words.joined import Steps
from edgekit.words.page import Page, around

_SPELT_AS = {"ا": "أإآ", "ي": "ى", "ء": "ؤئ", "ه": "ة", "ت": "ة"}
"""The bundle names these too by the letter before them."""
_OTHER_SPELLING = 0.1
_MARK_SHARE = 0.4
_BROKEN_GAP = 0.2
_WIDE_GAP = 0.25
_SPACE_PITCH = 1.7
_STRAY = 0.01
"""The chance that a piece is no letter, or that a gap hides one."""


def components(page: Page) -> list[Piece]:
    """Each piece with its dots and hamza, from right to left."""
    if page.cells:
        held = ([p for p in page.pieces if p.columns_apart(cell) < 0] for cell in page.cells)
        return [around(pieces) for pieces in held if pieces]
    tallest = max(each.height for each in page.pieces)
    size = statistics.median(each.span for each in page.pieces if 3 * each.span > tallest)
    groups = page.pieces[:1]
    for piece in page.pieces[1:]:
        gap, nearest = min((piece.columns_apart(each), n) for n, each in enumerate(groups))
        # A dot may lie beside its letter. Anything larger must be half over or under it.
        if gap < (0.3 * size if piece.span < _MARK_SHARE * size else -piece.width / 2):
            groups[nearest] = groups[nearest].joined(piece)
        elif 2 * piece.span > _MARK_SHARE * size:
            groups.append(piece)
    return sorted(groups, key=lambda each: -each.left - each.right)


def spaced_letters(page: Page) -> list[Piece]:
    """The components, if gaps part them as a form's boxes would. Those of a broken letter join."""
    groups = components(page)
    if page.cells:
        return groups
    size = statistics.median(each.span for each in groups)
    letters = groups[:1]
    for each in groups[1:]:
        whole = letters[-1].joined(each)
        is_broken = each.columns_apart(letters[-1]) < _BROKEN_GAP * size and whole.width < 2 * size
        letters[-1:] = [whole] if is_broken else [letters[-1], each]
    gaps = [Piece.columns_apart(*pair) for pair in pairwise(letters)]
    return letters if gaps and statistics.median(gaps) > _WIDE_GAP * size else []


def classified(predictor: Predictor, page: Page, pieces: list[Piece]) -> Chances:
    """A row for each piece, from one batch."""
    chances, inputs = np.zeros((len(pieces), NOTHING + 1), np.float32), {}
    for row, each in enumerate(pieces):
        ink = page.ink[each.grown(1).window]
        try:
            inputs[row] = predictor.prepare(np.pad(ink, each.span // 3 + 6))
        except ImageError:
            chances[row, NOTHING] = 1
    if inputs:
        outcome = predictor.run(stacked(inputs.values()))
        shares = outcome.probabilities ** predictor.plan.stages[-1].slope
        shares /= shares.sum(axis=1, keepdims=True)
        for label, column in zip(predictor.labels, shares.T, strict=True):
            chances[list(inputs), LETTERS.index(label)] += column
            for other in _SPELT_AS.get(label, ""):
                chances[list(inputs), LETTERS.index(other)] += _OTHER_SPELLING * column
    chances[:, NOTHING] += _STRAY * (1 - chances.max(axis=1)) + _STRAY**2
    return chances


def seen_within(piece: Piece, line: Steps) -> str:
    """What the word model reads in a piece's columns."""
    step = line.edges[0] - line.edges[1]
    within = (line.edges[1:] < piece.right + step) & (line.edges[:-1] > piece.left - step)
    symbols, _ = collapsed(line.chances[within].argmax(axis=1).tolist())
    return "".join(SYMBOLS[each] for each in symbols).replace(" ", "")


def as_steps(page: Page, pieces: list[Piece], rows: list[Chances]) -> Steps:
    """Each piece's rows, with a step for the gap after each."""
    middles = [(each.left + each.right) / 2 for each in pieces]
    pitches = [a - b for a, b in pairwise([(c.left + c.right) / 2 for c in page.cells] or middles)]
    usual = statistics.median_low(pitches or [0])
    chances, edges = [], []
    for index, (piece, own) in enumerate(zip(pieces, rows, strict=True)):
        parts = pairwise(np.linspace(piece.right, piece.left, len(own) + 1))
        for row, (right, left) in zip(own, parts, strict=True):
            gap = np.full(NOTHING + 1, _STRAY / len(SYMBOLS) / 4, np.float32)
            gap[NOTHING] = 1
            chances += [row, gap]
            edges += [right, left]
        if index + 1 < len(pieces) and middles[index] - middles[index + 1] > _SPACE_PITCH * usual:
            gap[SPACE], gap[NOTHING] = 1, _STRAY
    return Steps(np.array(chances), np.array([*edges, edges[-1]]))
