"""What the benchmarks share: fair timing, and a verdict on each target."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

from edgekit.data.catalog import open_source
from edgekit.data.samples import in_order
from edgekit.measure import device

EDGEKIT = str(Path(sys.executable).with_name("edgekit"))


def announce():
    here = device.describe()
    engines = ", ".join(f"{name} {version}" for name, version in here.engines.items())
    print(f"{here.title}; {engines}")
    print(f"Other programs are using {device.busy_share():.0%} of the processor.\n")


def everything(name):
    """All the samples of a file in `$EDGEKIT_DATA`."""
    source = open_source(str(Path(os.environ["EDGEKIT_DATA"], name)))
    return in_order([each for part in source.parts for each in part])


def interleaved(passes, rounds):
    """Run each pass once a round, so that drift meets all alike. Return median seconds a pass."""
    seconds = {name: [] for name in passes}
    for _ in range(1 + rounds):
        for name, run in passes.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def discard(answers):
    """Keeping them would time the garbage collector, which walks all of PyTorch's objects."""
    deque(answers, maxlen=0)


def one_by_one(predictor, images):
    rows = list(images)
    return lambda: discard(predictor.predict(image) for image in rows)


def edgekit(*arguments):
    """Run a command. Return its JSON and its seconds."""
    start = time.perf_counter()
    command = [EDGEKIT, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - start


def verdict(what, value, unit="", at_least=None, at_most=None):
    met = value >= at_least if at_most is None else value <= at_most
    target = f">= {at_least:g}" if at_most is None else f"<= {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'} {what}: {value:.4g}{unit} (target {target}{unit})")
