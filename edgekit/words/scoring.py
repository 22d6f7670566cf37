"""Word accuracy and character error rate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgekit.runtime.errors import ImageError
from edgekit.runtime.progress import Progress
from edgekit.select.metrics import wilson_interval
from edgekit.words.alphabet import LETTERS, spelt
from edgekit.words.lexicon import letters_of

if TYPE_CHECKING:
    from edgekit.data.samples import Sample
    from edgekit.words.reader import Reader

_SHOWN = 10


@dataclass(frozen=True)
class Misreading:
    name: str
    true: str
    read: str


@dataclass(frozen=True)
class WordScores:
    images: int
    word_accuracy: float
    """The share of images whose whole text is right."""
    interval: tuple[float, ...]
    character_error_rate: float
    """Edits over the true texts' characters. A space counts as one."""
    unlisted: int
    """Images whose text the lexicon can't spell."""
    surest_mistakes: tuple[Misreading, ...]
    unreadable: tuple[str, ...]


def are_words(labels: Collection[str]) -> bool:
    spellings = map(letters_of, labels)
    return 2 * sum(len(each) > 1 and set(each) <= set(LETTERS) for each in spellings) > len(labels)


def score(reader: "Reader", samples: Sequence["Sample"], progress: Progress) -> WordScores:
    edits = characters = unlisted = 0
    mistakes, unreadable = [], []
    for done, each in enumerate(samples, 1):
        try:
            reading = reader.read(each.image)
            text, confidence = reading.text, reading.confidence
        except ImageError as error:
            text, confidence = "", 0
            unreadable.append(f"{each.name}: {error}")
        read, true = (" ".join(spelt(words).split()) for words in (text, each.label))
        edits, characters = edits + distance(read, true), characters + len(true)
        if read != true:
            mistakes.append((confidence, Misreading(each.name, each.label, text)))
        if reader.lexicon and letters_of(true) not in (known := reader.lexicon.entries):
            unlisted += not all(letters_of(word) in known for word in true.split())
        progress("read words", done, len(samples), "")
    right = 1 - len(mistakes) / len(samples)
    surest = tuple(each for _, each in sorted(mistakes, key=lambda pair: -pair[0])[:_SHOWN])
    rate = edits / max(1, characters)
    return WordScores(
        len(samples),
        right,
        wilson_interval(right, len(samples)),
        rate,
        unlisted,
        surest,
        tuple(unreadable),
    )


def distance(read: Sequence[object], true: Sequence[object]) -> int:
    """The fewest insertions, deletions and substitutions between the two."""
    above = list(range(len(true) + 1))
    for row, own in enumerate(read, 1):
        costs = [row]
        for column, wanted in enumerate(true):
            costs.append(min(above[column] + (own != wanted), above[column + 1] + 1, costs[-1] + 1))
        above = costs
    return above[-1]
