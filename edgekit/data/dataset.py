"""A source's images as arrays that a model takes, by way of the device's own preprocessing."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.data.samples import Sample, Source, in_order
from edgekit.data.spool import Spool, spooled
from edgekit.runtime.errors import DataError, ImageError
from edgekit.runtime.images import Pixels, read_pixels
from edgekit.runtime.manifest import DataCard
from edgekit.runtime.names import some_of
from edgekit.runtime.preprocess import Kind, Preprocessing, ink_levels
from edgekit.runtime.progress import Progress, silent

MAX_CLASSES = 10_000
_DEFAULT_SIZES = {"ink": 32, "letter": 32, "photo": 48}


class Split(NamedTuple):
    pixels: Pixels  # (N, H, W, C)
    targets: NDArray[np.int64]  # (N,), indices of labels


@dataclass(frozen=True)
class Dataset:
    card: DataCard
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    train: Split
    validation: Split
    test: Split
    skipped: tuple[str, ...]
    """Images that could not be used, each with the reason."""
    notes: tuple[str, ...] = ()
    drawn: NDArray[np.bool_] | None = None
    """Which training images edgekit added."""

    def without_drawn(self) -> Split:
        return self.train if self.drawn is None else _rows_of(self.train, ~self.drawn)


def choose_preprocessing(
    source: Source, kind: Kind | None = None, size: int | None = None
) -> Preprocessing:
    """Fill in what the user left open, from a look at some training images."""
    if (known := source.preprocessing) and kind in (None, known.kind):
        return Preprocessing(known.kind, size or known.size, known.channels)
    looks = []
    for each in in_order(source.train or [*source.validation, *source.test])[:200]:
        with contextlib.suppress(ImageError):
            looks.append(read_pixels(each.image, 3, 64))
    if not looks:
        raise DataError(f"{source.name} has no readable image to train on: check its files")
    kind = kind or ("ink" if _is_writing(looks) else "photo")
    coloured = kind == "photo" and any(np.ptp(look, axis=2).max() > 16 for look in looks)
    largest = max(32, *(max(look.shape[:2]) for look in looks))
    return Preprocessing(kind, size or min(_DEFAULT_SIZES[kind], largest), 3 if coloured else 1)


def _is_writing(looks: Sequence[Pixels]) -> bool:
    """Whether the images are thin marks on plain ground, with no colour that could be a clue."""
    marks, tints = 0, []
    for look in looks:
        grey = read_pixels(look, 1, 0)
        with contextlib.suppress(ImageError):
            paper, ink = ink_levels(grey)
            strength = (grey.astype(np.float32) - paper) / (ink - paper)
            drawn = strength > 0.5
            marks += int(np.mean(abs(strength) < 0.1) > 0.6 and drawn.mean() < 0.3)
            colour = look[drawn].mean(axis=0)
            tints.append(colour - colour.mean())
    return marks > 0.9 * len(looks) and float(np.std(tints, axis=0).max()) < 20


def prepare(source: Source, preprocessing: Preprocessing, progress: Progress = silent) -> Dataset:
    if not 2 <= len(source.labels) <= MAX_CLASSES:
        raise DataError(
            f"training needs 2 to {MAX_CLASSES:,} classes, and {source.name} has "
            f"{len(source.labels)}: put each class's images in a folder of its own"
        )
    skipped: list[str] = []
    pixels, kept = prepared("prepare train", source.train, preprocessing, skipped, progress)
    counts = Counter(each.label for each in kept)
    notes = tuple(untrainable(source.labels, counts))
    if len(labels := tuple(label for label in source.labels if counts[label])) < 2:
        raise DataError(f"{source.name} has {notes[0]}: add training images to them")
    train = Split(pixels, targets_of(kept, labels))
    drawn = np.array([each.digest in source.drawn for each in kept]) if source.drawn else None
    held = []
    for name, part in (("validation", source.validation), ("test", source.test)):
        known = [each for each in part if counts[each.label]]
        pixels, kept = prepared(f"prepare {name}", known, preprocessing, skipped, progress)
        if not kept:
            raise DataError(
                f"{source.name} has too few images to hold any out: give 3 or more a class"
            )
        held.append(Split(pixels, targets_of(kept, labels)))
    validation, test = held
    sizes = len(train.targets), len(validation.targets), len(test.targets)
    card = DataCard(source.name, source.split_id, *sizes, source.credit)
    return Dataset(
        card, labels, preprocessing, train, validation, test, tuple(skipped), notes, drawn
    )


def untrainable(labels: Sequence[str], trained: Counter[str]) -> Iterator[str]:
    if absent := [label for label in labels if not trained[label]]:
        yield f"classes with no image to train on, which are left out: {some_of(absent)}"


def fold_of(train: Split, fold: int, folds: int) -> tuple[Split, Split]:
    """Split into (kept, held). Each fold holds its share of every class."""
    held = np.zeros(len(train.targets), bool)
    for target in np.unique(train.targets):
        shares = np.array_split((train.targets == target).nonzero()[0], folds)
        held[shares[(fold + target) % folds]] = True  # the larger shares go round
    if not held.any() or (~held).sum() < 2:
        raise DataError(f"there are too few images for {folds} folds: use fewer")
    return _rows_of(train, ~held), _rows_of(train, held)


def _rows_of(split: Split, wanted: NDArray[np.bool_]) -> Split:
    rows = map(np.ndarray.tobytes, compress(split.pixels, wanted))
    return Split(spooled(rows, split.pixels.shape[1:]), split.targets[wanted])


def prepared(
    task: str,
    samples: Sequence[Sample],
    preprocessing: Preprocessing,
    skipped: list[str],
    progress: Progress,
) -> tuple[Pixels, list[Sample]]:
    """The inputs and the samples that they are of, in hash order. The rest go into `skipped`."""
    spool, kept = Spool(), []
    for done, each in enumerate(in_order(samples), 1):
        try:
            spool.add(preprocessing.apply(each.image))
            kept.append(each)
        except ImageError as error:
            skipped.append(f"{each.name}: {error}")
        progress(task, done, len(samples), "")
    return spool.array(preprocessing.shape), kept


def targets_of(samples: Sequence[Sample], labels: Sequence[str]) -> NDArray[np.int64]:
    index_of = {label: index for index, label in enumerate(labels)}
    return np.array([index_of[each.label] for each in samples], np.int64)
