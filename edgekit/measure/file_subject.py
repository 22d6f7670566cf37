"""Measuring anyone's model file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.measure.jobs import Order
from edgekit.measure.subjects import Calls, Findings, ModelFile
from edgekit.measure.timing import Call
from edgekit.runtime.engines import Backend, engine
from edgekit.runtime.errors import EngineError
from edgekit.runtime.files import file_sha256
from edgekit.runtime.session import Input

_OPEN_SIDE = 224


class FileSubject:
    """Runs on made-up values. Its times leave out preprocessing, which edgekit can't know."""

    def __init__(self, order: Order, backend: Backend) -> None:
        self._order, self._backend, self._path = order, backend, Path(order.job.target.path)
        self._session = engine(backend)(self._path, order.job.threads)
        inputs = self._session.inputs
        self._shapes = [_closed(each.shape) for each in inputs]
        if order.shape and inputs:
            self._shapes[0] = _given(inputs[0], order.shape)
        self._arrays = [each.allocate(s) for each, s in zip(inputs, self._shapes, strict=True)]
        self._run = self._session.bind(self._arrays)
        self._batched: Callable[[], object] | None = None

    def first_call(self) -> Call:
        _fill(self._arrays)
        return _invoke, self._run

    def exercise(self) -> None:
        size, inputs = self._order.batch, self._session.inputs
        if size == 1 or not inputs or inputs[0].shape[:1] != (None,):
            return
        arrays = [
            each.allocate((size, *shape[1:]) if each.shape[:1] == (None,) else shape)
            for each, shape in zip(inputs, self._shapes, strict=True)
        ]
        _fill(arrays)
        try:
            run = self._session.bind(arrays)
            run()
        except Exception:  # many files declare an open batch and have 1 built in further on
            return
        self._batched = run

    def calls(self) -> Calls:
        def repeat(times: int) -> None:
            for _ in range(times):
                self._run()

        times = -(-self._order.batch // self._images_a_call)
        batch: Call = (_invoke, self._batched) if self._batched else (repeat, times)
        return Calls([(_invoke, self._run)], [batch], [])

    def findings(self) -> Findings:
        described = (f"{a.dtype} {'x'.join(map(str, a.shape)) or 'scalar'}" for a in self._arrays)
        notes = [f"random input: {', '.join(described)}"]
        if not self._order.shape and any(None in e.shape[1:] for e in self._session.inputs):
            notes.append("the file leaves sizes open: set them with --shape")
        if self._images_a_call > 1:
            notes.append(f"its image time is that of one call, on {self._images_a_call} images")
        elif not self._batched and self._order.batch > 1:
            notes.append("it takes one image at a time, so a batch is a loop")
        precision = self._session.stored_precision(self._path)
        return Findings(precision, {self._path.name: file_sha256(self._path)}, notes=tuple(notes))

    def model_files(self) -> list[ModelFile]:
        return [ModelFile(self._path.name, self._backend, self._path, self._shapes)]

    @property
    def _images_a_call(self) -> int:
        first = self._shapes[0] if self._shapes else ()
        return max(1, first[0]) if len(first) == 4 else 1


def _invoke(run: Callable[[], object]) -> None:
    run()


def _closed(shape: tuple[int | None, ...]) -> tuple[int, ...]:
    """Give open sizes usual values: one image, of three channels and 224 pixels a side."""
    if len(shape) != 4:
        usual = (1, *[_OPEN_SIDE] * len(shape))
    elif shape[3] in (1, 3, 4):
        usual = (1, _OPEN_SIDE, _OPEN_SIDE, 3)
    else:
        usual = (1, 3, _OPEN_SIDE, _OPEN_SIDE)
    return tuple(usual[axis] if size is None else size for axis, size in enumerate(shape))


def _given(declared: Input, shape: tuple[int, ...]) -> tuple[int, ...]:
    pairs = zip(declared.shape, shape, strict=False)
    if len(shape) != len(declared.shape) or any(fixed not in (None, size) for fixed, size in pairs):
        takes = ",".join("any" if size is None else str(size) for size in declared.shape)
        raise EngineError(f"--shape doesn't fit the model, which takes {takes}")
    return shape


def _fill(arrays: list[NDArray[Any]]) -> None:
    from random import Random  # numpy's generators would add megabytes to the peak

    for array in arrays:
        noise = np.frombuffer(Random(0).randbytes(array.size), np.uint8).reshape(array.shape)
        if array.dtype.kind == "f":
            np.multiply(noise, array.dtype.type(1 / 255), out=array)
        elif array.dtype.kind == "O":
            array[...] = ""
        else:  # wide integers tend to be indices, which must stay in range
            array[...] = noise.astype(array.dtype) if array.itemsize == 1 else noise % 2
