"""A user's own copy of IFN/ENIT: Tunisian town names, each with its text in a `.tru` file."""

import re
from pathlib import Path

from edgekit.data.archives import data_roots
from edgekit.data.samples import Sample, sample
from edgekit.runtime.errors import DataError, MissingDataError
from edgekit.runtime.listing import is_system_name
from edgekit.runtime.progress import Progress

NAME = "ifnenit"
_MOST_BYTES = 100_000


def truth_files(data: str) -> list[Path]:
    """Of the named copy, or below a path such as its `set_e`. None if that is other data."""
    folders = [root / NAME for root in data_roots()] if data == NAME else [Path(data).expanduser()]
    for folder in folders:
        found = (file for depth in range(3) for file in folder.glob("*/" * depth + "tru/*.tru"))
        if files := sorted(file for file in found if not is_system_name(file.name)):
            return files
    if data == NAME:
        raise MissingDataError(
            f"IFN/ENIT is licensed by its authors: put your copy's data folder in {folders[0]}"
        )
    return []


def words(files: list[Path], progress: Progress) -> list[Sample]:
    samples = []
    for done, file in enumerate(files, 1):
        with file.open(encoding="cp1256") as text:
            label = re.search(r"^LBL:.*\bAW1:([^;\n]+)", text.read(_MOST_BYTES), re.MULTILINE)
        if not label or "ط§" in label[1]:  # which is how an alef in UTF-8 reads
            raise DataError(f"{file} has no AW1 in cp1256 text: copy it from IFN/ENIT again")
        images = (file.parent.parent / kind / f"{file.stem}.{kind}" for kind in ("tif", "bmp"))
        image = next((str(each) for each in images if each.is_file()), None)
        samples.append(sample(file.stem, image, label[1].strip()))
        progress("read labels", done, len(files), "")
    return samples
