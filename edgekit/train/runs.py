"""A run folder on disk, as `docs/formats.md` describes it. Nothing here needs torch."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from edgekit.data.dataset import Dataset, Split
from edgekit.data.spool import spooled
from edgekit.runtime import records
from edgekit.runtime.errors import EdgekitError, briefly
from edgekit.runtime.files import replacing, sha256
from edgekit.runtime.images import Pixels
from edgekit.runtime.listing import holds_files
from edgekit.runtime.manifest import DataCard, Scores
from edgekit.runtime.preprocess import Preprocessing
from edgekit.train.settings import Settings

FORMAT = 1
_CALIBRATION_IMAGES = 512


@dataclass(frozen=True)
class RunCard:
    format: int
    labels: tuple[str, ...]
    data: DataCard


@dataclass(frozen=True)
class Epoch:
    loss: float
    validation_accuracy: float
    seconds: float


@dataclass(frozen=True)
class Result:
    scores: Scores
    parameters: int
    weights_sha256: str
    history: tuple[Epoch, ...]
    folds: tuple[tuple[Epoch, ...], ...] = ()
    """Each fold's history, scored on the training images that it held out."""

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for history in self.folds or [self.history] for epoch in history)


def best_epoch(history: Sequence[Epoch]) -> int:
    """From 1. Of equals the latest, which is the more settled."""
    return max((epoch.validation_accuracy, number) for number, epoch in enumerate(history, 1))[1]


def best_fold(folds: Sequence[Sequence[Epoch]]) -> int:
    """From 0."""
    scores = [max(epoch.validation_accuracy for epoch in history) for history in folds]
    return scores.index(max(scores))


class HeldOut(NamedTuple):
    calibration: Pixels
    """Training images, for quantisation to find each tensor's range on."""
    validation: Split
    test: Split


@dataclass(frozen=True)
class TrainedModel:
    folder: Path
    run: RunCard
    settings: Settings
    result: Result

    @property
    def name(self) -> str:
        return self.folder.name

    def weights(self) -> bytes:
        path = self.folder / "weights.pt"
        if sha256(content := path.read_bytes()) != self.result.weights_sha256:
            raise EdgekitError(f"{path} is damaged (its checksum differs): copy or train it again")
        return content

    def predictions(self, part: str) -> NDArray[np.float32]:
        with _arrays_in(self.folder / "predictions.npz") as arrays:
            answers: NDArray[np.float32] = arrays[part]
            if answers.shape[1] != len(self.run.labels):
                raise ValueError("it doesn't fit the run's labels")
        return answers

    def held_out(self) -> HeldOut:
        with _arrays_in(_images_file(self.folder.parent, self.settings.preprocessing)) as arrays:
            parts = ("validation", "test")
            splits = (Split(_streamed(arrays.zip, p), arrays[f"{p}_targets"]) for p in parts)
            return HeldOut(arrays["calibration"], *splits)


def start(folder: Path, data: Dataset) -> None:
    """Make `folder` a run on `data`, or check that it already is one."""
    card = RunCard(FORMAT, data.labels, data.card)
    if (folder / "run.json").exists():
        known = records.read(folder / "run.json", RunCard, FORMAT)
        if known.data.split_id != card.data.split_id:
            raise EdgekitError(
                f"{folder} is a run on other images ({known.data.name}, as it was then): "
                "choose another --out"
            )
    elif holds_files(folder):
        raise EdgekitError(f"{folder} holds other files and is not a run: choose another --out")
    else:
        records.write(folder / "run.json", card)
    if not (images := _images_file(folder, data.preprocessing)).exists():
        # The training images are in hash order, so those from the far end are a fair sample.
        save_arrays(
            images,
            calibration=data.train.pixels[-_CALIBRATION_IMAGES:],
            validation=data.validation.pixels,
            validation_targets=data.validation.targets,
            test=data.test.pixels,
            test_targets=data.test.targets,
        )


def trained_models(path: Path) -> list[TrainedModel]:
    """The finished models of the run at `path`, or the one model if `path` is RUN/MODEL."""
    one_model = (path / "settings.json").exists()
    run = path.resolve().parent if one_model else path
    if not (run / "run.json").is_file():
        raise EdgekitError(f"{path} is not a run: give a folder that `edgekit train` wrote")
    card = records.read(run / "run.json", RunCard, FORMAT)
    models = []
    for settings in [path.resolve() / "settings.json"] if one_model else _settings_files(run):
        if not (result := settings.with_name("result.json")).exists():
            raise EdgekitError(
                f"{settings.parent} has not finished training: "
                "run the same `edgekit train` command again, or name the finished RUN/MODEL folders"
            )
        parts = records.read(settings, Settings), records.read(result, Result)
        models.append(TrainedModel(settings.parent, card, *parts))
    if not models:
        raise EdgekitError(f"{path} has no trained model: run `edgekit train` first")
    return models


def check_same(folder: Path, settings: Settings) -> None:
    before, now = vars(records.read(folder / "settings.json", Settings)), vars(settings)
    for key, value in before.items():
        if value != now[key]:
            raise EdgekitError(
                f"{folder} was started with {key} = {value}, not {now[key]}: "
                "use the same settings to go on with it, or choose another --out"
            )


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise EdgekitError(f"another process is training {folder}: wait for it to end") from None
    try:
        yield
    finally:
        lock.release()


def save_arrays(path: Path, **arrays: NDArray[Any]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


@contextmanager
def _arrays_in(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except (ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise EdgekitError(
            f"{path} is damaged ({briefly(error)}): copy or train it again"
        ) from None


def _streamed(arrays: ZipFile, name: str) -> Pixels:
    """As `np.load`, for images that may not fit in memory."""
    with arrays.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, _, _ = np.lib.format.read_array_header_1_0(file)
        return spooled(iter(lambda: file.read(2**20), b""), shape[1:])


def _settings_files(run: Path) -> list[Path]:
    return sorted(run.glob("*/settings.json"))


def _images_file(run: Path, preprocessing: Preprocessing) -> Path:
    return run / f"images-{preprocessing.name}.npz"
