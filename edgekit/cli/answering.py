"""What `predict` and `read` share: a line for each image that was named."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from edgekit.cli.output import emit, fail
from edgekit.report.text import printable
from edgekit.runtime.errors import ImageError
from edgekit.runtime.files import read_up_to
from edgekit.runtime.progress import Progress, silent

_MOST_PIPED_MB = 500


def answer_each(
    images: Sequence[str],
    answer: Callable[[str, str | bytes], tuple[dict[str, object], str]],
    json: bool,
) -> int:
    """Print a line for each file, from its record or its text, and return the exit status."""
    failed, began = False, time.monotonic()
    progress: Progress = silent
    with ExitStack() as shown:
        for done, path in enumerate(_files(images)):
            # Not before: rich takes longer to load than a hundred images take to answer.
            if progress is silent and time.monotonic() - began > 1 and _is_watched_alone():
                from edgekit.report.console import showing_progress

                progress = shown.enter_context(showing_progress("images"))
            progress("images", done, 0, f"{done:,} answered")
            try:
                record, text = answer(path, _image_at(path))
            except ImageError as error:
                failed = True
                emit({"path": path, "error": str(error)}) if json else fail(f"{path}: {error}")
                continue
            emit({"path": path} | record) if json else print(printable(path), text, sep="\t")
    return int(failed)


def _is_watched_alone() -> bool:
    """Whether the terminal shows stderr and no answers, not even through a pipe."""
    return sys.stderr.isatty() and stat.S_ISREG(os.fstat(1).st_mode)


def _image_at(path: str) -> str | bytes:
    if path == "-":
        return read_up_to(sys.stdin.buffer, _MOST_PIPED_MB, "stdin")
    if os.path.isdir(path):
        raise ImageError("the folder has no images: check the path")
    return path


def _files(given: Sequence[str]) -> Iterator[str]:
    """A folder stands for its images, or for itself if it has none."""
    from edgekit.runtime.listing import image_files

    for name in given:
        found = image_files(Path(name)) if name and Path(name).is_dir() else iter(())
        yield str(next(found, name))
        yield from map(str, found)
