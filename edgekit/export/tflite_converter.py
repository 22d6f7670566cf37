"""TFLite files, which take a batch of any size."""

import math
import re
from typing import Any

import litert_torch
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import Quantizer, qtyping, recipe
from ai_edge_quantizer.algorithm_manager import AlgorithmName
from torch import nn

from edgekit.export.converter import Quantisation, calibration_batches
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Precision

# With a batch of 1, the converter can't tell that axis from others, and merges them.
_TRACED_BATCH = 3
_Op = qtyping.TFLOperationName


class TfliteConverter:
    def __init__(self, graph: nn.Module, calibration: Pixels) -> None:
        self._calibration = calibration
        example = torch.zeros(_TRACED_BATCH, *calibration.shape[1:])
        model = _parse(litert_torch.convert(graph, (example,)).model_content())
        _open_batch_axis(model)
        self._float = _serialise(model)

    def convert(self, precision: Precision, quantisation: Quantisation) -> bytes:
        if precision == "fp32":
            content = self._float
        else:
            content = self._half() if precision == "fp16" else self._integer(quantisation)
        model = _parse(content)
        _open_batch_axis(model)  # quantising adds tensors
        return _serialise(model)

    def _half(self) -> bytes:
        quantiser = Quantizer(bytearray(self._float))
        config = qtyping.OpQuantizationConfig(
            weight_tensor_config=qtyping.TensorQuantizationConfig(
                num_bits=16, dtype=qtyping.TensorDataType.FLOAT
            ),
            compute_precision=qtyping.ComputePrecision.FLOAT,
            explicit_dequantize=True,
        )
        quantiser.update_quantization_recipe(
            ".*", _Op.ALL_SUPPORTED, config, AlgorithmName.FLOAT_CASTING
        )
        return _quantised(quantiser, None)

    def _integer(self, quantisation: Quantisation) -> bytes:
        graph = _parse(self._float).subgraphs[0]
        quantiser = Quantizer(bytearray(self._float), recipe.static_wi8_ai8())
        layers = [graph.tensors[op.outputs[0]].name.decode() for op in graph.operators]
        in_float = layers[: math.ceil(quantisation.float_share * len(layers))]
        # An int8 softmax would give probabilities in steps of 1/256.
        skips = [(".*", _Op.SOFTMAX), (".*", _Op.OUTPUT)]
        skips += [(f"^{re.escape(name)};?$", _Op.ALL_SUPPORTED) for name in in_float]
        skips += [(".*", _Op.INPUT)] if in_float else []
        for pattern, operation in skips:
            quantiser.update_quantization_recipe(
                pattern, operation, None, AlgorithmName.NO_QUANTIZE
            )
        ranges: dict[str, Any] = {}
        batches = calibration_batches(self._calibration, quantisation)
        feeds = [{"args_0": batch.astype(np.float32)} for batch in batches]
        # One call keeps a moving average of each batch's range. Separate calls give the extremes.
        for group in [feeds] if quantisation.tight_ranges else [[feed] for feed in feeds]:
            for name, seen in quantiser.calibrate(
                {"serving_default": group}, num_threads=1
            ).items():
                known = ranges.setdefault(name, seen)
                known["min"] = np.minimum(known["min"], seen["min"])
                known["max"] = np.maximum(known["max"], seen["max"])
        if pixels := ranges.get(graph.tensors[graph.inputs[0]].name.decode()):
            pixels["min"], pixels["max"] = pixels["min"] * 0, pixels["max"] * 0 + 255
        return _quantised(quantiser, ranges)


def _quantised(quantiser: Any, ranges: dict[str, Any] | None) -> bytes:
    result = quantiser.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    return bytes(result.quantized_model)


def _open_batch_axis(model: Any) -> None:
    """Mark the first axis of every computed tensor as open, with a default of 1."""
    graph = model.subgraphs[0]
    batched = set(graph.inputs)
    for op in graph.operators:
        if batched.isdisjoint(op.inputs):
            continue
        batched.update(op.outputs)
        if model.operatorCodes[op.opcodeIndex].builtinCode == schema.BuiltinOperator.RESHAPE:
            buffer = model.buffers[graph.tensors[op.inputs[1]].buffer]
            buffer.data = np.frombuffer(np.int32(-1).tobytes() + bytes(buffer.data)[4:], np.uint8)
    for tensor in (graph.tensors[index] for index in batched):
        tensor.shape, tensor.shapeSignature = [1, *tensor.shape[1:]], [-1, *tensor.shape[1:]]


def _parse(content: bytes) -> Any:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(content))


def _serialise(model: Any) -> bytes:
    # The converter's names spell out whole module paths, and can outweigh a small model.
    for index, tensor in enumerate(model.subgraphs[0].tensors):
        tensor.name = b"t%d" % index
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
