"""Join glyphs into words as a hasty hand would, and draw them as the word model sees them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from edgekit.data.words.glyphs import ALEF, DOTS, FORMS, Form, Glyph, Hand, Points
from edgekit.runtime.images import Pixels
from edgekit.words.joined import HEIGHT, MARGIN

_NO_MARKS = np.zeros(0, np.complex64)
_FINER = 2
_DISC = np.array([x + 1j * y for x in range(-5, 6) for y in range(-5, 6)])
# Everyday handwriting has these shapes, which neither the fonts nor the children use.
_QUICK_HEH = {
    Form("ه", True, False): (22, 14 - 4j, 9 - 20j, 6 - 8j, -3 - 3j),
    Form("ه", True, True): (24, 15 + 1j, 13 + 20j, 9 + 4j, 0),
}
_QUICK_LAM = {
    False: (26 - 48j, 26 - 16j, 18 - 3j, 0),
    True: (38, 30 - 6j, 26 - 48j, 25 - 16j, 16 - 1j, 2j),
}
_ALEFS_OF_LAM = ((-42j, 8 - 24j, 19 - 8j), (-42j, 1 - 20j, 3))


class Written(NamedTuple):
    pixels: Pixels  # (HEIGHT, width)
    spans: list[tuple[float, float]]
    """Each symbol's left and right."""


def written(text: str, font: Hand, scans: Hand, random: Generator) -> Written:
    strokes = list(_strokes(text, font, scans, random))
    points = np.concatenate(strokes)
    for wave in random.normal(0, 1 / 25, (3, 2)):
        phase = wave[0] * points.real + wave[1] * points.imag + random.uniform(0, 7)
        points += np.sin(phase) * _around(1.5, random)
    slanted = points.real * random.lognormal(0, 0.22) - points.imag * random.normal(0.03, 0.2)
    points = (slanted + 1j * points.imag) * np.exp(1j * random.normal(0, 0.05))
    points -= points.real.min() + 1j * points.imag.min()
    room = HEIGHT - 2 * MARGIN
    height = room * (0.97 if random.random() < 0.7 else random.uniform(0.65, 0.97))
    points *= height / max(points.imag.max(), ALEF / 2)
    points += random.uniform(3, 9) + 1j * (MARGIN + random.random() * (room - points.imag.max()))
    ends = np.cumsum([0, *map(len, strokes)])
    spans = [(points.real[a:b].min(), points.real[a:b].max()) for a, b in pairwise(ends)]
    for index in (index for index, symbol in enumerate(text) if symbol == " "):
        spans.insert(index, (spans[index][1], spans[index - 1][0]))
    return Written(_inked(points, random), spans)


def forms_of(word: str) -> Iterator[Form]:
    units, after = re.findall("ل[اأإآ]|.", word), False
    for unit, following in zip(units, [*units[1:], ""], strict=True):
        before = Form(unit, False, True) in FORMS and Form(following, True, False) in FORMS
        yield Form(unit, after, before)
        after = before


def _strokes(text: str, font: Hand, scans: Hand, random: Generator) -> Iterator[Points]:
    """Each letter's points, from right to left."""
    by_hand, spacing = random.choice([0, 0.5, 0.8, 1]), random.uniform(5, 17)
    tightness, left, line = random.random(), 0.0, 0.0
    for word in text.split():
        pen, previous = 0j, ""
        for form in forms_of(word):
            body, marks = _glyph(form, font, scans if random.random() < by_hand else {}, random)
            body = _without_tails(body, form, min(1, tightness + random.uniform(0, 0.5)))
            link = _NO_MARKS
            if not form.after:
                gap = spacing * random.lognormal(0, 0.6)
                gap -= 12 * random.random() * (previous in "رزو")  # whose tails reach under
                line = line / 2 + random.normal(0, 3)
                shift = left - gap - body.real.max() + 1j * line
            elif form.text in "جحخم" and random.random() < 0.15:  # under the letter before it
                shift = pen - body[(body.imag + body.real / 2).argmin()]
            else:
                reach = -random.exponential(2 if random.random() < 0.9 else 14)
                sag = 1j * random.normal(0, 0.5) - 0.1j * reach
                link = _line(pen, pen + reach / 2 + sag, pen + reach)
                shift = pen + reach - _end(body, 1)
            placed = np.concatenate([link, body + shift, marks + shift])
            pen, left, previous = _end(body, -1) + shift, (body + shift).real.min(), form.text
            middle = np.median(placed.real)
            halves = placed[placed.real >= middle], placed[placed.real <= middle]
            yield from halves if len(form.text) == 2 else [placed]
        left -= random.uniform(0.55, 1.5) * ALEF


