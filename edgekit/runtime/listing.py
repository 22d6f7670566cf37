"""Which files are images, and finding them below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

# AVIF can't be read, but an error is better than passing over a photo in silence.
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".heic", ".heif", ".avif"),
)


def is_system_name(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def holds_files(folder: Path) -> bool:
    """Whether it is there, with more than what systems leave about."""
    return folder.exists() and not all(is_system_name(path.name) for path in folder.iterdir())


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not is_system_name(name)


def image_files(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Every image below `folder`, in name order. Links are followed, but not in a circle."""
    root = Path(folder)
    return (root.joinpath(*names) for names in image_names(root))


def image_names(
    folder: Path, _names: tuple[str, ...] = (), _above: frozenset[Path] = frozenset()
) -> Iterator[tuple[str, ...]]:
    """As `image_files`, but as the names that lead to each, which cost far less."""
    if (real := folder.resolve()) in _above:
        return
    with os.scandir(folder) as scan:
        # Names alone, with a mark on folders, take the least memory.
        names = sorted(entry.name + "\0" * entry.is_dir() for entry in scan)
    for name in names:
        if name.endswith("\0") and not is_system_name(name[:-1]):
            yield from image_names(folder / name[:-1], (*_names, name[:-1]), _above | {real})
        elif is_image_name(name):
            yield *_names, name
