"""Arrays that are built row by row, and that move to a file once they are large."""

import tempfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgekit.runtime.files import cache_folder

IN_MEMORY_BYTES = 2**28


class Spool:
    def __init__(self) -> None:
        self._held = bytearray()
        self._file: IO[bytes] | None = None

    def add(self, content: bytes) -> None:
        self._held += content
        if len(self._held) > (IN_MEMORY_BYTES // 64 if self._file else IN_MEMORY_BYTES):
            if not self._file:
                # Not the system's temporary folder, which may itself be in memory.
                cache_folder().mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
            self._file.write(self._held)
            self._held = bytearray()

    def array(self, row: tuple[int, ...], dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """All that was added. The file has no name, and goes when the array does."""
        if not self._file:
            return np.frombuffer(self._held, dtype).reshape(-1, *row)
        with self._file as file:
            file.write(self._held)
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+")).reshape(-1, *row)


def spooled(pieces: Iterable[bytes], row: tuple[int, ...]) -> NDArray[np.uint8]:
    spool = Spool()
    for piece in pieces:
        spool.add(piece)
    return spool.array(row)
