"""Labelled images as they were found, and how they are split."""

import contextlib
import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from edgekit.data.tree import File, Zipped
from edgekit.runtime.errors import ImageError
from edgekit.runtime.files import file_sha256
from edgekit.runtime.images import Pixels
from edgekit.runtime.preprocess import Preprocessing

VALIDATION_SHARE = 0.1
TEST_SHARE = 0.2
_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Sample(NamedTuple):
    name: str
    stored: File | bytes | Pixels | None
    """None for a file that is missing."""
    label: str
    digest: bytes
    """A hash of the image as it is stored."""

    @property
    def image(self) -> str | bytes | Pixels:
        if self.stored is None:
            raise ImageError("no such file: check the path")
        return self.stored.read_bytes() if isinstance(self.stored, Zipped) else self.stored


def sample(name: str, stored: File | bytes | Pixels | None, label: str) -> Sample:
    content = name.encode()  # for a file that can't be read, which is reported when it is used
    if isinstance(stored, str):
        with contextlib.suppress(OSError):
            return Sample(name, stored, label, bytes.fromhex(file_sha256(stored)))
    elif stored is not None:
        content = stored.read_bytes() if isinstance(stored, Zipped) else bytes(stored)
    return Sample(name, stored, label, hashlib.sha256(content).digest())


def part_named(word: str) -> str:
    """`train`, `validation` or `test` for any usual name of those, or else nothing."""
    return _PARTS.get(word.lower(), "")


@dataclass(frozen=True)
class Source:
    name: str
    labels: tuple[str, ...]
    train: Sequence[Sample]
    validation: Sequence[Sample]
    test: Sequence[Sample]
    test_is_given: bool = True
    """False where edgekit held the test images out itself."""
    preprocessing: Preprocessing | None = None
    """What suits these images, where that is known."""
    credit: str = ""
    notes: tuple[str, ...] = ()
    validation_is_given: bool = False
    drawn: frozenset[bytes] = frozenset()
    """The digests of the training images that edgekit added."""

    @property
    def parts(self) -> tuple[Sequence[Sample], ...]:
        return self.train, self.validation, self.test

    @cached_property
    def split_id(self) -> str:
        """Equal for two sources only if each part has the same images with the same labels."""
        digest = hashlib.sha256()
        for part in self.parts:
            digest.update(b"".join(s.digest + s.label.encode() for s in in_order(part)) + b"\0")
        return digest.hexdigest()[:16]


def in_order(samples: Sequence[Sample]) -> list[Sample]:
    """A shuffled order that depends on content alone: not on names, seeds or the file system."""
    return sorted(samples, key=lambda s: (s.digest, s.label))


def hold_out(samples: Sequence[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Split into (kept, held), holding `ceil(share * n)` of each label.

    Copies of one image stay on one side, and every label keeps at least one image.
    """
    by_label = defaultdict(list)
    for each in in_order(samples):
        by_label[each.label].append(each.digest)
    held = set()
    for digests in by_label.values():
        held |= set(digests[: math.ceil(round(share * len(digests), 6))]) - {digests[-1]}
    return [s for s in samples if s.digest not in held], [s for s in samples if s.digest in held]
