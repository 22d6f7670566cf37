import shutil

import numpy as np
import onnx
import pytest
import torch
from support import class_folders, edgekit, refusal

from edgekit import Predictor
from edgekit.export import exporter
from edgekit.export.checks import Reference, RejectedError, check
from edgekit.export.converter import QUANTISATIONS
from edgekit.export.exporter import KINDS, export
from edgekit.export.graph import for_export
from edgekit.export.onnx_converter import OnnxConverter
from edgekit.export.tflite_converter import TfliteConverter
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Plan, Stage
from edgekit.runtime.recorded import Recorded
from edgekit.train.loop import predict
from edgekit.train.models import ARCHITECTURES
from edgekit.train.network import Network
from edgekit.train.runs import trained_models
from edgekit.train.sources import load_model


@pytest.fixture(scope="module")
def small(run):
    return trained_models(run / "plain16")[0]


def reference_for(network, held_out):
    pixels, targets = held_out.validation
    return Reference({"validation": pixels}, targets, predict(network, pixels))


@pytest.mark.parametrize(
    ("name", "unmodified"), [*((name, False) for name in ARCHITECTURES), ("shufflenet", True)]
)
def test_rewriting_a_graph_leaves_its_answers_alone(name, unmodified):
    torch.manual_seed(0)
    model, pixels = Network(name, 5, 1, unmodified), 255 * torch.rand(4, 64, 64, 1)
    with torch.no_grad():
        for norm in (m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
            norm.momentum = 1  # so that its statistics fit, and the output follows the input
            norm.weight.uniform_(0.5, 1.5)
        model(pixels)
        expected = model.eval()(pixels).softmax(1)
        assert expected.std(dim=0).max() > 1e-4
        assert (for_export(model)(pixels) - expected).abs().max() < 1e-5


def test_every_variant_is_there_and_float_matches_pytorch(bundle, small):
    opened = Bundle.open(bundle)
    assert [v.kind for v in opened.manifest.models["plain16"].variants] == list(KINDS)
    pixels, expected = (
        small.held_out().test.pixels,
        np.load(small.folder / "predictions.npz")["test"],
    )
    for backend in ("onnx", "tflite"):
        predictor = Predictor.load(bundle, "plain16", backend=backend, precision="fp32")
        (answers,) = predictor.member_answers(pixels).values()
        assert abs(answers - expected).max() < 1e-4
    recorded = Recorded(opened, "test").run(Plan((Stage((Member("plain16", "onnx-fp32"),)),)))
    assert abs(recorded.shares - expected.max(axis=1)).max() < 1e-3
    assert (recorded.classes == expected.argmax(axis=1)).all()


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_onnx_files_suit_old_runtimes(bundle, precision):
    model = onnx.load(bundle / f"models/plain16.{precision}.onnx", load_external_data=False)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (
        8,
        [("", 17)],
    )
    assert not any(tensor.external_data for tensor in model.graph.initializer)
    operators = {node.op_type for node in model.graph.node}
    assert ("QuantizeLinear" in operators) == (precision == "int8")
    assert "DynamicQuantizeLinear" not in operators


def test_a_bundle_has_no_pickle_and_no_image_of_the_data(bundle, small):
    assert {path.suffix for path in bundle.rglob("*.*")} == {
        ".json",
        ".onnx",
        ".tflite",
        ".npz",
        ".png",
    }
    for file in bundle.glob("answers/*"):
        assert all(array.ndim <= 2 for array in np.load(file, allow_pickle=False).values())


@pytest.mark.parametrize(
    ("backend", "kind"), [("onnx", OnnxConverter), ("tflite", TfliteConverter)]
)
def test_every_repair_gives_a_different_file_that_runs(small, backend, kind):
    network, held_out = load_model(small), small.held_out()
    converter = kind(for_export(network), held_out.calibration[:64])
    files = [converter.convert("int8", quantisation) for quantisation in QUANTISATIONS]
    assert len(set(files)) == len(QUANTISATIONS)
    reference = reference_for(network, held_out)
    for content in files:
        answers = check(
            backend, "int8", content, reference._replace(targets=reference.targets * 0 - 1)
        )
        assert np.mean(answers["validation"].argmax(axis=1) == reference.targets) > 0.9


def test_a_net_that_int8_ruins_is_repaired_with_float_layers(small):
    network, held_out = load_model(small), small.held_out()
    with torch.no_grad():  # one huge channel leaves no int8 steps for the others
        network.net[1].weight[0] *= 3000
        network.net[1].bias[0] *= 3000
        network.net[3].weight[:, 0] /= 3000
    converter = OnnxConverter(for_export(network), held_out.calibration[:64])
    reference = reference_for(network, held_out)
    with pytest.raises(RejectedError, match=r"loses .* points"):
        check("onnx", "int8", converter.convert("int8", QUANTISATIONS[0]), reference)
    assert "in float" in exporter._first_fit(converter, "onnx-int8", reference)[2]


def test_a_variant_that_fails_its_checks_is_left_out_with_the_reason(small, tmp_path, monkeypatch):
    monkeypatch.setattr("edgekit.export.checks.FLOAT_TOLERANCE", 0)
    model = export([small], tmp_path / "b", {"plain16": ["onnx-fp32", "onnx-int8"]}).manifest.models
    assert [v.kind for v in model["plain16"].variants] == ["onnx-int8"]
    assert "differ from PyTorch" in model["plain16"].left_out["onnx-fp32"]


def test_models_of_one_name_from_two_runs_both_go_in(run, tmp_path):
    twin = shutil.copytree(run, tmp_path / "twin")
    models = trained_models(run / "plain16") + trained_models(twin / "plain16")
    manifest = export(models, tmp_path / "b", {"plain16": ["onnx-fp32"]}).manifest
    assert list(manifest.models) == ["plain16", "plain16-2"]


def test_export_replaces_only_a_bundle_and_only_when_told(run, own_bundle, tmp_path):
    arguments = ("export", run / "plain16", "--variant", "onnx-fp32", "--out")
    assert "--force" in refusal(*arguments, own_bundle)
    assert "not a bundle" in refusal(*arguments, class_folders(tmp_path / "mine"), "--force")
    (own_bundle / "notes.txt").touch()
    assert "notes.txt" in refusal(*arguments, own_bundle, "--force")
    (own_bundle / "notes.txt").unlink()
    edgekit(*arguments, own_bundle, "--force")
    assert [path.name for path in (own_bundle / "models").iterdir()] == ["plain16.fp32.onnx"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "own-bundle"]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "shufflenet" else pytest.mark.slow)
        for name in ARCHITECTURES
    ],
)
def test_every_architecture_trains_and_exports_to_every_kind(name, tmp_path):
    edgekit("train", "generated", "--model", name, "--epochs", 8, "--out", tmp_path / "run")
    done = edgekit("export", tmp_path / "run", "--out", tmp_path / "bundle")
    assert all(line.startswith((name, "Next:")) for line in done.stderr.splitlines())
    model = Bundle.open(tmp_path / "bundle").manifest.models[name]
    assert all("loses" in reason for reason in model.left_out.values())
    assert {"onnx-fp32", "tflite-fp32"} <= {variant.kind for variant in model.variants}
    assert min(variant.scores.test for variant in model.variants) > 0.85
