"""What a data set holds and what is wrong with it, before any training."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from edgekit.data.dataset import untrainable
from edgekit.data.samples import Sample, Source, in_order
from edgekit.runtime.errors import DataError, ImageError
from edgekit.runtime.files import replacing
from edgekit.runtime.images import decode
from edgekit.runtime.preprocess import MAX_SIZE, Preprocessing
from edgekit.runtime.progress import Progress

EXAMPLES = 8


@dataclass(frozen=True)
class ClassCount:
    label: str
    train: int
    validation: int
    test: int


@dataclass(frozen=True)
class Survey:
    data: str
    preprocessing: Preprocessing
    classes: tuple[ClassCount, ...]
    """Counts of the images that can be used."""
    problems: tuple[str, ...]
    unreadable: tuple[str, ...]


def survey(
    source: Source, preprocessing: Preprocessing, progress: Progress
) -> tuple[Survey, dict[str, list[Sample]]]:
    """With a few readable images of each class."""
    counts: list[Counter[str]] = [Counter(), Counter(), Counter()]
    samples = [(c, s) for c, part in zip(counts, source.parts, strict=True) for s in in_order(part)]
    examples: dict[str, list[Sample]] = defaultdict(list)
    unreadable = []
    for done, (count, each) in enumerate(samples, 1):
        progress("check images", done, len(samples), "")
        try:
            preprocessing.apply(each.image)
        except ImageError as error:
            unreadable.append(f"{each.name}: {error}")
            continue
        count[each.label] += 1
        if len(examples[each.label]) < EXAMPLES:
            examples[each.label].append(each)
    classes = tuple(ClassCount(name, *(count[name] for count in counts)) for name in source.labels)
    problems = (*source.notes, *untrainable(source.labels, counts[0]))
    found = Survey(source.name, preprocessing, classes, problems, tuple(sorted(unreadable)))
    return found, {label: examples[label] for label in source.labels if examples[label]}


def save_copy(source: Source, out: Path, transpose: bool, invert: bool, progress: Progress) -> int:
    """Write the readable images as PNGs in class folders, each in its part. Return how many."""
    if out.exists():
        raise DataError(f"{out} exists: choose a new folder for the copy")
    for label in source.labels:
        if label.startswith(".") or set(label) & set('/\\\0:*?"<>|'):
            raise DataError(f"the label {label!r} can't be a folder's name: rename it")
    named = zip(("train", "val", "test"), source.parts, strict=True)
    samples, saved = [(name, each) for name, part in named for each in part], 0
    with replacing(out) as draft:
        for done, (part, each) in enumerate(samples, 1):
            progress("save images", done, len(samples), "")
            try:
                picture, _ = decode(each.image, 3, 100 * MAX_SIZE)
            except ImageError:
                continue
            picture = picture if np.ptp(np.asarray(picture), axis=2).any() else picture.convert("L")
            picture = picture.transpose(Image.Transpose.TRANSPOSE) if transpose else picture
            (folder := draft / part / os.fsdecode(each.label.encode())).mkdir(
                parents=True, exist_ok=True
            )
            (ImageOps.invert(picture) if invert else picture).save(folder / f"{done}.png")
            saved += 1
    return saved
