"""Find a published archive on disk or download it once, and check its content."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from edgekit.runtime.errors import DataError
from edgekit.runtime.files import cache_folder, file_sha256, replacing, usual_cache
from edgekit.runtime.listing import is_system_name
from edgekit.runtime.progress import Progress

_TIMEOUT_S = 30


def git_blob_id(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Archive:
    folder: str
    file: str
    url: str = ""
    digest: str = ""
    """Empty for an archive that people pack themselves. Its reader checks what is inside."""
    hasher: Callable[[Path], str] = file_sha256
    unpacked: bool = False
    """Whether a folder of its name will do too. Its reader checks what is inside."""


def data_roots() -> list[Path]:
    given = os.environ.get("EDGEKIT_DATA")
    return [*([Path(given).expanduser()] if given else []), usual_cache(), cache_folder()]


@contextmanager
def opened(path: Path) -> Iterator[dict[PurePosixPath, Callable[[], bytes]]]:
    """A reader for each file of a zip or a folder, but for those that systems leave about."""
    with nullcontext() if path.is_dir() else zipfile.ZipFile(path) as zipped:
        readers: dict[str, Callable[[], bytes]]
        if zipped:
            readers = {name: partial(zipped.read, name) for name in zipped.namelist()}
        else:
            readers = {p.relative_to(path).as_posix(): p.read_bytes for p in path.rglob("*.*")}
        files = {PurePosixPath(name): read for name, read in readers.items()}
        yield {name: files[name] for name in files if not any(map(is_system_name, name.parts))}


def obtain(archives: Sequence[Archive], progress: Progress) -> tuple[Archive, Path]:
    """Return the first of `archives` that is on disk, or else download the first."""
    roots = data_roots()
    for root in roots:
        for archive in archives:
            path = root / archive.folder / archive.file
            if archive.unpacked and path.with_suffix("").is_dir() and not path.is_file():
                return archive, path.with_suffix("")
            if path.is_file():
                if not _is_intact(archive, path):
                    raise DataError(
                        f"{path} is not the published file (its content differs): "
                        "delete it, and edgekit will download it"
                    )
                return archive, path
    if not archives[0].url:
        raise DataError(
            f"this needs {roots[0] / archives[0].folder / archives[0].file}: put it there"
        )
    return archives[0], _download(archives[0], roots[0], progress)


def _is_intact(archive: Archive, path: Path) -> bool:
    return archive.hasher(path) == archive.digest if archive.digest else zipfile.is_zipfile(path)


def _download(archive: Archive, root: Path, progress: Progress) -> Path:
    import pooch

    target = cache_folder() / archive.folder / archive.file
    by_hand = (
        f'fetch {archive.url} elsewhere and save it as "{root / archive.folder / archive.file}"'
    )
    bar = _Bar(f"download {archive.folder}", progress)
    with replacing(target) as draft:
        try:
            download = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=_TIMEOUT_S)
            download(archive.url, str(draft), None)
        except OSError as error:
            cause = type(error).__name__
            raise DataError(f"can't download {archive.folder} ({cause}): {by_hand}") from None
        if not _is_intact(archive, draft):
            raise DataError(f"the download of {archive.folder} has the wrong content: {by_hand}")
    return target


@dataclass
class _Bar:
    """The part of tqdm's interface that pooch drives."""

    task: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, step: int) -> None:
        self.done = min(self.done + step, self.total)
        self.progress(self.task, self.done, self.total, f"{self.done / 1e6:.1f} MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
