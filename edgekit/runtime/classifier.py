"""One exported model in its engine: preprocessed pixels in, probabilities out."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.engines import Backend, engine
from edgekit.runtime.errors import EngineError
from edgekit.runtime.feeding import bind_fed
from edgekit.runtime.images import Pixels
from edgekit.runtime.manifest import Feed
from edgekit.runtime.session import refusals

Probabilities: TypeAlias = NDArray[np.float32]

# Larger batches outgrow the cache, and are no faster for it.
_BATCH = 16
_BATCH_VALUES = 2**18


class Classifier:
    def __init__(
        self,
        backend: Backend,
        content: bytes,
        shape: tuple[int, ...],
        threads: int,
        feed: Feed | None = None,
    ) -> None:
        """`feed` is for a file that edgekit didn't export."""
        self._session, self._shape, self._feed = engine(backend)(content, threads), shape, feed
        declared = [each.shape for each in self._session.inputs]
        if len(declared) != 1 or not (feed or declared == [(None, *shape)]):
            raise EngineError(f"the model doesn't take batches of {shape} images: export it again")
        most = 1 if feed and not feed.batches else _BATCH
        self._batch = max(1, min(most, _BATCH_VALUES // math.prod(shape)))
        self.one = self.bind(1)
        self.classes = self._session.output_shape[-1]
        if feed:
            with refusals("its engine"):
                self.classes = self.one(bytes(math.prod(shape))).shape[1]

    def bind(self, count: int) -> Callable[[bytes], Probabilities]:
        """A call from the pixels of exactly `count` images to probabilities, (count, classes)."""
        if self._feed:
            return bind_fed(self._session, self._feed, (count, *self._shape))
        (declared,) = self._session.inputs
        array = declared.allocate((count, *self._shape))
        run = self._session.bind([array])
        if declared.scale:
            limits = np.iinfo(declared.dtype)
            levels = np.round(np.arange(256) / declared.scale) + declared.zero_point
            table = levels.clip(limits.min, limits.max).astype(declared.dtype).tobytes()
            memory = array.data.cast("B")

            def quantised(pixels: bytes) -> Probabilities:
                memory[:] = pixels.translate(table)
                return run()

            return quantised
        staged = np.zeros(array.shape, np.uint8)
        memory = staged.data.cast("B")

        def floating(pixels: bytes) -> Probabilities:
            memory[:] = pixels
            array[...] = staged
            return run()

        return floating

    def many(self, pixels: Pixels) -> Probabilities:
        """Take one or more images, (N, ...), in whole batches and then one by one."""
        batch = self._batch
        whole = len(pixels) - len(pixels) % batch
        answers = [self._whole(pixels[i : i + batch].tobytes()) for i in range(0, whole, batch)]
        answers += [self.one(image.tobytes()) for image in pixels[whole:]]
        return np.concatenate(answers)

    @cached_property
    def _whole(self) -> Callable[[bytes], Probabilities]:
        # Made on first use, so that answering single images doesn't pay for its memory.
        return self.one if self._batch == 1 else self.bind(self._batch)
