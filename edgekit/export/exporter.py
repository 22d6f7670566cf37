"""Turn trained models into a bundle."""

import importlib.util
import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from torch import nn

from edgekit.data.generated import probe_files
from edgekit.export.checks import Reference, RejectedError, check
from edgekit.export.converter import QUANTISATIONS, Converter
from edgekit.export.graph import for_export
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.engines import Backend
from edgekit.runtime.errors import EdgekitError, EngineError, briefly
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Model, Precision, Scores, Variant
from edgekit.runtime.names import unknown, unused
from edgekit.runtime.progress import Progress, silent
from edgekit.runtime.recorded import TARGETS, Part, pack, pack_answers
from edgekit.runtime.writing import check_target, write_bundle
from edgekit.select.metrics import accuracy
from edgekit.select.plans import standard_plans
from edgekit.train.loop import predict
from edgekit.train.runs import TrainedModel
from edgekit.train.sources import load_model

KINDS: dict[str, tuple[Backend, Precision]] = {
    "tflite-int8": ("tflite", "int8"),
    "tflite-fp32": ("tflite", "fp32"),
    "tflite-fp16": ("tflite", "fp16"),
    "onnx-int8": ("onnx", "int8"),
    # No fp16: ONNX Runtime's CPU kernels would cast it back around every operator.
    "onnx-fp32": ("onnx", "fp32"),
}


def export(
    trained: Sequence[TrainedModel],
    out: Path,
    kinds: Mapping[str, Sequence[str] | None] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Bundle:
    """Export each model as the `kinds` listed under its name, or else as every kind."""
    check_target(out, force)
    listed = {each.name: (kinds or {}).get(each.name) for each in trained}
    wanted = {name: list(KINDS) if some is None else some for name, some in listed.items()}
    if not (trained := [each for each in trained if wanted[each.name]]):
        raise EdgekitError("the recipe exports no model: give one some variants")
    for kind in (kind for some in wanted.values() for kind in some if kind not in KINDS):
        raise EdgekitError(unknown("variant", kind, KINDS))
    first = trained[0]
    for other in (each for each in trained if each.run.data.split_id != first.run.data.split_id):
        raise EdgekitError(
            f"{first.folder} and {other.folder} were trained on different images: "
            "export them to separate bundles"
        )
    held_out, files = first.held_out(), probe_files(first.settings.preprocessing)
    probes, pictures = tuple(files), list(files.values())
    files[TARGETS] = pack(validation=held_out.validation.targets, test=held_out.test.targets)
    models: dict[str, Model] = {}
    for each in trained:
        name = unused(each.name, models)
        models[name] = _export_model(name, each, wanted[each.name], pictures, files, progress)
    card = first.run
    return write_bundle(out, card.labels, card.data, models, TARGETS, probes, files, standard_plans)


def _export_model(
    name: str,
    trained: TrainedModel,
    kinds: Sequence[str],
    pictures: Sequence[bytes],
    files: dict[str, bytes],
    progress: Progress,
) -> Model:
    network, held_out = load_model(trained), trained.held_out()
    preprocessing = trained.settings.preprocessing
    images: dict[Part, Pixels] = {
        "validation": held_out.validation.pixels,
        "test": held_out.test.pixels,
        "probes": preprocessing.stack(pictures),
    }
    truth = held_out.validation.targets
    reference = Reference(images, truth, predict(network, images["validation"]))
    graph = for_export(network)
    converters: dict[Backend, Converter] = {}
    variants, left_out = [], {}
    for done, kind in enumerate(dict.fromkeys(kinds)):
        progress(name, done, len(kinds), kind)
        backend, precision = KINDS[kind]
        try:
            with converting():
                if backend not in converters:
                    converters[backend] = converter_for(backend, graph, held_out.calibration)
                content, answers, repair = _first_fit(converters[backend], kind, reference)
        except RejectedError as reason:
            left_out[kind] = str(reason)
            continue
        file, recorded = f"models/{name}.{precision}.{backend}", f"answers/{name}.{kind}.npz"
        files[file], files[recorded] = content, pack_answers(answers)
        scores = Scores(
            accuracy(answers["validation"], truth), accuracy(answers["test"], held_out.test.targets)
        )
        variants.append(Variant(backend, precision, file, recorded, scores, repair))
    progress(name, len(kinds), len(kinds), "")
    if not variants:
        reasons = "; ".join(f"{kind}: {reason}" for kind, reason in left_out.items())
        raise EdgekitError(f"no file of {name} passed its checks ({reasons}): try other variants")
    result = trained.result
    return Model(
        trained.settings.architecture,
        preprocessing,
        result.parameters,
        result.weights_sha256,
        result.scores,
        tuple(variants),
        left_out,
    )


def _first_fit(
    converter: Converter, kind: str, reference: Reference
) -> tuple[bytes, dict[Part, Probabilities], str]:
    backend, precision = KINDS[kind]
    reasons = []
    for quantisation in QUANTISATIONS if precision == "int8" else QUANTISATIONS[:1]:
        content = converter.convert(precision, quantisation)
        try:
            return content, check(backend, precision, content, reference), quantisation.repair
        except (RejectedError, EngineError) as reason:
            reasons.append(str(reason))
    raise RejectedError(reasons[0] + (", and no repair helped" if len(reasons) > 1 else ""))


def converter_for(backend: Backend, graph: nn.Module, calibration: Pixels) -> Converter:
    if backend == "onnx":
        from edgekit.export.onnx_converter import OnnxConverter

        return OnnxConverter(graph, calibration)
    if not importlib.util.find_spec("litert_torch"):
        raise RejectedError("its converter, litert-torch, is not installed (Windows has none)")
    from edgekit.export.tflite_converter import TfliteConverter

    return TfliteConverter(graph, calibration)


@contextmanager
def converting() -> Iterator[None]:
    """Hush the converters, and make one's failure cost that variant alone."""
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    except (RejectedError, OSError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {briefly(error)}"
        raise RejectedError(f"converting it failed ({cause})") from error
    finally:
        logging.disable(logging.NOTSET)
