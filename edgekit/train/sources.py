"""What a model takes from others: starting weights, and teachers."""

import contextlib
from dataclasses import replace
from pathlib import Path

import torch

from edgekit.data.samples import Source
from edgekit.runtime.errors import EdgekitError, ImageError
from edgekit.runtime.files import file_sha256
from edgekit.train.models import architecture
from edgekit.train.network import Network, build, pack, restore, unpack
from edgekit.train.published import Tensors
from edgekit.train.recipe import IMAGENET
from edgekit.train.runs import TrainedModel, trained_models
from edgekit.train.settings import Settings

# Two data sets may share the odd image by chance, such as a single straight stroke.
_CHANCE_OVERLAP = 0.01


def load_model(trained: TrainedModel) -> Network:
    return restore(trained.settings, len(trained.run.labels), trained.weights())


def find_start(weights: str, out: Path, settings: Settings) -> TrainedModel | Path | None:
    """A model of an earlier run, a file, or None for the published weights."""
    if weights == IMAGENET:
        return None
    if (path := out / weights).is_file():
        return path
    if not path.exists():
        raise EdgekitError(f"there are no weights at {path}: give a file, a run or {IMAGENET}")
    alike = [m for m in trained_models(path) if m.settings.architecture == settings.architecture]
    if len(alike) != 1:
        raise EdgekitError(
            f"{path} has {len(alike)} models that are a {settings.architecture}: "
            "give the weights as RUN/MODEL, of the same architecture"
        )
    return alike[0]


def mark(source: TrainedModel | Path | None) -> str:
    if isinstance(source, TrainedModel):
        return f"{source.name}@{source.result.weights_sha256[:12]}"
    return f"{source.name}@{file_sha256(source)[:12]}" if source else IMAGENET


def starting_weights(start: TrainedModel | Path | None, settings: Settings, data: Source) -> bytes:
    """Checked to fit the model, so that nothing starts at random unnoticed."""
    where: Path | str
    if isinstance(start, TrainedModel):
        _check_unseen(start, data)
        where, tensors = start.folder, unpack(start.weights())
    elif start:
        where, tensors = start, _read(start)
    else:
        published = architecture(settings.architecture).published
        assert published  # planning saw to that
        where, tensors = IMAGENET, published.imagenet()
    if all(name.startswith("net.") for name in tensors):  # as edgekit's own files have them
        tensors = {name.removeprefix("net."): tensor for name, tensor in tensors.items()}
    try:
        build(settings, len(data.labels), tensors)
    except EdgekitError as error:
        raise EdgekitError(f"{where}: {error}") from None
    return pack(tensors)


def check_teacher(teacher: TrainedModel, pupil: Settings, data: Source) -> TrainedModel:
    if teacher.run.data.split_id != data.split_id:
        raise EdgekitError(
            f"{teacher.folder} was trained on other images, which may include the held-out ones: "
            "train the teacher on this data"
        )
    wanted = pupil.preprocessing
    if replace(teacher.settings.preprocessing, size=wanted.size) != wanted:
        raise EdgekitError(f"{teacher.folder} takes another kind of image: use the same --images")
    return teacher


def _read(path: Path) -> Tensors:
    try:
        if path.suffix.lower() == ".safetensors":
            from safetensors.torch import load_file

            tensors = load_file(path)
        else:
            tensors = torch.load(path, "cpu", weights_only=True)
        if all(isinstance(each, torch.Tensor) for each in tensors.values()):
            return tensors
    except OSError:
        raise
    except Exception:  # each loader has errors of its own
        pass
    raise EdgekitError(
        f"{path} is not a file of weights: give a state dict, from torch.save or as .safetensors"
    )


def _check_unseen(start: TrainedModel, data: Source) -> None:
    """A run keeps a sample of its training images. They must not be among those held out now."""
    if start.run.data.split_id == data.split_id:
        return
    seen = {image.tobytes() for image in start.held_out().calibration}
    again = set()
    for each in (*data.validation, *data.test):
        with contextlib.suppress(ImageError):
            again |= {start.settings.preprocessing.apply(each.image)} & seen
    if len(again) > _CHANCE_OVERLAP * len(seen):
        raise EdgekitError(
            f"{start.folder} was trained on images that {data.name} holds out, which would flatter "
            "its scores: start from a run on other data, or on the same split"
        )
