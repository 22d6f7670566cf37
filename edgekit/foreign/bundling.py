"""Score a user's model files on their held-out images, and write them as a bundle."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgekit.data.dataset import Split, prepared, targets_of
from edgekit.data.generated import probe_files
from edgekit.data.samples import Sample, Source, hold_out
from edgekit.foreign.conventions import Hints, find_feed, input_of
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.classifier import Classifier
from edgekit.runtime.engines import BACKENDS, Backend, backend_of, engine
from edgekit.runtime.errors import DataError, EdgekitError, EngineError
from edgekit.runtime.files import read_text, sha256
from edgekit.runtime.manifest import DataCard, Feed, Model, Scores, Variant
from edgekit.runtime.names import some_of, unused
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import Progress, silent
from edgekit.runtime.recorded import TARGETS, Part, pack, pack_answers
from edgekit.runtime.writing import write_bundle
from edgekit.select.metrics import accuracy, wilson_interval
from edgekit.select.plans import standard_plans

MAX_MODEL_BYTES = 10**9
_MAX_LABELS_MB = 10


class _File(NamedTuple):
    path: Path
    backend: Backend
    content: bytes
    preprocessing: Preprocessing
    channels_first: bool


def read_labels(path: Path) -> tuple[str, ...]:
    """A line for each of the models' outputs, which may start with its number."""
    text = unicodedata.normalize("NFC", read_text(path, _MAX_LABELS_MB))
    labels = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [re.fullmatch(rf"{n}[\s,;:]+(.+)", line) for n, line in enumerate(labels)]
    if all(numbered):
        labels = [match[1] for match in numbered if match]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise DataError(f"{path} has {some_of(twice)} twice: give each output its own name")
    return tuple(labels)


def bundle_models(
    paths: Sequence[Path],
    source: Source,
    labels: tuple[str, ...] | None,
    hints: Hints,
    out: Path,
    progress: Progress = silent,
) -> tuple[Bundle, list[str]]:
    """With notes on the data. Without `labels`, the outputs are the classes in sorted order."""
    labels, source = labels or tuple(sorted(source.labels)), _unseen(source)
    if strange := sorted({s.label for s in (*source.validation, *source.test)} - set(labels)):
        raise DataError(f"the labels lack {some_of(strange)} of {source.name}: name them alike")
    opened = [_open(path, hints) for path in paths]
    skipped: list[str] = []
    kinds = dict.fromkeys(each.preprocessing for each in opened)
    splits = {kind: _splits(source, labels, kind, skipped, progress) for kind in kinds}
    validation, test = splits[opened[0].preprocessing]
    if len({tuple(len(part.targets) for part in own) for own in splits.values()}) > 1:
        raise DataError(f"only some of the models can read {skipped[-1]}")
    files = probe_files(opened[0].preprocessing)
    probes, pictures = tuple(files), list(files.values())
    files[TARGETS] = pack(validation=validation.targets, test=test.targets)
    models: dict[str, Model] = {}
    for done, each in enumerate(opened):
        progress("score models", done, len(opened), each.path.name)
        stem = re.sub(r"[^\w.+-]+", "-", each.path.stem).lstrip(".+-") or "model"
        name = unused(stem, ["default", *models])
        try:
            own = splits[each.preprocessing]
            models[name] = _model(name, each, len(labels), own, pictures, hints, files)
        except EngineError as error:
            raise EdgekitError(f"{each.path}: {error}") from None
    progress("score models", 1, 1, "")
    card = DataCard(source.name, source.split_id, 0, len(validation.targets), len(test.targets))
    bundle = write_bundle(out, labels, card, models, TARGETS, probes, files, standard_plans)
    left_out = [f"left out {some_of(list(dict.fromkeys(skipped)))}"] if skipped else []
    return bundle, [*source.notes, *left_out]


def _unseen(source: Source) -> Source:
    """Parts that the models can't have trained on."""
    given = source.validation if source.validation_is_given else source.test
    if source.validation_is_given == source.test_is_given:
        return source
    validation, test = hold_out(given, 0.5)
    note = "its one held-out part is halved, into validation and test"
    return replace(source, validation=validation, test=test, notes=(*source.notes, note))


def _splits(
    source: Source,
    labels: Sequence[str],
    kind: Preprocessing,
    skipped: list[str],
    progress: Progress,
) -> list[Split]:
    validation: Sequence[Sample] = source.validation
    if not source.validation_is_given and not source.test_is_given:
        validation = [*source.train, *validation]  # the data is all held out
    splits = []
    for part in (validation, source.test):
        pixels, kept = prepared("prepare images", part, kind, skipped, progress)
        if not kept:
            raise DataError(f"{source.name} has too few images: give 2 or more of each class")
        splits.append(Split(pixels, targets_of(kept, labels)))
    return splits


def _open(path: Path, hints: Hints) -> _File:
    if not (backend := backend_of(path)):
        raise EdgekitError(f"{path} is no model file: give .{' or .'.join(BACKENDS)} files")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise EdgekitError(f"{path} is over 1 GB: give a model that a board can hold")
    content = path.read_bytes()
    try:
        return _File(path, backend, content, *input_of(engine(backend)(content, 1).inputs, hints))
    except EngineError as error:
        raise EdgekitError(f"{path}: {error}") from None


def _model(
    name: str,
    model: _File,
    classes: int,
    splits: list[Split],
    probes: list[bytes],
    hints: Hints,
    files: dict[str, bytes],
) -> Model:
    validation, test = splits
    load = partial(Classifier, model.backend, model.content, model.preprocessing.shape, 1)
    as_it_is = load(base := Feed(model.channels_first, (0.0,), (1.0,), False, "raw", False))
    outputs = as_it_is.many(validation.pixels[:16])
    if (given := max(2, outputs.shape[1])) != classes:
        raise EngineError(f"it has {given:,} outputs for {classes:,} labels: list them in --labels")
    summed = outputs.shape[1] == 1 or abs(outputs.sum(axis=1) - 1).max() < 0.1
    shares = summed and 0 <= outputs.min() <= outputs.max() <= 1.001
    base = replace(base, output="probabilities" if shares else "logits")
    classifier = load(feed := find_feed(load, base, validation, hints))
    images: dict[Part, np.ndarray] = {"validation": validation.pixels, "test": test.pixels}
    images["probes"] = model.preprocessing.stack(probes)
    answers = {part: classifier.many(pixels) for part, pixels in images.items()}
    if not all(np.isfinite(each).all() for each in answers.values()):
        raise EngineError("its answers are not numbers: give its scaling with --mean and --std")
    scores = Scores(
        accuracy(answers["validation"], validation.targets), accuracy(answers["test"], test.targets)
    )
    count = len(validation.targets)
    guessing = np.bincount(validation.targets).max() / count
    if scores.validation < 1 and wilson_interval(scores.validation, count)[0] <= guessing:
        raise EngineError(
            f"it does no better than guessing ({scores.validation:.1%} on validation): "
            "give the order of its outputs with --labels, or its scaling with --mean and --std"
        )
    precision = engine(model.backend).stored_precision(model.path)
    file, recorded = f"models/{name}.{precision}.{model.backend}", f"answers/{name}.npz"
    files[file], files[recorded] = model.content, pack_answers(answers)
    variant = Variant(model.backend, precision, file, recorded, scores, feed=feed)
    return Model("", model.preprocessing, 0, sha256(model.content), scores, (variant,))
