"""The word model's files: int8 for each engine, scored in that engine."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn

from edgekit.export.converter import QUANTISATIONS
from edgekit.export.exporter import converting
from edgekit.export.graph import folded
from edgekit.export.onnx_converter import OnnxConverter
from edgekit.export.tflite_converter import TfliteConverter
from edgekit.runtime.classifier import Classifier
from edgekit.runtime.engines import Backend
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.images import Pixels
from edgekit.train.words import Batch, WordNet, error_rate
from edgekit.words.joined import HEIGHT, TILE

_MOST_LOSS = 0.005


@torch.no_grad()
def exported(
    trained: WordNet, calibration: Sequence[Batch], validation: Sequence[Batch]
) -> Iterator[tuple[Backend, bytes, float]]:
    """Each file, and its share of wrong letters."""
    graph = nn.Sequential(folded(trained.eval()), nn.Softmax(dim=2)).eval()
    validation = [batch for batch in validation if batch.pixels.shape[2] <= TILE]
    exact = error_rate([graph(torch.from_numpy(_tiles(b)).float()) for b in validation], validation)
    images = np.concatenate([_tiles(batch) for batch in calibration])
    backend: Backend
    for backend, converter in (("tflite", TfliteConverter), ("onnx", OnnxConverter)):
        with converting():
            content = converter(graph, images).convert("int8", QUANTISATIONS[0])
        engine = Classifier(backend, content, (HEIGHT, TILE, 1), 1)
        wrong = error_rate(
            [torch.from_numpy(engine.many(_tiles(b))) for b in validation], validation
        )
        if wrong > exact + _MOST_LOSS:
            raise EdgekitError(
                f"int8 in {backend} misreads {wrong:.1%}, not {exact:.1%}: train it again"
            )
        yield backend, content, wrong


def _tiles(batch: Batch) -> Pixels:
    pixels = batch.pixels.numpy()[:, :, :TILE].astype(np.uint8)
    return np.pad(pixels, ((0, 0), (0, 0), (0, TILE - pixels.shape[2]), (0, 0)))
