"""The images and tables below a folder or in a zip. Nothing is read before it is needed."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias

from edgekit.runtime.errors import DataError
from edgekit.runtime.listing import image_names, is_image_name, is_system_name

MAX_IMAGES = 2_000_000
MAX_UNZIPPED_BYTES = 200 * 10**9
MAX_IMAGE_BYTES = 500 * 10**6
_UTF8_NAME_FLAG = 0x800
_ZIP64_END_BYTES = 98
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError, EOFError)


@dataclass(frozen=True)
class Zipped:
    archive: zipfile.ZipFile
    member: zipfile.ZipInfo

    def open(self) -> IO[bytes]:
        try:
            return self.archive.open(self.member)
        except _ZIP_ERRORS as error:
            raise _unreadable(self.archive.filename, error) from None

    def read_bytes(self) -> bytes:
        if self.member.file_size > MAX_IMAGE_BYTES:
            raise DataError(f"{self.member.filename} is over 500 MB: take it out of the zip")
        try:
            return self.archive.read(self.member)
        except _ZIP_ERRORS as error:
            raise _unreadable(self.archive.filename, error) from None


File: TypeAlias = str | Zipped
"""A path is text: there may be millions, and a `Path` takes far more memory."""
Entry: TypeAlias = tuple[tuple[str, ...], File]
"""A file's path below the data's root, and the file."""


def is_table_name(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv")) and not is_system_name(name)


def images_in(folder: Path) -> Iterator[Entry]:
    if len(listed := list(islice(image_names(folder), MAX_IMAGES + 1))) > MAX_IMAGES:
        raise DataError(f"{folder} has over {MAX_IMAGES:,} images: use a part of it")
    for names in listed:
        path = os.path.join(folder, *names)
        if not path.isascii():  # names are UTF-8, whatever the locale
            names = tuple(os.fsencode(name).decode(errors="replace") for name in names)
        yield names, path


def images_and_tables(path: Path) -> tuple[list[Entry], list[Entry]]:
    if path.is_dir():
        images = list(images_in(path))
        near = (file for depth in ("", "*/") for file in path.glob(f"{depth}*.[cCtT][sS][vV]"))
        tables: list[Entry] = [(file.relative_to(path).parts, str(file)) for file in sorted(near)]
        return images, [table for table in tables if not any(map(is_system_name, table[0]))]
    entries = list(_in_zip(path))
    return (
        [entry for entry in entries if is_image_name(entry[0][-1])],
        [entry for entry in entries if is_table_name(entry[0][-1])],
    )


def lines_of(file: File) -> Iterator[str]:
    try:
        with (
            open(file, "rb") if isinstance(file, str) else file.open() as stored,
            io.TextIOWrapper(stored, "utf-8-sig", newline="") as text,
        ):
            # No line of a table is this long, so a file that is none can't fill the memory.
            yield from iter(lambda: text.readline(2**25), "")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _unreadable("the table's zip", error) from None


def _in_zip(path: Path) -> Iterator[Entry]:
    too_large = DataError(f"{path} is too large to read as a zip: unpack it first")
    if path.is_file() and _declared_members(path) > MAX_IMAGES:
        raise too_large
    try:
        archive = zipfile.ZipFile(path)  # it stays open for as long as a member is held
        members = archive.infolist()
        if len(members) > MAX_IMAGES or sum(m.file_size for m in members) > MAX_UNZIPPED_BYTES:
            raise too_large
        for member in sorted(members, key=lambda m: m.filename):
            parts = PurePosixPath(_member_name(member).replace("\\", "/")).parts
            if parts and not member.is_dir() and not any(map(is_system_name, parts)):
                yield parts, Zipped(archive, member)
    except _ZIP_ERRORS as error:
        raise _unreadable(path, error) from None


def _declared_members(path: Path) -> int:
    """From the end record of a large zip. `zipfile` tells only once it has parsed every member."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _ZIP64_END_BYTES))
        end = file.read(_ZIP64_END_BYTES)
    return int.from_bytes(end[32:40], "little") if end.startswith(b"PK\6\6") else 0


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and `zipfile` then reads them as cp437."""
    if member.flag_bits & _UTF8_NAME_FLAG:
        return member.filename
    return member.filename.encode("cp437").decode()


def _unreadable(path: object, error: Exception) -> DataError:
    return DataError(
        f"{path} can't be read as a zip ({error}): give a folder of class folders, or a CSV"
    )
