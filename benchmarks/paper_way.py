"""The ensembles paper's Table VIII, the paper's way: unmodified nets at 224 pixels.

Each is timed in PyTorch, and exported to ONNX Runtime and LiteRT, on one thread and in float32.
Weights don't change the time, so nothing is trained. Every row is a fresh process.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from edgekit.measure.memory import peak_mb, resident_mb
from edgekit.measure.timing import time_calls
from edgekit.runtime.classifier import Classifier
from edgekit.runtime.engines import import_engine
from edgekit.runtime.voting import vote

NETS = ("mobilenet", "mnasnet", "shufflenet", "squeezenet")
ROWS = {name: (name,) for name in NETS} | {"ensemble-4": NETS, "ensemble-3": NETS[:3]}
SHAPE = (224, 224, 3)
BATCH = 32


def unmodified(name):
    import torch

    from edgekit.train.network import Network

    torch.set_num_threads(1)
    return Network(name, 28, 3, unmodified=True).eval()


def eager(name):
    """A call from uint8 images, (N, 224, 224, 3), to probabilities, as the paper's code would."""
    import torch

    net = unmodified(name).net

    @torch.inference_mode()
    def run(images):
        tensor = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255
        return net(tensor).softmax(1).numpy()

    return run


def export(folder):
    from edgekit.cli.output import engines_hushed
    from edgekit.export.converter import QUANTISATIONS
    from edgekit.export.exporter import converter_for, converting
    from edgekit.export.graph import for_export

    for name in NETS:
        print(f"exporting {name}", file=sys.stderr)
        for backend in ("onnx", "tflite"):
            with engines_hushed(), converting():
                graph, images = for_export(unmodified(name)), np.zeros((2, *SHAPE), np.uint8)
                content = converter_for(backend, graph, images).convert("fp32", QUANTISATIONS[0])
            Path(folder, f"{name}.{backend}").write_bytes(content)


def measure(folder, engine, row):
    if engine == "pytorch":
        import edgekit.train.network  # noqa: F401  (its libraries are not the model's memory)
    else:
        import_engine(engine)
    images = np.random.default_rng(0).integers(0, 256, (BATCH, *SHAPE), np.uint8)
    before = resident_mb()
    members = [
        eager(name)
        if engine == "pytorch"
        else Classifier(engine, Path(folder, f"{name}.{engine}").read_bytes(), SHAPE, 1).many
        for name in ROWS[row]
    ]
    loaded = resident_mb()

    def answer(batch):
        return vote("soft", [member(batch) for member in members], ()).argmax(axis=1)

    image_ms = statistics.fmean(time_calls([(answer, images[:1])], 1, 20, 1000))
    batch_ms = statistics.fmean(time_calls([(answer, images)], 1, 2, 1000))
    return batch_ms, image_ms, loaded - before, peak_mb() - before, peak_mb()


def main():
    from harness import announce

    from edgekit.report.tables import print_table
    from edgekit.report.text import figure

    announce()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        export(folder)
        for row in ROWS:
            print(f"timing {row}", file=sys.stderr)
            for engine in ("pytorch", "onnx", "tflite"):
                command = [sys.executable, __file__, folder, engine, row]
                figures = json.loads(
                    subprocess.run(command, capture_output=True, check=True).stdout
                )
                rows.append((f"{row} " * (engine == "pytorch"), engine, *map(figure, figures)))
    headers = ("Model", "Engine", "Batch 32\nms", "Image\nms", "Load\nMB", "Infer\nMB", "Peak\nMB")
    print_table("Unmodified nets, 224 pixels, float32, 1 thread", headers, rows, text_columns=2)


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]))) if sys.argv[1:] else main()
