"""Endless made-up words, written with letters from fonts and from AHCD and Hijja."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edgekit.data.letters.shapes import font_files
from edgekit.data.published import LETTERS, ahcd, hijja, hijja_forms
from edgekit.data.samples import Sample
from edgekit.data.words.glyphs import FORMS, Form, Hand, scanned, typed
from edgekit.data.words.writing import Written, written
from edgekit.runtime.images import Pixels
from edgekit.runtime.predictor import Predictor
from edgekit.runtime.progress import Progress
from edgekit.words.alphabet import SPACE, SYMBOLS
from edgekit.words.bigrams import embedded_counts

_HELD_FONTS = ("KacstOffice", "NotoNaskhArabic-Regular")
_JOINS = {1: (False, False), 2: (False, True), 3: (True, True), 4: (True, False)}
_ODD_FORMS = {
    "1.2": Form("ا", True, False),
    "1.3": Form("أ", False, False),
    "1.4": Form("إ", False, False),
    "1.5": Form("أ", True, False),
    "1.6": Form("إ", True, False),
    "26.1": Form("ه", False, True),
    "26.2": Form("ه", True, True),
    "26.3": Form("ه", True, False),
    "26.4": Form("ه", False, False),
    "29.1": Form("ء", False, False),
    "29.2": Form("ؤ", False, False),
    "29.4": Form("ئ", False, False),
    "29.5": Form("ئ", True, True),
}
"""Hijja's folders that are not numbered as `_JOINS` says."""
_EVEN_SHARE = 0.4
"""Of letters that are drawn evenly, so that the model learns their shapes and not the language."""


@dataclass(frozen=True)
class Scribe:
    fonts: list[Hand]
    scans: Hand

    def write(self, text: str, random: Generator) -> Written:
        return written(text, self.fonts[random.integers(len(self.fonts))], self.scans, random)


def scribes(progress: Progress) -> tuple[Scribe, Scribe]:
    """For training and for validation. They share no font and no scan."""
    fonts = {path.stem: typed(path) for path in font_files()}
    every = list(fonts.values())
    adults, children, folders = ahcd(progress), hijja(progress), hijja_forms(progress)
    made = []
    for held in (False, True):
        # AHCD doesn't tell which of its alefs have a hamza.
        scans = [(Form(s.label, False, False), s) for s in adults.parts[held] if s.label != "ا"]
        scans += [(_form(folders[s.digest]), s) for s in children.parts[held]]
        own = [font for name, font in fonts.items() if (name in _HELD_FONTS) == held]
        made.append(Scribe(own, scanned(_legible(scans, progress), every)))
    return made[0], made[1]


def texts(random: Generator) -> Iterator[str]:
    """Mostly one word. Some are two, and some are letters written apart."""
    counts = embedded_counts()[:, :SPACE] + 1.0
    chances = (1 - _EVEN_SHARE) * counts / counts.sum(axis=1, keepdims=True) + _EVEN_SHARE / SPACE
    ladders = chances.cumsum(axis=1)

    def word(length: int) -> str:
        spelling = [SPACE]
        for draw in random.random(length):
            spelling.append(int(ladders[spelling[-1]].searchsorted(draw * ladders[0, -1] * 0.9999)))
        return "".join(SYMBOLS[index] for index in spelling[1:])

    while True:
        kind = random.random()
        if kind < 0.05:
            yield " ".join(word(3))
        else:
            lengths = random.integers(2, 5, 2) if kind < 0.2 else random.integers(2, 9, 1)
            yield " ".join(map(word, lengths))


def _form(folder: str) -> Form:
    if folder in _ODD_FORMS:
        return _ODD_FORMS[folder]
    number, place = map(int, folder.split("."))
    form = Form(LETTERS[number - 1], *_JOINS[place])
    return form if form in FORMS else form._replace(after=True, before=False)


def _legible(
    scans: Sequence[tuple[Form, Sample]], progress: Progress
) -> Iterator[tuple[Form, Pixels]]:
    """As bright ink. Those that `letters` misreads, or that have no greys, trace badly."""
    predictor = Predictor.load("letters", "plain16")
    for done, (form, each) in enumerate(scans, 1):
        progress("trace letters", done, len(scans), "")
        pixels = np.asarray(each.image)
        if len(np.unique(pixels)) > 2:
            answer = predictor.predict(pixels)
            if answer.label == each.label and not answer.unsure:
                yield form, ~pixels if np.median(pixels) > 127 else pixels
