"""A data set as a terminal table, and as a contact sheet."""

import numpy as np
from PIL import Image, ImageDraw

from edgekit.data.samples import Sample
from edgekit.data.survey import EXAMPLES, Survey
from edgekit.report.tables import print_table
from edgekit.report.text import label, preparation
from edgekit.runtime.images import as_png, decode
from edgekit.runtime.names import latin_name
from edgekit.runtime.preprocess import Preprocessing

MAX_ROWS = 100
_UNREADABLE_SHOWN = 20
_CELL, _GAP, _MARGIN, _HEAD = 64, 4, 130, 22


def print_survey(found: Survey) -> None:
    counts = np.array([(each.train, each.validation, each.test) for each in found.classes])
    names = [f"{label(each.label)} " for each in found.classes]
    rows = [*zip(names[:MAX_ROWS], counts, strict=False), ("all", counts.sum(axis=0))]
    notes = [f"Only the first {MAX_ROWS} classes are shown."] if names[MAX_ROWS:] else []
    notes.append(f"They are {preparation(found.preprocessing)}.")
    notes += [f"Note: {problem}." for problem in found.problems]
    notes += [f"Left out {line}" for line in found.unreadable[:_UNREADABLE_SHOWN]]
    if more := found.unreadable[_UNREADABLE_SHOWN:]:
        notes.append(f"Left out {len(more):,} more, which --json lists.")
    if not found.problems and not found.unreadable:
        notes.append("No problem was found.")
    print_table(
        f"{found.data}: {counts.sum():,} images in {len(names):,} classes",
        ("Class", "Train", "Validation", "Test"),
        ((name, *(f"{n:,}" for n in row)) for name, row in rows),
        notes=notes,
    )


def contact_sheet(found: Survey, examples: dict[str, list[Sample]]) -> bytes:
    """A PNG with a row for each class: some images as they are, and then as a model gets them."""
    step, shown = _CELL + _GAP, list(examples)[:MAX_ROWS]
    second = _MARGIN + EXAMPLES * step + 4 * _GAP
    sheet = Image.new("RGB", (second + EXAMPLES * step, _HEAD + len(shown) * step), "#dde3ea")
    pen = ImageDraw.Draw(sheet)
    pen.text((_MARGIN, 5), "As they are stored. Are they upright?", "black")
    pen.text((second, 5), "As a model gets them", "black")
    numbers = {each.label: number for number, each in enumerate(found.classes, 1)}
    for row, name in enumerate(shown):
        y = _HEAD + row * step
        # Pillow's own font has only Latin letters.
        plain = name.isascii() and name.isprintable()
        title = latin_name(name) or (name if plain else f"class {numbers[name]}")
        pen.text((6, y + _CELL // 2 - 6), title[:20], "black")
        for column, each in enumerate(examples[name]):
            sheet.paste(_fitted(decode(each.image, 3, _CELL)[0]), (_MARGIN + column * step, y))
            sheet.paste(_fitted(_input(each, found.preprocessing)), (second + column * step, y))
    return as_png(sheet)


def _input(each: Sample, preprocessing: Preprocessing) -> Image.Image:
    return Image.fromarray(preprocessing.stack([each.image])[0].squeeze())


def _fitted(picture: Image.Image) -> Image.Image:
    small = max(picture.size) <= _CELL
    method = Image.Resampling.NEAREST if small else Image.Resampling.BICUBIC
    wide, high = (max(1, side * _CELL // max(picture.size)) for side in picture.size)
    return picture.resize((wide, high), method)
