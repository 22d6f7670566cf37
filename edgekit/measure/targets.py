"""From what the user named to targets on this machine, with labelled images if they gave data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgekit.data.samples import Source
from edgekit.measure import images
from edgekit.measure.jobs import Target
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.errors import DataError, EdgekitError, ImageError
from edgekit.runtime.progress import Progress
from edgekit.select.evaluation import choose_samples


def find_targets(names: Sequence[str]) -> list[Target]:
    """With no name, the default bundle."""
    targets = []
    for name in names:
        path = Path(name).expanduser()
        if (file := Target(name, str(path.absolute()))).file_backend:
            if not path.is_file():
                raise EdgekitError(f"there is no file {name}: check the path")
            targets.append(file)
        else:
            targets.append(Target(name, str(Bundle.open(name).folder)))
    if not names:
        folder = Bundle.open().folder
        targets.append(Target(folder.name, str(folder)))
    return targets


def with_images(target: Target, source: Source, folder: Path, progress: Progress) -> Target:
    """Prepare in `folder` the images that `eval` would score this bundle on."""
    if target.file_backend:
        raise DataError(f"{target.name} has no labels to score --data with: give a bundle")
    manifest = Bundle.open(target.path).manifest
    samples = choose_samples(source, manifest).samples
    contents = {model.preprocessing: bytearray() for model in manifest.models.values()}
    labels = []
    for done, each in enumerate(samples, 1):
        progress("prepare images", done, len(samples), "")
        try:
            prepared = [preprocessing.apply(each.image) for preprocessing in contents]
        except ImageError:
            continue
        labels.append(each.label)
        for content, pixels in zip(contents.values(), prepared, strict=True):
            content += pixels
    if not labels:
        raise DataError(f"no image of {source.name} can be read: `edgekit eval` says why")
    arrays = {p: np.frombuffer(c, np.uint8).reshape(-1, *p.shape) for p, c in contents.items()}
    images.save(
        folder, images.Truth(source.name, tuple(labels), len(samples) - len(labels)), arrays
    )
    return Target(target.name, target.path, str(folder))
