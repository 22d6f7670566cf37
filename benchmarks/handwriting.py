"""The `letters` bundle on handwriting that it never saw, and from file to answer beside Pillow.

It needs `hmbd-sample.zip` and `photo-cells.zip` in `$EDGEKIT_DATA`.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import EDGEKIT, announce, discard, everything, interleaved, verdict
from PIL import Image
from watching import watched

from edgekit import ImageError, Predictor
from edgekit.cli.output import engines_hushed
from edgekit.data.catalog import open_source
from edgekit.data.letters import pens, shapes
from edgekit.report.tables import print_table

SHARES = (1, 0.95, 0.9, 0.8, 0.7)


def answered(samples):
    """Each image's confidence, and whether it is right. An unreadable one is wrong."""
    for each in samples:
        try:
            answer = predictor.predict(each.image)
            yield answer.confidence, answer.label == each.label
        except ImageError:
            yield 0, False


def accuracy():
    sets = {
        "HMBD": (hmbd, 93),
        "photo cells": (everything("photo-cells.zip"), 88),
        "Hijja test": (open_source("hijja").test, 90),
        "AHCD test": (open_source("ahcd").test, None),
    }
    rows = []
    for name, (samples, target) in sets.items():
        confidences, right = np.array(sorted(answered(samples), key=lambda pair: -pair[0])).T
        sure = confidences >= predictor.plan.unsure_below
        shares = [right[: round(share * len(right))].mean() for share in SHARES]
        figures = (*shares, 1 - sure.mean(), right[sure].mean())
        rows.append((name, *(f"{100 * each:.1f}" for each in figures)))
        if target:
            verdict(name, 100 * right.mean(), "%", at_least=target)
    headers = ("Data", *(f"{share:.0%}" for share in SHARES), "Unsure", "The rest")
    print_table("Accuracy, by the share of the surest images that is answered", headers, rows)
    random = np.random.default_rng(12)  # not the seed of the training images
    drawn = (pens.written(shapes.scribble(random), 1, random) for _ in range(500))
    answers = predictor.predict_many((255 * (1 - ink)).astype(np.uint8) for ink in drawn)
    print(f"Generated scribbles marked unsure: {np.mean([each.unsure for each in answers]):.1%}")


def photos(folder):
    """12 megapixels of grainy, shaded paper, with a letter that is large, middling or small."""
    random = np.random.default_rng(0)
    light = np.linspace(150, 220, 4000, dtype=np.float32)[:, None] * (1, 0.97, 0.9)
    for index, (each, side) in enumerate(zip(hmbd, (2400, 2400, 900, 900, 300, 300), strict=False)):
        (scan := Path(folder, "scan.jpg")).write_bytes(each.image)
        page = Image.new("RGB", (4000, 3000), "white")
        page.paste(Image.open(scan).resize((side, side)), (1200, 400))
        pixels = (0.3 + np.asarray(page) * np.float32(0.7 / 255)) * light.astype(np.float32)
        pixels += 3 * random.standard_normal((3000, 4000, 1), np.float32)
        Image.fromarray(pixels.astype(np.uint8)).save(
            path := Path(folder, f"{index}.JPG"), quality=90
        )
        yield path


def beside_decoding(what, files, target):
    def decode(file):
        with Image.open(file) as image:
            image.load()

    passes = {"ours": predictor.predict, "decode": decode}
    seconds = interleaved({n: lambda f=f: discard(map(f, files)) for n, f in passes.items()}, 9)
    ours, plain = (1e3 * each / len(files) for each in seconds.values())
    verdict(f"{what}: {ours:.3g} ms beside {plain:.3g}", ours / plain, "x", at_most=target)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.jpg") for index in range(len(hmbd))]
        for file, each in zip(files, hmbd, strict=True):
            file.write_bytes(each.image)
        beside_decoding("a 300x300 JPEG", files, 3)
        beside_decoding("a 12-megapixel photo", list(photos(folder)), 1)


def memory():
    for count in (1_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            for index in range(count):
                if index < len(hmbd):
                    Path(folder, f"{index}.jpg").write_bytes(hmbd[index].image)
                else:
                    os.link(Path(folder, f"{index % len(hmbd)}.jpg"), Path(folder, f"{index}.jpg"))
            peak_mb = watched(EDGEKIT, "predict", folder).peak_mb
            print(f"`edgekit predict` of {count:,} files peaks at {peak_mb:.0f} MB")


announce()
hmbd = everything("hmbd-sample.zip")
with engines_hushed():
    predictor = Predictor.load("letters")
    parts = {"accuracy": accuracy, "speed": speed, "memory": memory}
    for part in sys.argv[1:] or parts:
        parts[part]()
