"""ONNX files: one file each, at an opset and IR version that old runtimes take."""

import io
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from edgekit.export.converter import Quantisation, calibration_batches
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Precision

OPSET = 17
IR_VERSION = 8


class OnnxConverter:
    def __init__(self, graph: nn.Module, calibration: Pixels) -> None:
        self._calibration, file = calibration, io.BytesIO()
        # The tracing exporter writes opset 17 itself. The newer one starts at 18.
        torch.onnx.export(
            graph,
            (torch.from_numpy(calibration[:2]).float(),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_axes={"pixels": {0: "batch"}, "probabilities": {0: "batch"}},
        )
        self._float = _finish(onnx.load_from_string(file.getvalue()))

    def convert(self, precision: Precision, quantisation: Quantisation) -> bytes:
        if precision == "fp32":
            return self._float
        model = onnx.load_from_string(self._float)
        layers = [node.name for node in model.graph.node]
        in_float = layers[: math.ceil(quantisation.float_share * len(layers))]
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(self._float)
            quantization.quantize_static(
                source,
                target,
                _Reader(calibration_batches(self._calibration, quantisation)),
                per_channel=True,
                # On x86, a signed tensor with two readers sends both back to float kernels.
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=[*in_float, layers[-1]],  # the last is the softmax
                extra_options={"CalibMovingAverage": quantisation.tight_ranges},
            )
            return _finish(onnx.load(target))


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterator[Pixels]) -> None:
        self._feeds = ({"pixels": batch.astype(np.float32)} for batch in batches)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def _finish(model: onnx.ModelProto) -> bytes:
    model.ir_version = IR_VERSION
    used = {node.domain for node in model.graph.node}
    if used != {""}:
        raise ValueError(f"it needs operators from outside standard ONNX: {sorted(used - {''})}")
    del model.opset_import[:]
    model.opset_import.add(domain="", version=OPSET)
    del model.graph.value_info[:]
    _shorten_names(model.graph)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def _shorten_names(graph: onnx.GraphProto) -> None:
    """The exporter's names spell out whole module paths, several times for each layer."""
    short = {each.name: each.name for each in (*graph.input, *graph.output)} | {"": ""}
    for tensor in graph.initializer:
        tensor.name = short.setdefault(tensor.name, f"t{len(short)}")
    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        for names in (node.input, node.output):
            names[:] = [short.setdefault(name, f"t{len(short)}") for name in names]
