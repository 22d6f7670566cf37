"""Data by name or by path. A new named set is one entry here."""

from collections.abc import Callable
from pathlib import Path

from edgekit.data import folders, generated, ifhcdb, published
from edgekit.data.letters.source import letters
from edgekit.data.samples import Source
from edgekit.runtime.errors import MissingDataError
from edgekit.runtime.progress import Progress, silent

NAMED: dict[str, Callable[[Progress], Source]] = {
    "ahcd": published.ahcd,
    "ahcd-writers": published.ahcd_by_writer,
    "hijja": published.hijja,
    "hijja-28": published.hijja_without_hamza,
    "letters": letters,
    "ifhcdb": ifhcdb.letters,
    "generated": generated.letters,
    "generated-other": generated.other_letters,
}


def open_source(data: str, progress: Progress = silent) -> Source:
    """A name wins over a folder of that name, which is written `./ahcd`."""
    if data in NAMED:
        return NAMED[data](progress)
    path = Path(data).expanduser()
    if not data or not path.exists():
        raise MissingDataError(
            f"there is no data at {data!r}: "
            f"give a folder of class folders, or one of {', '.join(NAMED)}"
        )
    return folders.from_path(path, progress)
