"""What every engine offers. Each is one module of `engines`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.errors import EngineError, briefly
from edgekit.runtime.manifest import Precision

_MAX_INPUT_VALUES = 10**9


class Input(NamedTuple):
    shape: tuple[int | None, ...]
    """None where the file leaves a size open."""
    dtype: np.dtype[Any]
    scale: float = 0.0
    """With `zero_point`, what a quantised input's integers stand for. 0 if it isn't quantised."""
    zero_point: int = 0

    def allocate(self, shape: Sequence[int]) -> NDArray[Any]:
        if np.prod(shape, dtype=float) > _MAX_INPUT_VALUES:
            raise EngineError(f"an input of shape {tuple(shape)} is too large: use a smaller batch")
        return np.zeros(shape, self.dtype)


class Session(ABC):
    """One model file, loaded. Not safe to share between threads."""

    packages: ClassVar[dict[str, str]]
    """The distributions that provide the engine, best first, and the module of each."""
    inputs: list[Input]
    output_shape: tuple[object, ...]
    output_quantisation: tuple[float, int] = 0.0, 0
    """As an input's scale and zero point."""

    @abstractmethod
    def __init__(self, model: bytes | Path, threads: int) -> None: ...

    @abstractmethod
    def bind(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], NDArray[Any]]:
        """Return a call that runs on whatever `arrays` then hold, and gives the first output."""

    @staticmethod
    def stored_precision(path: Path) -> Precision:
        """How most of a file's weights are stored."""
        return "fp32"

    @staticmethod
    def weight_files(path: Path) -> set[str]:
        """The names of the files beside it that it needs."""
        return set()


@contextmanager
def refusals(engine: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no narrower base in common
        raise EngineError(
            f"{engine} refuses the model ({briefly(error)}): check the file, or export it again"
        ) from None
