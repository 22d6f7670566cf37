"""Made-up inputs of any size, in the current folder. Nothing in edgekit was tuned on them."""

import shutil
import sys
import zipfile
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path

import numpy as np
from harness import edgekit
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from edgekit.data.generated import LABELS, draw_letter
from edgekit.data.published import LETTERS
from edgekit.measure.results import read_results
from edgekit.runtime import records
from edgekit.runtime.bundle import Bundle

TESTS = Path(__file__).parent.parent / "tests"
sys.path[:0] = str(TESTS), str(TESTS / "boards")
import simulation  # noqa: E402
import written  # noqa: E402

SIDE = 24


def made(suffix=""):
    """The function writes at a path, once for each set of arguments, and the path is returned."""

    def wrap(write):
        @cache
        @wraps(write)
        def path_of(*arguments):
            path = Path("-".join((write.__name__, *map(str, arguments))) + suffix)
            write(path, np.random.default_rng(77), *arguments)
            return path

        return path_of

    return wrap


def _on_paper(ink, random):
    light = np.linspace(*random.uniform(170, 240, 2), ink.shape[1], dtype=np.float32)
    grain = 2 * random.standard_normal(ink.shape, np.float32)
    return Image.fromarray((light * (1 - ink / np.float32(330)) + grain).astype(np.uint8))


@made()
def letters(path, random, count):
    """Class folders of JPEGs, 140 pixels a side."""
    for index in range(count):
        (folder := path / LABELS[index % len(LABELS)]).mkdir(parents=True, exist_ok=True)
        _on_paper(draw_letter(folder.name, random, 140), random).save(folder / f"{index}.jpg")


@made(".png")
def page(path, random, megapixels):
    side = round(1000 * megapixels**0.5)
    ink = Image.fromarray(draw_letter(LABELS[1], random, 200)).resize((side, side))
    _on_paper(np.asarray(ink), random).convert("RGB").save(path, compress_level=1)


@made(".zip")
def zipped(path, random, count):
    with zipfile.ZipFile(path, "w") as archive:
        for file in letters(count).rglob("*.jpg"):
            archive.write(file)


@made(".csv")
def path_table(path, random, count):
    path.write_text("".join(f"{f},{f.parent.name}\n" for f in letters(count).rglob("*.jpg")))


@made(".csv")
def pixel_table(path, random, count):
    rows = [[n % 8, *draw_letter(LABELS[n % 8], random, 28).ravel()] for n in range(count)]
    np.savetxt(path, rows, "%d", ",", header="label" + ",p" * 784, comments="")


@cache
def _patterns(classes):
    coarse = np.random.default_rng(classes).normal(0, 1, (classes, SIDE // 4, SIDE // 4))
    return coarse.repeat(4, 1).repeat(4, 2)


@made()
def textures(path, random, classes, each=10):
    for number, pattern in enumerate(_patterns(classes)):
        (folder := path / f"c{number:05}").mkdir(parents=True)
        for index in range(each):
            noise = random.normal(0, 1, _patterns(classes).shape[1:])[:: SIDE // 6, :: SIDE // 6]
            pixels = 128 + 25 * (pattern + 1.1 * noise.repeat(4, 0).repeat(4, 1))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")


@made(".onnx")
def matcher(path, random, classes, seed):
    """Someone else's classifier of those textures."""
    weights = _patterns(classes).reshape(classes, -1).T
    weights = weights + np.random.default_rng(seed).normal(0, 1, weights.shape)
    bias = -weights.sum(axis=0) / 2 - (_patterns(classes) ** 2).sum(axis=(1, 2)) / 20
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["x"], ["f"]),
            helper.make_node("Gemm", ["f", "w", "b"], ["y"]),
        ],
        "matcher",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", classes])],
        [
            numpy_helper.from_array(a.astype(np.float32) / 2, n)
            for a, n in ((weights, "w"), (bias, "b"))
        ],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())


def matchers(classes, models):
    return [matcher(classes, seed) for seed in range(models)]


@made()
def bundle(path, random, classes, models=3):
    edgekit("bundle", *matchers(classes, models), "--data", textures(classes), "--out", path)


@made(".json")
def costs(path, random, classes, models=3, board=0):
    """Results for that bundle, with made-up times."""
    device = replace(simulation.DEVICE, host=f"board{board}")
    opened = Bundle.open(bundle(classes, models).absolute())
    times = random.uniform(0.05, 0.5, models).tolist()
    records.write(path, simulation.results_of(opened, times, device=device))


@made(".json")
def benched(path, random):
    edgekit(
        "bench", "--plan", "plain8", "--backend", "tflite", "--precision", "int8", "--out", path
    )


@made(".json")
def results(path, random, rows, board=0):
    """Copies of a real row."""
    real = read_results(benched())
    copies = tuple(replace(real.rows[0], name=f"plan{number}") for number in range(rows))
    records.write(path, replace(real, rows=copies, device=replace(real.device, host=f"b{board}")))


@made(".toml")
def recipe(path, random, models):
    seeds = f"seed = {list(range(models))}"
    path.write_text(f'data = "{letters(400)}"\n[models]\nplain8 = {{ epochs = 4, {seeds} }}')


@made()
def run(path, random, models):
    edgekit("train", letters(400), "--model", "plain8", "--epochs", 10, "--out", path)
    for number in range(1, models):
        shutil.copytree(path / "plain8", path / f"copy{number}")


@cache
def _words(count):
    random = np.random.default_rng(5)
    return ["".join(random.choice(LETTERS, random.integers(3, 8))) for _ in range(count)]


@made(".txt")
def lexicon(path, random, count):
    path.write_text("\n".join(_words(count)))


@made()
def words(path, random, count):
    """Class folders of words from the lexicon."""
    for word in _words(count):
        (path / word).mkdir(parents=True, exist_ok=True)
        written.photographed(written.joined(word)).save(path / word / "0.jpg")
