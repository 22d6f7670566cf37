"""Only training images are drawn, and only from training images. What is held out is real."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edgekit.data.published import HIJJA_LETTERS, ahcd, hijja
from edgekit.data.samples import Sample, Source, in_order, sample
from edgekit.runtime.errors import ImageError
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import Progress

if TYPE_CHECKING:
    from edgekit.data.letters.shapes import Shape

_TRACED_FROM_HIJJA = 5_000
_CROPPED_FROM_HIJJA = 5_000
_TYPED = 300 * len(HIJJA_LETTERS)
_SCRIBBLES = 1_500


def letters(progress: Progress) -> Source:
    from edgekit.data.letters.shapes import font_files

    font_files()  # so that a missing one is told at once
    adults, children = ahcd(progress), hijja(progress)
    shuffled = in_order(children.train)
    scans = [*in_order(adults.train), *shuffled[:_TRACED_FROM_HIJJA]]
    made = drawn(scans, _TYPED, _SCRIBBLES, progress) + cropped(shuffled[-_CROPPED_FROM_HIJJA:])
    return replace(
        children,
        name="letters",
        train=[*adults.train, *children.train, *made],
        validation=[*adults.validation, *children.validation],
        test=[*adults.test, *children.test],
        drawn=frozenset(each.digest for each in made),
        preprocessing=Preprocessing("letter", 32),
        credit=f"{adults.credit}; {children.credit}",
    )


def drawn(scans: Sequence[Sample], typed: int, scribbles: int, progress: Progress) -> list[Sample]:
    from edgekit.data.letters.pens import photographed, written

    random = np.random.default_rng(0)
    made: list[Sample] = []
    total = len(scans) + typed + scribbles
    for shape, tremor, label in _shapes(scans, typed, scribbles, random):
        image = photographed(written(shape, tremor, random), random)
        made.append(sample(f"drawn {len(made)}", image, label))
        progress("draw letters", len(made), total, "")
    progress("draw letters", total, total, "")
    return made


def cropped(scans: Sequence[Sample]) -> list[Sample]:
    from edgekit.data.letters.pens import tightly_cropped

    random = np.random.default_rng(0)
    return [
        sample(f"{each.name}, cropped", tightly_cropped(np.asarray(each.image), random), each.label)
        for each in scans
    ]


def _shapes(
    scans: Sequence[Sample], typed: int, scribbles: int, random: np.random.Generator
) -> Iterator[tuple["Shape", float, str]]:
    from edgekit.data.letters import shapes

    for each in scans:
        try:
            yield shapes.traced(np.asarray(each.image)), 1, each.label
        except ImageError:
            continue
    glyphs = shapes.typed_letters(shapes.font_files())
    for index in range(typed):
        label = HIJJA_LETTERS[index % len(HIJJA_LETTERS)]
        choice = glyphs[label, random.random() < 0.5]
        yield shapes.with_hasty_dots(choice[random.integers(len(choice))], random), 3, label
    # With every label in turn, the best that a model can do with a scribble is to doubt.
    for index in range(scribbles):
        yield shapes.scribble(random), 1, HIJJA_LETTERS[index % len(HIJJA_LETTERS)]
