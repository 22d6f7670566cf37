"""Write files and folders so that a crash leaves the old one or the new one, never half of one."""

import hashlib
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import IO

from edgekit.runtime.errors import DataError


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_up_to(file: IO[bytes], most_mb: float, name: str) -> bytes:
    """A pipe has no size to look at first, and may never end."""
    content = bytearray()
    while len(content) <= most_mb * 1e6:
        if not (more := file.read(2**18)):
            return bytes(content)
        content += more
    raise DataError(f"{name} is over {most_mb:g} MB: check that it is the right file")


def read_text(path: Path, most_mb: float) -> str:
    """A user's text file, which may be a pipe."""
    with path.open("rb") as file:
        content = read_up_to(file, most_mb, str(path))
    with suppress(UnicodeError):
        if "\0" not in (text := io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()):
            return text
    raise DataError(f"{path} is not UTF-8 text: save it as UTF-8")


def usual_cache() -> Path:
    if chosen := os.environ.get("EDGEKIT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "edgekit"


def cache_folder() -> Path:
    """Where downloads and decoded data are kept. All of it can be made again."""
    folder = usual_cache()
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    is_usable = os.access(nearest, os.W_OK) and nearest.is_dir() and folder.parts[:1] != ("~",)
    return folder if is_usable or os.environ.get("EDGEKIT_CACHE") else _passing_cache()


@cache
def _passing_cache() -> Path:
    """For a home that is read-only or missing. It goes when this process ends."""
    import atexit
    import tempfile

    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="edgekit-"), True)
    return Path(folder)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at. It takes `target`'s place if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    try:
        yield draft
        _flush(draft)
        if draft.is_dir() and target.is_dir():
            # A folder can't be renamed over another, so the old one steps aside first.
            old = target.rename(draft.with_suffix(".old"))
            draft.rename(target)
            shutil.rmtree(old)
        else:
            draft.replace(target)
    except OSError as error:
        if str(error.filename).startswith(str(draft)):  # a name that the user doesn't know
            error.filename = str(target)
        raise
    finally:
        if draft.exists():
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_bytes(target: Path, content: bytes) -> None:
    with replacing(target) as draft:
        draft.write_bytes(content)


def numbered(path: Path) -> Iterator[Path]:
    """`a.png`, `a-2.png` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _flush(path: Path) -> None:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
