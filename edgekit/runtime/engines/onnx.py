"""ONNX Runtime."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.engines import import_engine
from edgekit.runtime.manifest import Precision
from edgekit.runtime.session import Input, Session, refusals

_INPUT_TYPES = {"float": "float32", "double": "float64", "string": "object"}
# From onnx.proto: TensorProto.DataType, and the numbers of the fields that lead to it.
_WEIGHT_TYPES: dict[object, Precision] = {1: "fp32", 2: "int8", 3: "int8", 10: "fp16"}
_GRAPH, _INITIALISER, _DATA_TYPE = 7, 5, 2
_LOCATION = rb"\x0a\x08location\x12([\x01-\x7f])"
"""The entry that names another file with the weights."""


class Engine(Session):
    packages: ClassVar = {"onnxruntime": "onnxruntime"}

    def __init__(self, model: bytes | Path, threads: int, profile_to: str = "") -> None:
        runtime = import_engine("onnx")
        options = runtime.SessionOptions()
        if profile_to:
            options.enable_profiling, options.profile_file_prefix = True, profile_to
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # An idle session's threads would spin, on the cores that the next member needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not _has_vnni():  # int8 sums would saturate on x86. With VNNI this only costs time.
            options.add_session_config_entry("session.x64quantprecision", "1")
        with refusals("ONNX Runtime"):
            self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
            self.inputs = [self._describe(each) for each in self._session.get_inputs()]
            self.output_shape = tuple(self._session.get_outputs()[0].shape or ())

    def end_profile(self) -> Path:
        return Path(self._session.end_profiling())

    @staticmethod
    def _describe(declared: Any) -> Input:
        name = declared.type.removeprefix("tensor(").removesuffix(")")
        shape = tuple(
            size if isinstance(size, int) and size >= 0 else None for size in declared.shape
        )
        return Input(shape, np.dtype(_INPUT_TYPES.get(name, name)))

    def bind(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], NDArray[Any]]:
        session = self._session
        feed = {each.name: array for each, array in zip(session.get_inputs(), arrays, strict=True)}
        names, run = [output.name for output in session.get_outputs()], session.run
        return lambda: run(names, feed)[0]

    @staticmethod
    def stored_precision(path: Path) -> Precision:
        sizes: Counter[Precision] = Counter()
        for graph in _messages(memoryview(path.read_bytes()), _GRAPH):
            for tensor in _messages(graph, _INITIALISER):
                code = next((value for number, value in _fields(tensor) if number == _DATA_TYPE), 0)
                if code in _WEIGHT_TYPES:
                    sizes[_WEIGHT_TYPES[code]] += len(tensor)
        return max(sizes, key=sizes.__getitem__, default="fp32")

    @staticmethod
    def weight_files(path: Path) -> set[str]:
        content = path.read_bytes()
        named = {content[m.end() : m.end() + m[1][0]] for m in re.finditer(_LOCATION, content)}
        # Only its neighbours: a model from a stranger must not send other files to a board.
        beside = (each for each in path.parent.iterdir() if each.is_file())
        return {each.name for each in beside if bytes(Path(each.name)) in named}


@cache
def _has_vnni() -> bool:
    try:
        with open("/proc/cpuinfo") as lines:
            return "avx512_vnni" in next((line for line in lines if line.startswith("flags")), "")
    except OSError:
        return False


def _messages(message: memoryview, wanted: int) -> Iterator[memoryview]:
    return (v for number, v in _fields(message) if number == wanted and not isinstance(v, int))


def _fields(message: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Walk protobuf's wire format. A device has the runtime, but not the `onnx` package."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(message):
        number, wire_type = divmod(varint(), 8)
        if wire_type == 0:
            yield number, varint()
        else:
            size = varint() if wire_type == 2 else 8 if wire_type == 1 else 4
            yield number, message[at : at + size]
            at += size
