"""edgekit beside its peers, on AHCD's test images, interleaved in one run. `make bench-speed`.

Arguments choose among its parts: overhead, start-up, predictions and peers.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import paper_way
import peers
import predictions
from harness import EDGEKIT, announce, discard, edgekit, interleaved, one_by_one, verdict
from PIL import Image

from edgekit import Predictor
from edgekit.cli.output import engines_hushed
from edgekit.data.catalog import open_source
from edgekit.measure.device import usable_cores
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Plan, Stage
from edgekit.runtime.recorded import Recorded

ROUNDS = 5
BATCH = 32
PAPER_IMAGES = 32
MARGIN = 0.001

bundle, source = Bundle.open("ahcd"), open_source("ahcd")
images = np.stack([each.image for each in source.test])
inputs = source.preprocessing.stack(images)


def accuracy(predictor):
    pairs = zip(predictor.predict_many(images), source.test, strict=True)
    return statistics.fmean(answer.label == each.label for answer, each in pairs)


def ours(predictor, batch):
    return partial(predictor.predict_many, images) if batch > 1 else one_by_one(predictor, images)


def theirs(members, batch, pixels=inputs):
    """A soft vote of hand-written loops."""
    batches = [pixels[start : start + batch] for start in range(0, len(pixels), batch)]
    first, *others = members
    if not others:
        return lambda: discard(first(each).argmax(1) for each in batches)
    return lambda: discard(sum((m(b) for m in others), first(b)).argmax(1) for b in batches)


def rivals(floor):
    """The smallest groups of models that reach `floor`, picked on test data in their favour."""
    test, models, found = Recorded(bundle, "test"), bundle.manifest.models, []
    for size in range(1, len(models) + 1):
        for group in itertools.combinations(models, size):
            forms = itertools.product(
                *([Member(n, v.kind) for v in models[n].variants] for n in group)
            )
            if not any(set(known) <= set(group) for known in found) and any(
                test.accuracy(Plan((Stage(form),))) >= floor - 1e-9 for form in forms
            ):
                found.append(group)
    return found


def fastest_rival(groups, ways, batch, threads):
    """Each model gets its fastest engine and precision, whatever that does to its accuracy."""
    best = {}
    for name, options in ways.items():
        loops = {title: engine(path, batch, threads) for title, (engine, path) in options.items()}
        seconds = interleaved(
            {t: theirs([loop], batch, inputs[:320]) for t, loop in loops.items()}, 3
        )
        title = min(seconds, key=seconds.get)
        best[name] = seconds[title], title, loops[title]
        if batch == 1:
            print(f"  {name}: " + ", ".join(f"{t} {s / 320e-6:.0f}" for t, s in seconds.items()))
    group = min(groups, key=lambda group: sum(best[name][0] for name in group))
    return " + ".join(f"{n} ({best[n][1]})" for n in group), [best[name][2] for name in group]


def beside_peers(folder):
    default, four = Predictor.load("ahcd"), Predictor.load("ahcd", "ensemble-4")
    verdict("default plan, AHCD test", 100 * accuracy(default), "%", at_least=98.5)
    exact = accuracy(Predictor.load("ahcd", "ensemble-4", precision="fp16"))
    verdict(
        "ensemble-4's loss beside float", 100 * (exact - accuracy(four)), " points", at_most=0.1
    )
    results, fitted = Path(folder, "results.json"), Path(folder, "ensemble-4")
    edgekit("bench", *(f"--plan={name}" for name in paper_way.NETS), "--out", results)
    edgekit("select", "ahcd", "--plan", "ensemble-4", "--results", results, "--out", fitted)
    chosen = Predictor.load(fitted)
    print("fitted: " + ", ".join(f"{m.model} {m.variant}" for m in chosen.plan.members))
    verdict("its loss beside float", 100 * (exact - accuracy(chosen)), " points", at_most=0.1)
    groups = rivals(accuracy(default) - MARGIN)
    ways = {name: peers.all_ways(bundle, name, folder) for name in bundle.manifest.models}
    large = np.stack(
        [Image.fromarray(i).resize((224, 224)).convert("RGB") for i in images[:PAPER_IMAGES]]
    )
    eager = [paper_way.eager(name) for name in paper_way.NETS]
    for batch, threads in ((1, 1), (BATCH, 1), (BATCH, usable_cores())):
        print(f"\n{'One image' if batch == 1 else 'Batches'}, {threads} thread(s), us an image")
        peers.torch.set_num_threads(threads)
        title, rival = fastest_rival(groups, ways, batch, threads)
        plain = [
            peers.onnxruntime(ways[n]["onnxruntime fp32"][1], batch, threads)
            for n in paper_way.NETS
        ]
        passes = {
            "default": ours(Predictor.load("ahcd", threads=threads), batch),
            title: theirs(rival, batch),
            "ensemble-4": ours(Predictor.load("ahcd", "ensemble-4", threads), batch),
            "fitted ensemble-4": ours(Predictor.load(fitted, threads=threads), batch),
            "plain float loop": theirs(plain, batch),
            "the paper's way": theirs(eager, batch, large),
        }
        us = {name: 1e6 * s / len(images) for name, s in interleaved(passes, ROUNDS).items()}
        us["the paper's way"] *= len(images) / PAPER_IMAGES
        print("  " + "; ".join(f"{name} {time:.1f}" for name, time in us.items()))
        verdict("default beside the paper's way", us["the paper's way"] / us["default"], "x", 1000)
        verdict(f"default beside {title}", us[title] / us["default"], "x", 2)
        for name in ("ensemble-4", "fitted ensemble-4"):
            verdict(f"{name} beside the plain loop", us["plain float loop"] / us[name], "x", 2)


def overhead():
    interpreter = peers.import_engine("tflite").Interpreter(
        str(bundle.folder / "models/plain16.int8.tflite")
    )
    interpreter.allocate_tensors()
    passes = {
        "ours": ours(Predictor.load("ahcd", "plain16", precision="int8"), 1),
        "bare": lambda: discard(interpreter.invoke() for _ in range(len(images))),
    }
    seconds = interleaved(passes, 6 * ROUNDS)
    extra = 1e6 * (seconds["ours"] - seconds["bare"]) / len(images)
    verdict("overhead over a bare invoke()", extra, " us", at_most=8)


def start_up_and_memory():
    commands = {
        "predict": [EDGEKIT, "predict", bundle.folder / "probes/1.png"],
        "imports": [sys.executable, "-c", "import numpy, PIL.Image"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    seconds = interleaved({name: partial(run, command) for name, command in commands.items()}, 20)
    what = f"`edgekit predict` ({1e3 * seconds['predict']:.0f} ms) beside importing numpy and PIL"
    verdict(what, seconds["predict"] / seconds["imports"], "x", at_most=2.5)
    (row,) = edgekit("bench", "--plan", "default")[0]["rows"]
    verdict("default plan's peak", row["peak_mb"] / 1.048576, " MiB", at_most=55)


announce()
with tempfile.TemporaryDirectory() as scratch, engines_hushed():
    parts = {
        "overhead": overhead,
        "start-up": start_up_and_memory,
        "predictions": partial(predictions.compare, bundle, images, Path(scratch)),
        "peers": partial(beside_peers, scratch),  # last, as their threads stay about
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
