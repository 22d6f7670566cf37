"""Folders that edgekit made, each with a record of its files: releases and environments."""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from edgekit.remote.agent.wire import RefusalError

FORMAT = 1
RECORD = "edgekit-record.json"


class Tree(NamedTuple):
    path: Path
    record: dict[str, Any]
    """`digest` stands for its content. `sizes` lists every file, and `sums` those to hash."""

    def is_intact(self) -> bool:
        """A file with no checksum may have grown: people add their own CA to certifi's list."""
        try:
            sizes, sums = self.record["sizes"].items(), self.record["sums"].items()
            return all((self.path / file).lstat().st_size >= size for file, size in sizes) and all(
                file_sha256(self.path / file) == digest for file, digest in sums
            )
        except OSError:
            return False

    def remove(self) -> None:
        """Delete what the record lists. Anything else in the folder is someone's, and stays."""
        files = [self.path / file for file in self.record["sizes"]]
        folders = {folder for file in files for folder in file.parents}
        folders = {folder for folder in folders if folder.is_relative_to(self.path)}
        own = {folder for folder in folders if folder.resolve() == folder}  # none through a link
        for file in files:
            if file.parent in own and not file.is_dir():
                file.unlink(missing_ok=True)
        for folder in sorted(own, reverse=True):
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            if folder == self.path:
                (folder / RECORD).unlink()  # last, so that a removal cut short is taken up again
            with contextlib.suppress(OSError):
                folder.rmdir()


def find(parent: Path) -> Iterator[Tree]:
    """The trees in `parent`. A user's copy or link is not among them: its name differs."""
    for path in sorted(parent.glob(f"*/{RECORD}")):
        try:
            record = json.loads(path.read_bytes())
            if record["format"] > FORMAT:
                raise RefusalError(f"{path.parent} is from a newer edgekit: upgrade this one")
            if record["id"] == path.parent.name and not path.parent.is_symlink():
                yield Tree(path.parent, record)
        except (OSError, ValueError, KeyError, TypeError):
            continue


def seal(draft: Path, parent: Path, name: str, record: dict[str, Any]) -> Tree:
    """Record `draft`'s files, put them on disk for good, and only then move it into `parent`."""
    parent.mkdir(exist_ok=True)
    target, count = parent / name, 1
    while os.path.lexists(target):
        count += 1
        target = parent / f"{name}-{count}"
    sizes = {
        path.relative_to(draft).as_posix(): path.lstat().st_size
        for path in draft.rglob("*")
        if not path.is_dir() and path.parent.name != "__pycache__"
    }
    record = {"format": FORMAT, "id": target.name, "sums": {}, **record, "sizes": sizes}
    (draft / RECORD).write_text(json.dumps(record))
    # Together, they share the journal's commits. In turn, they take ten times as long.
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(flush, (p for p in (*draft.rglob("*"), draft) if not p.is_symlink())))
    draft.rename(target)
    flush(parent)
    return Tree(target, record)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_sha256(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{64}", name))
