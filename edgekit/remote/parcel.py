"""What a board needs for one job, listed by checksum so that only what is new is sent."""

import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

from edgekit.remote.facts import Facts
from edgekit.runtime.bundle import MANIFEST, Bundle
from edgekit.runtime.files import file_sha256, sha256

Content: TypeAlias = Path | bytes

_PACKAGE = Path(__file__).parent.parent
_CHUNK = 2**20


class Parcel:
    def __init__(self, facts: Facts, wheels: Sequence[Path], files: Mapping[str, Content]) -> None:
        self._contents: dict[str, Content] = {}
        self.sizes: dict[str, int] = {}
        paths = [*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.html")]
        code = {f"edgekit/{path.relative_to(_PACKAGE).as_posix()}": path for path in paths}
        sums = {file: self._add(content) for file, content in sorted({**code, **files}.items())}
        wheel_sums = [self._add(wheel) for wheel in wheels]
        env_digest = _digest(wheel_sums)
        self.digest = _digest(sums, env_digest, facts.interpreter, facts.python_minor)
        self.listing = {
            "digest": self.digest,
            "env_digest": env_digest,
            "sums": sums,
            "wheels": wheel_sums,
            "sizes": self.sizes,
            "unpacked_bytes": sum(map(_unpacked_bytes, wheels)),
        }

    def chunks(self, digest: str) -> Iterator[tuple[bytes, bool]]:
        """Each piece of a file, and whether it is the last."""
        content = self._contents[digest]
        with content.open("rb") if isinstance(content, Path) else BytesIO(content) as file:
            while len(chunk := file.read(_CHUNK)) == _CHUNK:
                yield chunk, False
            yield chunk, True

    def _add(self, content: Content) -> str:
        if isinstance(content, Path):
            digest, size = file_sha256(content), content.stat().st_size
        else:
            digest, size = sha256(content), len(content)
        self._contents[digest], self.sizes[digest] = content, size
        return digest


def bundle_files(bundle: Bundle, under: str) -> dict[str, Content]:
    """A bundle's files, once each has passed its checksum here."""
    for file in bundle.manifest.files:
        bundle.read(file)
    return {f"{under}/{file}": bundle.folder / file for file in (MANIFEST, *bundle.manifest.files)}


def _digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode())


def _unpacked_bytes(wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as zipped:
        return sum(member.file_size + 4096 for member in zipped.infolist())
