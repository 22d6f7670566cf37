"""A user's own copy of IFHCDB. Its class numbers mean what the user's mapping file says."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from edgekit.data.archives import data_roots
from edgekit.data.folders import from_path, split_parts
from edgekit.data.samples import Source
from edgekit.runtime.errors import DataError, MissingDataError
from edgekit.runtime.files import read_text
from edgekit.runtime.names import latin_name
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import Progress

MAPPING = "classes.csv"
_MAX_MB = 0.1
_CLASS = re.compile(r"(?:class\W*)?(\d{1,6})", re.IGNORECASE)
_NUMBER = re.compile(r"(\d{1,6})(?:\.0*)?")


def letters(progress: Progress) -> Source:
    folders = [root / "ifhcdb" for root in data_roots()]
    if not (folder := next((each for each in folders if each.is_dir()), None)):
        raise MissingDataError(
            "IFHCDB is given out by its authors alone: put your copy's Train and Test folders, "
            f"and a {MAPPING}, in {folders[0]}"
        )
    letter_of = read_mapping(folder / MAPPING)
    numbered = from_path(folder, progress, with_tables=False)
    numbers = {label: _CLASS.fullmatch(label) for label in numbered.labels}
    if not numbered.test_is_given or not all(numbers.values()):
        raise DataError(f"{folder} must hold Train/Class N and Test/Class N: move them there")
    found = {label: int(match[1]) for label, match in numbers.items() if match}
    for number in sorted(letter_of.keys() - found.values()):
        raise DataError(f"{folder / MAPPING} names class {number}, which has no images: check it")
    names = {label: letter_of[number] for label, number in found.items() if number in letter_of}
    parts = {
        "train": [*numbered.train, *numbered.validation],
        "validation": [],
        "test": numbered.test,
    }
    kept = {
        name: [each._replace(label=names[each.label]) for each in part if each.label in names]
        for name, part in parts.items()
    }
    notes = list(numbered.notes)
    if unmapped := len(found) - len(names):
        notes.append(f"classes that {MAPPING} doesn't name are left out: {unmapped}")
    credit = "IFHCDB, by Mozaffari, Faez, Faradji, Ziaratban and Golzan (2006)"
    source = split_parts("ifhcdb", kept, notes)
    return replace(source, preprocessing=Preprocessing("ink", 32), credit=credit)


def read_mapping(path: Path) -> dict[int, str]:
    """A line for each class to use: its number and its letter. A header may come first."""
    example = "give it a line such as 1,ا for each class to use"
    if not path.is_file():
        raise DataError(f"{path} must say which letter each class is: {example}")
    mapping: dict[int, str] = {}
    for row, line in enumerate(read_text(path, _MAX_MB).splitlines(), 1):
        # This also turns a letter's joined shapes into the letter, and drops direction marks.
        seen = (c for c in unicodedata.normalize("NFKC", line) if unicodedata.category(c) != "Cf")
        cells = re.findall(r'[^\s,;"]+', re.sub(r"(?i)class\W*(?=\d)", "", "".join(seen)))
        numbers = [int(match[1]) for cell in cells if (match := _NUMBER.fullmatch(cell))]
        named = [cell for cell in cells if latin_name(cell)]
        if not cells or not (mapping or numbers or named):
            continue
        if len(numbers) != 1 or len(named) != 1:
            raise DataError(f"line {row} of {path} is not a number and an Arabic letter: {example}")
        if mapping.setdefault(numbers[0], named[0]) != named[0]:
            raise DataError(f"line {row} of {path} gives its class a second letter: keep one")
    if not mapping:
        raise DataError(f"{path} names no class: {example}, and save it as CSV UTF-8")
    return mapping
