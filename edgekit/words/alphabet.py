"""What can be read, and how typed text is spelt in it."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

LETTERS = "ابتثجحخدذرزسشصضطظعغفقكلمنهويءةىأإآؤئ"
MAX_TEXT_MB = 20
SYMBOLS = f"{LETTERS} "
SPACE = len(LETTERS)
NOTHING = len(SYMBOLS)
"""The index of the outcome that a stretch of ink is no symbol."""

# Vowel signs, Quranic marks, the stroke that stretches a word, and marks of direction.
_SILENT = re.compile(
    "[\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u0640\u061c\u200b-\u200f"
    "\u202a-\u202e\u2066-\u2069\ufeff]"
)
_PERSIAN = str.maketrans("کیھۀٱ", "كيهةا")
_INDICES = np.full(0x700, SPACE, np.uint8)
_INDICES[list(map(ord, LETTERS))] = range(len(LETTERS))


def spelt(text: str) -> str:
    """With each letter in its one plain code, and without what is not written as a letter."""
    return _SILENT.sub("", unicodedata.normalize("NFKC", text)).translate(_PERSIAN)


def indices(text: str) -> NDArray[np.uint8]:
    """Of text that is `spelt`. Whatever is no letter counts as a space."""
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    return _INDICES.take(codes, mode="clip")
