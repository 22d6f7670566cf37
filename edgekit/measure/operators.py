"""How long each operator of a model file takes."""

import json
import statistics
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgekit.measure.results import Operator
from edgekit.measure.timing import time_calls
from edgekit.runtime.engines import Backend, import_engine, onnx

_RUNS = 30
_SECONDS = 0.004
# Fields of TFLite's schema.
_SUBGRAPHS = 2
_INPUTS, _OUTPUTS, _OPERATORS = 1, 2, 3


def profile(
    name: str, backend: Backend, path: Path, shapes: list[tuple[int, ...]] | None, threads: int
) -> list[Operator]:
    """`shapes` are of the inputs; by default, open sizes are 1."""
    profilers = {"onnx": _onnx(path, threads, shapes), "tflite": _tflite(path, threads)}
    return [Operator(name, *each) for each in profilers.get(backend, ())]


def _onnx(
    path: Path, threads: int, shapes: list[tuple[int, ...]] | None
) -> Iterator[tuple[str, str, tuple[int, ...], float]]:
    with tempfile.TemporaryDirectory() as folder:
        session = onnx.Engine(path, threads, profile_to=f"{folder}/profile")
        shapes = shapes or [tuple(size or 1 for size in each.shape) for each in session.inputs]
        run = session.bind([e.allocate(s) for e, s in zip(session.inputs, shapes, strict=True)])
        for _ in range(_RUNS):
            run()
        events = json.loads(session.end_profile().read_bytes())
    nodes = defaultdict(list)
    for event in (event for event in events if event["name"].endswith("_kernel_time")):
        nodes[event["name"].removesuffix("_kernel_time")].append(event)
    for node, runs in nodes.items():
        about = runs[0]["args"]
        (shape,) = (about.get("output_type_shape") or [{"": ()}])[0].values()
        yield node, about["op_name"], tuple(shape), statistics.median(r["dur"] for r in runs) / 1e3


def _tflite(path: Path, threads: int) -> Iterator[tuple[str, str, tuple[int, ...], float]]:
    """LiteRT has no profiler for Python, so each operator runs alone, in a graph of its own."""
    engine, content = import_engine("tflite"), path.read_bytes()
    whole = engine.Interpreter(model_content=content)
    shapes = {each["index"]: tuple(each["shape"].tolist()) for each in whole.get_tensor_details()}
    computed = {each["index"] for each in whole.get_input_details()}
    makers: dict[int, int] = {}  # of weights that are widened on loading
    for each in whole._get_ops_details():
        number, reads, writes = each["index"], each["inputs"].tolist(), each["outputs"].tolist()
        if not (inputs := [tensor for tensor in dict.fromkeys(reads) if tensor in computed]):
            makers |= dict.fromkeys(writes, number)
            continue
        computed.update(writes)
        needed = sorted({makers[tensor] for tensor in reads if tensor in makers} | {number})
        alone = engine.Interpreter(
            model_content=_only(content, needed, inputs, writes), num_threads=threads
        )
        alone.allocate_tensors()
        for tensor in inputs:
            alone.tensor(tensor)()[...] = 0  # stray bytes may be slow denormals, or bad indices
        times = time_calls([(type(alone).invoke, alone)], _SECONDS, 5, 1000)
        yield str(number), each["op_name"], shapes.get(writes[0], ()), statistics.median(times)


def _only(content: bytes, operators: list[int], inputs: list[int], outputs: list[int]) -> bytes:
    """The file with a smaller graph. A device has no flatbuffers library, so it edits bytes."""
    edited = bytearray(content + bytes(-len(content) % 4))

    def follow(at: int) -> int:
        return at + int(struct.unpack_from("<I", content, at)[0])

    def field(table: int, number: int) -> int:
        layout = table - struct.unpack_from("<i", content, table)[0]
        return table + int(struct.unpack_from("<H", content, layout + 4 + 2 * number)[0])

    graph = follow(follow(field(follow(0), _SUBGRAPHS)) + 4)
    listed = follow(field(graph, _OPERATORS))
    struct.pack_into("<I", edited, listed, len(operators))
    for place, number in enumerate(operators, 1):
        at = listed + 4 * place
        struct.pack_into("<I", edited, at, follow(listed + 4 + 4 * number) - at)
    for number, tensors in ((_INPUTS, inputs), (_OUTPUTS, outputs)):
        struct.pack_into("<I", edited, at := field(graph, number), len(edited) - at)
        edited += struct.pack(f"<I{len(tensors)}i", len(tensors), *tensors)
    return bytes(edited)
