"""Bundles of a user's own model files."""

import json
import os
import subprocess

import numpy as np
import pytest
import torch
from ai_edge_quantizer import Quantizer, recipe
from PIL import Image
from support import edgekit, edgekit_json, refusal
from torch import nn

from edgekit import Predictor
from edgekit.export.exporter import converting

COLOURS = {"red": (200, 60, 50), "blue": (50, 60, 200), "dark": (60, 60, 60), "pale": (170,) * 3}
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("foreign") / "photos", np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (root / name).mkdir(parents=True)
        for index in range(20):
            pixels = random.normal(colour, 8, 3) + random.normal(0, 10, (40, 50, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(root / name / f"{index}.png")
    return root


class Nearest(nn.Module):
    """Scores each class by how near an image's mean colour is to the class's."""

    def __init__(self, centres, pixel_axes):
        super().__init__()
        centres, self.axes = torch.tensor(centres).float(), pixel_axes
        self.linear = nn.Linear(centres.shape[1], len(centres))
        gain = 4 / centres.var()
        self.linear.weight.data = gain * centres
        self.linear.bias.data = -gain * centres.square().sum(1) / 2

    def forward(self, images):
        return self.linear(images.mean(self.axes))


def centres(order=None):
    return np.array([COLOURS[name] for name in order or sorted(COLOURS)], float)


def save_onnx(net, shape, path, **options):
    with converting():
        torch.onnx.export(
            net.eval(), (torch.zeros(shape),), path, dynamo=False, input_names=["x"], **options
        )
    return path


@pytest.fixture(scope="module")
def files(photos):
    import litert_torch

    folder = photos.parent
    torchy = Nearest((centres() / 255 - MEAN) / STD, (2, 3))
    save_onnx(torchy, (1, 3, 24, 32), folder / "my net.onnx", dynamic_axes={"x": {0: "n"}})
    opencv = nn.Sequential(Nearest(centres()[:, ::-1].copy(), (1, 2)), nn.Softmax(1))
    save_onnx(opencv, (1, 16, 16, 3), folder / "opencv.onnx")
    keras = nn.Sequential(Nearest(centres() / 127.5 - 1, (1, 2)), nn.Softmax(1)).eval()
    with converting():
        content = litert_torch.convert(keras, (torch.zeros(1, 16, 16, 3),)).model_content()
        quantiser = Quantizer(bytearray(content), recipe.static_wi8_ai8())
        seen = [{"args_0": np.full((1, 16, 16, 3), level, np.float32)} for level in (-1, 1)]
        seen = [{"args_0": np.concatenate([each["args_0"] for each in seen])}]
        ranges = quantiser.calibrate({"serving_default": seen})
        (folder / "keras.tflite").write_bytes(quantiser.quantize(ranges).quantized_model)
    return [folder / name for name in ("my net.onnx", "opencv.onnx", "keras.tflite")]


@pytest.fixture(scope="module")
def without_torch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-torch")
    for name in ("torch", "onnx", "scipy"):
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def mine(files, photos, without_torch):
    out = photos.parent / "mine"
    edgekit("bundle", *files, "--data", photos, "--out", out, env=without_torch)
    return out


def test_each_files_conventions_are_found(mine):
    models = json.loads((mine / "manifest.json").read_text())["models"]
    torchy, opencv, keras = (model["variants"][0]["feed"] for model in models.values())
    assert list(models) == ["my-net", "opencv", "keras"]
    assert [model["scores"]["test"] for model in models.values()] == [1, 1, 1]
    assert (torchy["channels_first"], torchy["output"], torchy["batches"]) == (True, "logits", True)
    assert (opencv["bgr"], opencv["std"], opencv["batches"]) == (True, [1 / 255], False)
    assert (keras["mean"], keras["output"]) == ([0.5], "probabilities")
    assert models["keras"]["variants"][0]["precision"] == "int8"


def test_given_a_scaling_it_answers_as_the_owners_code_would(files, photos, tmp_path):
    scaling = ("--mean", "0.485,0.456,0.406", "--std", "0.229, 0.224, 0.225")
    edgekit("bundle", files[0], "--data", photos, *scaling, "--out", tmp_path / "b")
    pixels = np.random.default_rng(0).integers(90, 130, (19, 24, 32, 3), np.uint8)
    inputs = torch.tensor((pixels / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    expected = Nearest((centres() / 255 - MEAN) / STD, (2, 3))(inputs).softmax(1).detach()
    (answers,) = Predictor.load(tmp_path / "b").member_answers(list(pixels)).values()
    assert abs(answers - expected.numpy()).max() < 1e-4


def test_it_is_benched_selected_and_deployed_without_torch(mine, photos, without_torch, tmp_path):
    results, chosen, light = tmp_path / "r.json", tmp_path / "chosen", {"env": without_torch}
    plans = ("--plan", "my-net", "--plan", "keras")
    rows = edgekit_json("bench", mine, *plans, "--data", photos, "--out", results, **light)["rows"]
    assert [(row["probes_match"], row["accuracy"]["value"]) for row in rows] == [(True, 1)] * 2
    edgekit("select", mine, "--results", results, "--max-latency", "1s", "--out", chosen, **light)
    assert edgekit_json("eval", photos, "--bundle", chosen, **light)["accuracy"] == 1
    edgekit("deploy", chosen, "--dir", tmp_path / "board", **light)
    command = [tmp_path / "board/current/bin/edgekit", "predict", photos / "red/0.png", "--json"]
    assert json.loads(subprocess.check_output(command))["label"] == "red"


def test_labels_give_the_order_and_a_wrong_order_is_refused(photos, tmp_path):
    order = ["red", "pale", "blue", "dark"]
    model = save_onnx(Nearest(centres(order) / 255, (2, 3)), (1, 3, 8, 8), tmp_path / "m.onnx")
    command = ("bundle", model, "--data", photos, "--out", tmp_path / "b")
    assert "--labels" in refusal(*command)
    labels = tmp_path / "labels.txt"
    labels.write_text("".join(f"{n} {name}\r\n" for n, name in enumerate(order)), "utf-8-sig")
    assert edgekit_json(*command, "--labels", labels)["models"]["m"]["scores"]["test"] == 1


@pytest.mark.parametrize(
    ("net", "shape", "cause"),
    [
        (Nearest(np.eye(3), (2, 3)), (1, 3, 8, 8), "3 outputs for 4 labels"),
        (Nearest(centres(), (2, 3)), (4, 3, 8, 8), "fixed batch"),
        (nn.Linear(10, 4), (1, 10), "no grey or colour image"),
    ],
)
def test_a_file_that_doesnt_fit_is_refused_with_the_cause(photos, tmp_path, net, shape, cause):
    model = save_onnx(net, shape, tmp_path / "m.onnx")
    assert cause in refusal("bundle", model, "--data", photos, "--out", tmp_path / "b")
    assert not (tmp_path / "b").exists()
