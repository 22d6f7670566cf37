"""A list of the words that an image may show."""

import math
import re
from collections.abc import Iterable

import numpy as np

from edgekit.runtime.errors import DataError
from edgekit.runtime.names import some_of
from edgekit.words.alphabet import LETTERS, NOTHING, SPACE, SYMBOLS, spelt
from edgekit.words.decoding import Chances, Grammar

MAX_ENTRIES = 200_000
MAX_LETTERS = 100
_ROOT = 0
_LETTERS_ONLY = re.compile(f"[{LETTERS}]{{1,{MAX_LETTERS}}}")
_UNWRITTEN = re.compile(r"[\s\-\u2010-\u2014.]+")
_AROUND = " \t\"',;،؛\u00a0\u200e\u200f\ufeff"
_WRITTEN_FOR = {"اأإآ": 0.5, "يى": 0.5, "ةه": 0.3, "ؤو": 0.1, "ئى": 0.1, "ئي": 0.03}
"""How likely one letter of each group is to be written for another."""
_GAP_IN_A_WORD = 0.5


def _stand_ins() -> Chances:
    table = np.eye(NOTHING + 1, dtype=np.float32)
    for group, share in _WRITTEN_FOR.items():
        places = list(map(LETTERS.index, group))
        table[np.ix_(places, places)] = np.maximum(table[np.ix_(places, places)], share)
    table[SPACE, NOTHING] = _GAP_IN_A_WORD
    return table


_STAND_INS = _stand_ins()


class Lexicon:
    def __init__(self, entries: Iterable[str], name: str = "the lexicon") -> None:
        self.entries: dict[str, str] = {}
        """As the list spells them, by their letters alone."""
        others = []
        for count, entry in enumerate(filter(None, (each.strip(_AROUND) for each in entries))):
            if count == MAX_ENTRIES:
                raise DataError(f"{name} has over {MAX_ENTRIES:,} entries: use a part of it")
            if _LETTERS_ONLY.fullmatch(letters := letters_of(entry)):
                self.entries.setdefault(letters, entry)
            else:
                others.append(entry[:30])
        if not self.entries:
            raise DataError(f"{name} has no line of Arabic letters alone: give one entry a line")
        wanted = f"just 1 to {MAX_LETTERS} Arabic letters"
        self.note = f"entries that are not {wanted} are left out: {some_of(others)}" * bool(others)
        self.grammar = _trie(self.entries)

    @staticmethod
    def lenient(chances: Chances) -> Chances:
        """Let a letter stand for those that people write it for."""
        return chances @ _STAND_INS


def letters_of(entry: str) -> str:
    return _UNWRITTEN.sub("", spelt(entry))


def _trie(words: dict[str, str]) -> Grammar:
    """A state for each start of a word. After a whole one, a space leads back to the root."""
    nodes = {"": _ROOT}
    for word in words:
        for length in range(1, len(word) + 1):
            nodes.setdefault(word[:length], len(nodes))
    starts = list(nodes)[1:]
    following = np.full((len(nodes), len(SYMBOLS)), -1, np.int32)
    parents, lasts = [nodes[s[:-1]] for s in starts], [LETTERS.index(s[-1]) for s in starts]
    following[parents, lasts] = range(1, len(nodes))
    whole = [nodes[word] for word in words]
    following[whole, SPACE] = _ROOT
    weights, endings = np.zeros(len(SYMBOLS), np.float32), np.full(len(nodes), -np.inf, np.float32)
    weights[SPACE], endings[whole] = -math.log(len(words)), 0
    return Grammar(_ROOT, following, np.broadcast_to(weights, following.shape), endings)