def _glyph(form: Form, font: Hand, scans: Hand, random: Generator) -> Glyph:
    letter = form.text
    bare = form._replace(text={"ة": "ه", "ى": "ي"}.get(letter, letter))
    choice = scans.get(bare) or font[form]
    body, marks = choice[random.integers(len(choice))]
    if bare in _QUICK_HEH and random.random() < 0.3:
        body, marks = _shaky(_QUICK_HEH[bare], random), _NO_MARKS
    if letter[1:] and random.random() < 0.55:
        alef = _ALEFS_OF_LAM[random.integers(2)]
        body = np.concatenate([_shaky(each, random) for each in (_QUICK_LAM[form.after], alef)])
        marks = marks - marks.mean() + (14j if "إ" in letter else -53j) if len(marks) else marks
    if random.random() < 0.1:  # the pen skips
        body = body[abs(body - body[random.integers(len(body))]) > min(4, len(body) / 12)]
    if letter in "سش" and form.before and random.random() < 0.2:  # without teeth
        body = body.real + 0.15j * body.imag
    if letter in "ةى" and bare in scans:
        marks = _NO_MARKS
    if (
        letter in DOTS
        and (len(marks) or letter == "ة")
        and (bare not in scans or not len(marks) or random.random() < 0.4)
    ):
        centre = marks.mean() if len(marks) else body.real.mean() + 1j * (body.imag.min() - 11)
        marks = _dots(DOTS[letter], random) + centre + 3j * np.sign(centre.imag) * random.random()
    wide, tall = random.lognormal(0, 0.16, 2)
    slant, turn = random.normal(0, 0.12), np.exp(1j * random.normal(0, 0.07))
    parts = body, marks + random.normal(0, 3) + _around(1.2, random)
    return Glyph(*((wide * p.real + (slant + 1j) * tall * p.imag) * turn for p in parts))


def _dots(count: int, random: Generator) -> Points:
    """Two may run into a dash, and three into a roof."""
    places = np.array([(0,), (-1, 1), (-1 + 0.6j, -0.9j, 1 + 0.6j)][count - 1], np.complex64)
    places = places * random.uniform(3.5, 7) + [_around(0.9, random) for _ in places]
    if count > 1 and random.random() < 0.5:
        return (
            _line(*1.2 * places)
            if count == 2 or random.random() < 0.75
            else np.r_[_line(*places[::2]), places[1]]
        )
    flick = _around(1.1, random)
    return np.concatenate([_line(place - flick, place + flick) for place in places])


def _without_tails(body: Points, form: Form, share: float) -> Points:
    """Shorten the level strokes at the sides where it joins."""
    for side in [1] * form.after + [-1] * form.before:
        end = _end(body, side)
        depths = side * (end.real - body.real)
        beyond = depths[abs(body.imag - end.imag) > 3]
        tail = min(beyond.min(initial=ALEF), 0.35 * depths.max()) - 3
        body = body[depths >= share * tail] if tail > 0 else body
    return body


def _end(body: Points, side: int) -> complex:
    """Where it joins: on the right if `side` is 1, and on the left if it is -1."""
    return complex(body[(side * body.real - 0.8 * abs(body.imag)).argmax()])


def _line(*corners: complex) -> Points:
    steps = (np.linspace(a, b, 2 + int(abs(b - a))) for a, b in pairwise(corners))
    return np.concatenate(list(steps)).astype(np.complex64)


def _shaky(corners: Sequence[complex], random: Generator) -> Points:
    return _line(*(corner + _around(1.5, random) for corner in corners))


def _around(spread: float, random: Generator) -> complex:
    return complex(*random.normal(0, spread, 2))


def _inked(points: Points, random: Generator) -> Pixels:
    width = int(points.real.max()) + 8
    specks = random.random((random.poisson(0.3), 2)) @ (width, 1j * HEIGHT)
    points = _FINER * np.concatenate([points, specks])
    nib = (_DISC.real * random.uniform(0.8, 1.2) + 1j * _DISC.imag) + 0.3 + 0.3j
    spots = points[:, None] + _DISC[abs(nib) <= 1.35 * 3 ** random.random()]
    pressure = 1 - random.uniform(0, 0.5) * np.sin((points * _around(0.05, random)).real) ** 2
    page = np.zeros((_FINER * HEIGHT, _FINER * width), np.uint8)
    rows, columns = (
        part.astype(int).clip(0, side - 1)
        for part, side in zip((spots.imag, spots.real), page.shape, strict=True)
    )
    page[rows, columns] = 255 * pressure[:, None]
    filters = Image.Resampling.BOX, Image.Resampling.HAMMING, Image.Resampling.BILINEAR
    pixels = np.asarray(Image.fromarray(page).resize((width, HEIGHT), filters[random.integers(3)]))
    gain = random.uniform(230, 330) / pixels.max()
    inked: Pixels = (pixels * gain).clip(0, 255).astype(np.uint8)
    return inked
