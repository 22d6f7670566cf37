"""Is `edgekit bench` quick, and does its p50 agree with a plain stopwatch loop?"""

import statistics
import time

import numpy as np
from harness import announce, edgekit, verdict
from PIL import Image

from edgekit import Predictor

ROUNDS = 5


def stopwatch_ms(plan, backend):
    predictor = Predictor.load("ahcd", plan, backend=backend, precision="int8")
    image = np.asarray(Image.open(predictor.bundle.folder / "probes/1.png"))
    times, end = [], time.perf_counter() + 1.5
    while (start := time.perf_counter()) < end:
        predictor.predict(image)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


announce()
results, seconds = edgekit("bench")
verdict(f"a bare `edgekit bench`, {len(results['rows'])} rows", seconds, " s", at_most=60)
for plan, backend in (("plain16", "tflite"), ("mobilenet", "onnx"), ("ensemble-4", "tflite")):
    ratios = []
    for _ in range(ROUNDS):
        benched, _ = edgekit("bench", "--plan", plan, "--backend", backend, "--precision", "int8")
        ratios.append(benched["rows"][0]["image_ms"]["p50"] / stopwatch_ms(plan, backend))
    gap = 100 * abs(statistics.median(ratios) - 1)
    verdict(f"p50 of {plan} on {backend}, off the stopwatch by", gap, "%", at_most=10)
