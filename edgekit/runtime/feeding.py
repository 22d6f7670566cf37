"""Run a model that edgekit didn't export as if it had: raw pixels in, probabilities out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edgekit.runtime.errors import EngineError
from edgekit.runtime.manifest import Feed
from edgekit.runtime.session import Session


def bind_fed(
    session: Session, feed: Feed, shape: tuple[int, ...]
) -> Callable[[bytes], NDArray[np.float32]]:
    """`shape` is (N, H, W, C)."""
    (declared,) = session.inputs
    staged = np.zeros(shape, np.uint8)
    memory = staged.data.cast("B")
    values = staged[..., ::-1] if feed.bgr else staged
    gain = 1 / (255 * np.array(feed.std, np.float32))
    offset = -np.array(feed.mean, np.float32) / np.array(feed.std, np.float32)
    if declared.scale:
        gain, offset = gain / declared.scale, offset / declared.scale + declared.zero_point
    if feed.channels_first:
        values, gain, offset = (
            values.transpose(0, 3, 1, 2),
            gain[:, None, None],
            offset[:, None, None],
        )
    try:
        work = np.zeros(values.shape, np.float32)
        np.broadcast_to(gain + offset, work.shape)
        # Grey models may lack the channel axis, and dense ones take a flat row.
        forms = {4: work.shape, 3: shape[:3], 2: (shape[0], -1)}
        given = work.reshape(forms[len(declared.shape)])
    except (ValueError, KeyError):
        raise EngineError("the model doesn't take the images that its bundle says") from None
    array = given if declared.dtype == np.float32 else declared.allocate(given.shape)
    limits = np.iinfo(declared.dtype) if declared.dtype.kind in "iu" else None
    run, (scale, zero_point) = session.bind([array]), session.output_quantisation

    def answer(pixels: bytes) -> NDArray[np.float32]:
        memory[:] = pixels
        np.add(np.multiply(values, gain, out=work), offset, out=work)
        if limits:
            np.rint(work, out=work).clip(limits.min, limits.max, out=work)
        if array is not given:
            array[...] = given
        scores = np.asarray(run(), np.float32).reshape(shape[0], -1)
        if scale:
            scores = (scores - np.float32(zero_point)) * np.float32(scale)
        return scores if feed.output == "raw" else _probabilities(scores, feed.output == "logits")

    return answer


def _probabilities(scores: NDArray[np.float32], logits: bool) -> NDArray[np.float32]:
    if scores.shape[1] == 1:  # two classes, and a score for the second
        scores = np.hstack([0 * scores if logits else 1 - scores, scores])
    if logits:
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    scores = np.maximum(scores, np.float32(1e-9))
    shares: NDArray[np.float32] = scores / scores.sum(axis=1, keepdims=True)
    return shares
