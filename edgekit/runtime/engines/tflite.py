"""LiteRT, or where only that has a wheel, its forerunner tflite-runtime."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.engines import import_engine
from edgekit.runtime.manifest import Precision
from edgekit.runtime.session import Input, Session, refusals


class Engine(Session):
    packages: ClassVar = {
        "ai-edge-litert": "ai_edge_litert.interpreter",
        "tflite-runtime": "tflite_runtime.interpreter",
    }

    def __init__(self, model: bytes | Path, threads: int) -> None:
        engine = import_engine("tflite")
        source = (
            {"model_content": model} if isinstance(model, bytes) else {"model_path": str(model)}
        )
        self._create: Callable[[], Any] = lambda: engine.Interpreter(**source, num_threads=threads)
        with refusals("LiteRT"):
            self._unbound = [first := self._create()]
            output = first.get_output_details()[0]
            self.output_shape = tuple(output["shape"].tolist())
            self.output_quantisation = output["quantization"]
            self.inputs = [
                Input(
                    tuple(None if size < 0 else int(size) for size in each["shape_signature"]),
                    np.dtype(object if each["dtype"] is np.bytes_ else each["dtype"]),
                    *each["quantization"],
                )
                for each in first.get_input_details()
            ]

    def bind(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], NDArray[Any]]:
        # An interpreter for each binding: changing a live one's shapes packs its weights again.
        with refusals("LiteRT"):
            interpreter, feed = self._unbound.pop() if self._unbound else self._create(), []
            for each, array in zip(interpreter.get_input_details(), arrays, strict=True):
                if tuple(each["shape"]) != array.shape:
                    interpreter.resize_tensor_input(each["index"], array.shape)
                feed.append((each["index"], array))
            interpreter.allocate_tensors()
            output = interpreter.get_output_details()[0]["index"]
        put, invoke, get = interpreter.set_tensor, interpreter.invoke, interpreter.get_tensor
        (first, values), *others = feed

        def run() -> NDArray[Any]:
            put(first, values)
            if others:  # even an empty loop is a share of a small model's time
                for index, array in others:
                    put(index, array)
            invoke()
            return get(output)  # type: ignore[no-any-return]

        return run

    @staticmethod
    def stored_precision(path: Path) -> Precision:
        sizes: Counter[str] = Counter()
        for tensor in import_engine("tflite").Interpreter(str(path)).get_tensor_details():
            sizes[np.dtype(tensor["dtype"]).name] += int(np.prod(tensor["shape"]))
        # Narrow weights have a float32 copy among the tensors, so any fair share of them counts.
        if sizes["int8"] + sizes["uint8"] > (fair := 0.02 * sizes.total()):
            return "int8"
        return "fp16" if sizes["float16"] > fair else "fp32"
