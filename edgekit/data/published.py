"""The two published sets of handwritten Arabic letters: AHCD and Hijja."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from edgekit.data.archives import Archive, git_blob_id, obtain, opened
from edgekit.data.samples import TEST_SHARE, VALIDATION_SHARE, Sample, Source, hold_out, sample
from edgekit.runtime.errors import DataError
from edgekit.runtime.files import cache_folder, file_sha256, replacing
from edgekit.runtime.images import read_pixels
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import Progress

Arrays: TypeAlias = dict[str, NDArray[Any]]
Files: TypeAlias = dict[PurePosixPath, Callable[[], bytes]]

LETTERS = tuple("ابتثجحخدذرزسشصضطظعغفقكلمنهوي")
HIJJA_LETTERS = (*LETTERS, "ء")
_INK = Preprocessing("ink", 32)
_AHCD_CREDIT = "AHCD, by Ahmed El-Sawy, Mohamed Loey and Hazem El-Bakry (2017)"
_AHCD_WRITERS = 60
_HIJJA_ROWS = {"train": 37_933, "test": 9_501}
_GITHUB = "https://raw.githubusercontent.com"
_AHCD_FILE = "Arabic Handwritten Characters Dataset CSV.zip"

AHCD = Archive(
    "ahcd",
    _AHCD_FILE,
    f"{_GITHUB}/mloey/Arabic-Handwritten-Characters-Dataset/"
    f"13dd6509a70442d5cb81a687c4dbb28d5de78882/{quote(_AHCD_FILE)}",
    "3dcf2ed8f57a5914078929a53a6302aeb1b065ffec5f0dd92b3b463a121d0161",
)
HIJJA_TABLES = Archive(
    "hijja",
    "CSV.zip",
    f"{_GITHUB}/israksu/Hijja2/96559391f948dcba51905b5400a1fa1eb18ad414/CSV.zip",
    "0744eb4af32e8ae4f1a5fbca25c4992fecc42d84",
    git_blob_id,
    unpacked=True,
)
HIJJA_PICTURES = Archive("hijja", "Hijja2.zip", unpacked=True)
_HIJJA_PICTURES_DIGEST = "463d740de11cc2b0f5136def3497ee57e10ff7f27000eda99914326e719f9f44"


def ahcd(progress: Progress) -> Source:
    arrays = _decoded(obtain([AHCD], progress)[1], _read_ahcd)
    train, validation = hold_out(_samples(arrays, "train"), VALIDATION_SHARE)
    test = _samples(arrays, "test")
    return Source("ahcd", LETTERS, train, validation, test, True, _INK, _AHCD_CREDIT)


def ahcd_by_writer(progress: Progress) -> Source:
    """Each of AHCD's two tables is 60 equal blocks, and a block's number goes with one hand."""
    arrays = _decoded(obtain([AHCD], progress)[1], _read_ahcd)
    train: list[Sample] = []
    validation: list[Sample] = []
    test: list[Sample] = []
    for samples in (_samples(arrays, "train"), _samples(arrays, "test")):
        for row, each in enumerate(samples):
            writer = row * _AHCD_WRITERS // len(samples)
            (test if writer % 5 == 4 else validation if writer % 10 == 2 else train).append(each)
    note = "42 writers train, 6 validate and 12 test. A writer is a block of AHCD's rows"
    return Source(
        "ahcd-writers", LETTERS, train, validation, test, True, _INK, _AHCD_CREDIT, (note,)
    )


def hijja(progress: Progress) -> Source:
    archive, path = obtain([HIJJA_TABLES, HIJJA_PICTURES], progress)
    notes: tuple[str, ...] = ()
    if archive is HIJJA_TABLES:
        arrays = _decoded(path, _read_hijja_tables)
        train, test = _samples(arrays, "train"), _samples(arrays, "test")
    else:
        arrays = _decoded(path, lambda files: _read_hijja_pictures(files, progress))
        train, test = hold_out(_samples(arrays, "all"), TEST_SHARE)
        notes = ("20% of each letter is held out: Hijja's protocol, but not its official split",)
    train, validation = hold_out(train, VALIDATION_SHARE)
    credit = "Hijja, by Najwa Altwaijry and Isra Al-Turaiki"
    return Source("hijja", HIJJA_LETTERS, train, validation, test, True, _INK, credit, notes)


def hijja_without_hamza(progress: Progress) -> Source:
    whole = hijja(progress)
    train, validation, test = (
        [each for each in part if each.label in LETTERS]
        for part in (whole.train, whole.validation, whole.test)
    )
    return replace(
        whole, name="hijja-28", labels=LETTERS, train=train, validation=validation, test=test
    )


def hijja_forms(progress: Progress) -> dict[bytes, str]:
    """The folder of each image's positional form, such as `2.3`, by the image's digest."""
    _, path = obtain([HIJJA_PICTURES], progress)
    with opened(path) as files:
        names = sorted(name.parts[-3:] for name in files if name.suffix == ".png")
    samples = _samples(_decoded(path, lambda files: _read_hijja_pictures(files, progress)), "all")
    return {each.digest: parts[1] for each, parts in zip(samples, names, strict=True)}


def _read_ahcd(files: Files) -> Arrays:
    arrays = {}
    for part, rows in (("train", 13440), ("test", 3360)):
        images = _table(files, f"csv{part.title()}Images {rows}x1024.csv", (rows, 1024))
        arrays[part] = images.reshape(-1, 32, 32).transpose(0, 2, 1).copy()  # stored by column
        arrays[f"{part}_letters"] = _table(files, f"csv{part.title()}Label {rows}x1.csv", (rows,))
    return arrays


def _read_hijja_tables(files: Files) -> Arrays:
    arrays = {}
    for part, rows in _HIJJA_ROWS.items():
        arrays[part] = _table(files, f"X_{part}.csv", (rows, 1024), header=True).reshape(-1, 32, 32)
        arrays[f"{part}_letters"] = letters = _table(files, f"y_{part}.csv", (rows,), header=True)
        if not 1 <= letters.min() <= letters.max() <= len(HIJJA_LETTERS):
            raise ValueError(f"y_{part}.csv has labels outside 1 to {len(HIJJA_LETTERS)}")
    return arrays


def _read_hijja_pictures(files: Files, progress: Progress) -> Arrays:
    pictures = sorted((n.parts[-3:], read()) for n, read in files.items() if n.suffix == ".png")
    digest = hashlib.sha256(b"".join("/".join(parts).encode() + png for parts, png in pictures))
    if digest.hexdigest() != _HIJJA_PICTURES_DIGEST:
        raise ValueError("it doesn't hold just Hijja's 47,434 pictures")
    images = np.empty((len(pictures), 32, 32), np.uint8)
    for index, (_, png) in enumerate(pictures):
        images[index] = read_pixels(png, 1, 32)
        progress("decode hijja", index + 1, len(pictures), "")
    # Only the number in `26 ha` tells the letter: `6 ha` is another one.
    letters = [int(parts[0].split()[0]) for parts, _ in pictures]
    return {"all": images, "all_letters": np.array(letters, np.uint8)}


def _table(
    files: Files, file: str, shape: tuple[int, ...], header: bool = False
) -> NDArray[np.uint8]:
    if not (read := next((files[name] for name in files if name.name == file), None)):
        raise ValueError(f"it has no {file}")
    table = np.loadtxt(io.BytesIO(read()), np.float32, delimiter=",", skiprows=int(header))
    if table.shape != shape:
        raise ValueError(f"{file} has the shape {table.shape}, not {shape}")
    return table.astype(np.uint8)


def _decoded(path: Path, read: Callable[[Files], Arrays]) -> Arrays:
    """What `read` makes of a zip or a folder. Only a zip is quick to know again, and so cached."""
    cached = (
        cache_folder() / "decoded" / f"{file_sha256(path)[:32]}.npz" if path.is_file() else None
    )
    if cached:
        unusable = contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile)
        with unusable, cached.open("rb") as file:
            return dict(np.load(file))
    try:
        with opened(path) as files:
            arrays = read(files)
    except ValueError as error:
        raise DataError(
            f"{path} is not as published ({error}): move it, and edgekit will download the data"
        ) from None
    if cached:
        with contextlib.suppress(OSError), replacing(cached) as draft, draft.open("wb") as out:
            np.savez(out, allow_pickle=False, **arrays)
    return arrays


def _samples(arrays: Arrays, part: str) -> list[Sample]:
    rows = zip(arrays[part], arrays[f"{part}_letters"].tolist(), strict=True)
    return [
        sample(f"{part} row {row}", image, HIJJA_LETTERS[number - 1])
        for row, (image, number) in enumerate(rows)
    ]
