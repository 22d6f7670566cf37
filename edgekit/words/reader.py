"""Read a word, a line of words or a row of a form's boxes."""

import math
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from edgekit.runtime.bundle import READS_WITH, WORDS
from edgekit.runtime.engines import Backend
from edgekit.runtime.errors import EdgekitError, ImageError
from edgekit.runtime.files import read_text
from edgekit.runtime.images import ImageLike
from edgekit.runtime.letter.pieces import Piece
from edgekit.runtime.predictor import Predictor
from edgekit.words import apart
from edgekit.words.alphabet import MAX_TEXT_MB, NOTHING, SPACE, SYMBOLS, indices
from edgekit.words.bigrams import bigram_grammar, counts_in, embedded_counts
from edgekit.words.decoding import Chances, Decoded, decode
from edgekit.words.joined import LineModel, Steps
from edgekit.words.lexicon import Lexicon
from edgekit.words.page import Box, Page, find_writing

Method: TypeAlias = Literal["auto", "joined", "components"]
File: TypeAlias = str | os.PathLike[str]

_BEAMS = (512, 8192)
_UNLISTED_SHARE = 0.05
_LETTER_NATS = 2.7
"""About what each letter of an unlisted word costs to guess."""
_SURE = 0.9
_APART_SHARE = 0.75
_ONLY_IN_WORDS = re.compile("ل[اأإآ]|ة")
"""What the word model knows, and the letter model doesn't."""


@dataclass(frozen=True)
class Letter:
    letter: str
    confidence: float
    box: Box


@dataclass(frozen=True)
class Reading:
    text: str
    """In logical order. With a lexicon, it is spelt as that spells it."""
    confidence: float
    letters: tuple[Letter, ...]

    def record(self) -> dict[str, object]:
        """As `read --json` gives it."""
        letters = [
            {"letter": each.letter, "confidence": round(each.confidence, 4), "box": list(each.box)}
            for each in self.letters
        ]
        return {"text": self.text, "confidence": round(self.confidence, 4), "letters": letters}


class Reader:
    """Safe to share between threads, which take turns."""

    def __init__(
        self,
        lexicon: File | Iterable[str] | None = None,
        *,
        text: File | None = None,
        method: Method = "auto",
        backend: Backend | None = None,
        threads: int = 1,
    ) -> None:
        """`lexicon` is a file or a list. `text` is a file to count pairs of letters in."""
        if lexicon is not None and text is not None:
            raise EdgekitError("a lexicon leaves no use for a text: give only one of them")
        if not WORDS.is_dir():
            raise EdgekitError("this release has no word model: run `edgekit deploy letters`")
        name = "the lexicon"
        if isinstance(lexicon, str | os.PathLike):
            name, lexicon = str(lexicon), read_text(Path(lexicon), MAX_TEXT_MB).splitlines()
        self.lexicon = None if lexicon is None else Lexicon(lexicon, name)
        if self.lexicon:
            self._grammar = self.lexicon.grammar
        else:
            self._grammar = bigram_grammar(counts_in(Path(text)) if text else embedded_counts())
        self._method, self._lock = method, threading.Lock()
        if method != "components":
            self._line = LineModel(backend, threads)
        if method != "joined":
            self._letters = Predictor.load(READS_WITH, "ensemble-all", threads, backend=backend)

    def read(self, image: ImageLike) -> Reading:
        """Take a path, the bytes of an image file, a PIL image or a uint8 array."""
        page = find_writing(image)
        steps = self._steps(page)
        chances = self.lexicon.lenient(steps.chances) if self.lexicon else steps.chances
        found = next(filter(None, (decode(chances, self._grammar, beam) for beam in _BEAMS)), None)
        if not found:
            raise ImageError("nothing that is expected looks like it: check the image")
        letters = tuple(_letters(page, steps._replace(chances=chances), found))
        text = "".join(SYMBOLS[each] for each in found.symbols)
        if not self.lexicon:
            return Reading(text, math.prod(each.confidence for each in letters), letters)
        free = float(np.log(chances.max(axis=1)).sum()) - _LETTER_NATS * len(letters)
        unlisted = free + math.log(_UNLISTED_SHARE * len(self.lexicon.entries))
        confidence = math.exp(found.score - np.logaddexp(found.rivals, unlisted))
        entries = (self.lexicon.entries[word] for word in text.split())
        return Reading(" ".join(entries), confidence, letters)

    def _steps(self, page: Page) -> Steps:
        if self._method == "components":
            pieces = apart.components(page)
            chances = apart.classified(self._letters, page, pieces)
            return apart.as_steps(page, pieces, list(chances[:, None]))
        with self._lock:
            line = self._line.steps(page)
        pieces = apart.spaced_letters(page) if self._method == "auto" else []
        rows = self._rows(page, pieces, line) if pieces else []
        return apart.as_steps(page, pieces, rows) if rows else line

    def _rows(self, page: Page, pieces: list[Piece], line: Steps) -> list[Chances]:
        """Each piece's steps, or none if too many of them are not single letters."""
        rows, singles = [], 0
        for piece, own in zip(pieces, apart.classified(self._letters, page, pieces), strict=True):
            seen = apart.seen_within(piece, line)
            special = _ONLY_IN_WORDS.fullmatch(seen)
            singles += bool(len(seen) <= 1 or special or (len(seen) == 2 and own.max() >= _SURE))
            rows.append(own[None])
            if special and (seen == "ة" or own.max() < _SURE):
                rows[-1] = (2 * np.eye(NOTHING + 1, dtype=np.float32)[indices(seen)] + own) / 3
        return rows if page.cells or singles >= _APART_SHARE * len(pieces) else []


def _letters(page: Page, steps: Steps, found: Decoded) -> Iterator[Letter]:
    """Two letters part at the column between them that has the least ink, near the middle."""
    ink, extent = page.ink.sum(axis=0, dtype=np.float32), page.extent
    cuts = [extent.right]
    for earlier, later in zip(found.steps, found.steps[1:], strict=False):
        ends = steps.edges[[later[0], earlier[-1] + 1]].round().clip(0, len(ink) - 1)
        columns = np.arange(int(ends.min()), int(ends.max()) + 1)
        cuts.append(int(columns[(ink[columns] + 20 * abs(columns - ends.mean())).argmin()]))
    for symbol, own, right, left in zip(
        found.symbols, found.steps, cuts, [*cuts[1:], extent.left], strict=True
    ):
        if symbol != SPACE:
            confidence = min(1.0, float(steps.chances[own, symbol].max()))
            yield Letter(SYMBOLS[symbol], confidence, page.box(left, right))
