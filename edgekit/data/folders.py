"""A user's own data: class folders, tables of paths or of pixels, or a zip of any of those."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edgekit.data.path_tables import Finder, listed_samples, path_column
from edgekit.data.pixel_tables import FEWEST_PIXELS, pixel_samples
from edgekit.data.samples import (
    TEST_SHARE,
    VALIDATION_SHARE,
    Sample,
    Source,
    hold_out,
    part_named,
    sample,
)
from edgekit.data.tables import open_table
from edgekit.data.tree import Entry, images_and_tables, images_in, is_table_name
from edgekit.runtime.errors import DataError
from edgekit.runtime.names import some_of
from edgekit.runtime.progress import Progress

MAX_TABLES = 100


def from_path(path: Path, progress: Progress, with_tables: bool = True) -> Source:
    notes: list[str] = []
    found: dict[str, list[Sample]] = {"train": [], "validation": [], "test": []}
    loose: list[Sample] = []
    for part, each in _samples_at(path, with_tables, notes, progress):
        (found[part] if each.label else loose).append(each)
    if not any(found.values()):
        raise DataError(f"{path} has no image with a label: give each row one")
    if loose:
        notes.append(f"images in no class are left out: {some_of([each.name for each in loose])}")
    name = path.resolve().name
    name = name if path.is_dir() else re.sub(r"\.(zip|[ct]sv)$", "", name)
    return split_parts(name, found, notes)


def _samples_at(
    path: Path, with_tables: bool, notes: list[str], progress: Progress
) -> Iterator[tuple[str, Sample]]:
    """Each with its part."""
    if path.is_file() and is_table_name(path.name):
        finder = Finder(path.parent, lambda: images_in(path.parent))
        return _in_tables([((path.name,), str(path))], finder, progress)
    images, tables = images_and_tables(path)
    tables = tables if with_tables else []
    classed = list(_in_classes(_without_wrappers(images)))
    if tables and len({label for _, label, _ in classed if label}) < 2:
        return _in_tables(tables, Finder(None, lambda: images), progress)
    if not any(label for _, label, _ in classed):
        raise DataError(
            f"{path} has no folders of images: "
            "put each class's images in a folder named after it, or list them in a CSV"
        )
    if names := ["/".join(parts) for parts, _ in tables]:
        notes.append(f"the folders give the labels, not {some_of(names)}: name one to use it")
    return _read(classed, progress)


def split_parts(name: str, found: dict[str, list[Sample]], notes: list[str]) -> Source:
    """Hold out from the training images what `found` lacks of validation and test."""
    labels = sorted({s.label for part in found.values() for s in part}, key=_natural)
    validation, test = found["validation"], found["test"]
    held = {s.digest: s for s in validation + test}
    train = [s for s in found["train"] if s.digest not in held]
    if copies := [f"{s.name} = {held[s.digest].name}" for s in found["train"] if s.digest in held]:
        notes.append(f"images that are also held out are left out of training: {some_of(copies)}")
    if both := [f"{s.name} = {held[s.digest].name}" for s in validation if held[s.digest] is not s]:
        notes.append(f"held-out images that are there twice: {some_of(both)}")
    if not test:
        train, test = hold_out(train, TEST_SHARE)
    if not validation:
        train, validation = hold_out(train, VALIDATION_SHARE)
    source = Source(name, tuple(labels), train, validation, test, bool(found["test"]))
    notes += _oddities([each for part in found.values() for each in part])
    return replace(source, notes=tuple(notes), validation_is_given=bool(found["validation"]))


def _oddities(samples: Sequence[Sample]) -> Iterator[str]:
    counts = Counter(each.label for each in samples)
    if alone := [label for label, count in counts.items() if count == 1]:
        yield f"classes of one image, which can't be both learned and scored: {some_of(alone)}"
    spelt = {
        re.sub(r"\W", "", unicodedata.normalize("NFKC", name).casefold()) or name: name
        for name in counts
    }
    if alike := sorted(counts.keys() - spelt.values()):
        yield f"classes whose names differ from another's only in case or marks: {some_of(alike)}"
    last = {each.digest: each for each in samples}
    if torn := [f"{s.name} = {o.name}" for s in samples if (o := last[s.digest]).label != s.label]:
        yield f"the same image is in two classes: {some_of(torn)}"


def _in_classes(images: list[Entry]) -> Iterator[tuple[str, str, Entry]]:
    """Each image's part, and its label if it has one."""
    in_parts = all(part_named(parts[0]) for parts, _ in images if len(parts) > 1)
    for entry in images:
        if len(parts := entry[0]) < 2 + in_parts:
            yield "train", "", entry
        else:
            # macOS stores accents and hamzas apart from their letters.
            label = unicodedata.normalize("NFC", parts[in_parts])
            yield part_named(parts[0]) if in_parts else "train", label, entry


def _read(images: list[tuple[str, str, Entry]], progress: Progress) -> Iterator[tuple[str, Sample]]:
    for done, (part, label, (parts, file)) in enumerate(images, 1):
        yield part, sample("/".join(parts), file, label)
        progress("read images", done, len(images), "")


def _in_tables(
    files: list[Entry], finder: Finder, progress: Progress
) -> Iterator[tuple[str, Sample]]:
    if len(files) > MAX_TABLES:
        raise DataError(f"the data has over {MAX_TABLES} tables: join them, or name one")
    tables = [open_table("/".join(parts[-2:]), file) for parts, file in files]
    narrow = [table for table in tables if table.width < FEWEST_PIXELS]
    if wide := [table for table in tables if table.width >= FEWEST_PIXELS]:
        for table in wide:
            beside = [other for other in narrow if other.part == table.part]
            yield from pixel_samples(table, beside, progress)
        return
    if not (listing := [(t, column) for t in tables if (column := path_column(t)) is not None]):
        raise DataError(
            f"{tables[0].name} has neither image files nor pixels: "
            "give it the columns `path` and `label`, or a column for each pixel"
        )
    for table, column in listing:
        yield from listed_samples(table, column, finder)


def _without_wrappers(entries: list[Entry]) -> list[Entry]:
    """Step into a folder that is alone and holds only folders, as zips often have."""
    while len({parts[0] for parts, _ in entries}) == 1 and all(len(p) > 2 for p, _ in entries):
        if part_named(entries[0][0][0]):
            break
        entries = [(parts[1:], image) for parts, image in entries]
    return entries


def _natural(label: str) -> list[str | int]:
    """Sort `2` before `10`."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d{1,100})", label))]
