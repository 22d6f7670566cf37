"""Labelled images for a bench to time and score on, in a form that travels to a device.

They are preprocessed beforehand, so the device needs neither the data set nor its readers.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.runtime import records
from edgekit.runtime.images import Pixels
from edgekit.runtime.preprocess import Preprocessing


@dataclass(frozen=True)
class Truth:
    data: str
    labels: tuple[str, ...]
    unreadable: int
    """Further images, which count as mistakes."""


def save(folder: Path, truth: Truth, pixels: dict[Preprocessing, Pixels]) -> None:
    records.write(folder / "truth.json", truth)
    for preprocessing, images in pixels.items():
        np.save(_file(folder, preprocessing), images)


def load(folder: Path, preprocessing: Preprocessing) -> tuple[Truth, Pixels]:
    images = np.load(_file(folder, preprocessing))
    grey = preprocessing.channels == 1
    return records.read(folder / "truth.json", Truth), images[..., 0] if grey else images


def _file(folder: Path, preprocessing: Preprocessing) -> Path:
    return folder / f"{preprocessing.name}.npy"
