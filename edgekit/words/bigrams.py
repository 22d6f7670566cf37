"""How often each letter follows each other, which settles doubtful letters without a lexicon."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.bundle import WORDS
from edgekit.runtime.errors import DataError
from edgekit.runtime.files import read_text
from edgekit.words.alphabet import MAX_TEXT_MB, SPACE, SYMBOLS, indices, spelt
from edgekit.words.decoding import Grammar

FILE = WORDS / "bigrams.json"
_FEWEST_LETTERS = 200
_WEIGHT = 0.5
"""The letter models already know something of which letters are common."""
_PRIOR_PAIRS = 20


def count_pairs(text: str) -> NDArray[np.int64]:
    """(first, second). A space stands for the start and the end of a word."""
    symbols = indices(f" {spelt(text)} ")
    pairs = symbols[:-1].astype(np.uint16) * len(SYMBOLS) + symbols[1:]
    counts = np.bincount(pairs, minlength=len(SYMBOLS) ** 2).reshape(len(SYMBOLS), -1)
    counts[SPACE, SPACE] = 0
    return counts


def embedded_counts() -> NDArray[np.int64]:
    return np.array(json.loads(FILE.read_bytes())["counts"], np.int64)


def counts_in(path: Path) -> NDArray[np.int64]:
    counts = count_pairs(read_text(path, MAX_TEXT_MB))
    if counts[:SPACE].sum() < _FEWEST_LETTERS:
        raise DataError(f"{path} has under {_FEWEST_LETTERS} Arabic letters: give a longer text")
    return counts


def bigram_grammar(counts: NDArray[np.int64]) -> Grammar:
    """Its state is the last symbol. A pair that was never seen is unlikely, but can be read."""
    singles = counts.sum(axis=0) + 1
    smoothed = counts + _PRIOR_PAIRS * singles / singles.sum()
    chances = 0.98 * smoothed / smoothed.sum(axis=1, keepdims=True) + 0.02 / len(SYMBOLS)
    # Against a letter of usual likelihood, so that a longer reading isn't the worse for it.
    weights = (_WEIGHT * np.log(chances * len(SYMBOLS) / 2)).astype(np.float32)
    following = np.tile(np.arange(len(SYMBOLS), dtype=np.int32), (len(SYMBOLS), 1))
    following[SPACE, SPACE] = -1
    endings = weights[:, SPACE].copy()
    endings[SPACE] = -np.inf
    return Grammar(SPACE, following, weights, endings)
