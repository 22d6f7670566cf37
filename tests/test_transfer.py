"""Starting weights, frozen layers and ablations."""

import socket
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import edgekit, edgekit_json, refusal, require
from torchvision import models as torchvision
from training import train

from edgekit import EdgekitError
from edgekit.data.dataset import prepare
from edgekit.runtime.preprocess import Preprocessing
from edgekit.study.assessment import multiply_adds
from edgekit.train.models import ARCHITECTURES, architecture
from edgekit.train.network import build, unpack
from edgekit.train.planning import plan
from edgekit.train.recipe import ModelRecipe, Recipe
from edgekit.train.sources import load_model, starting_weights

TIMM = "timm/mobilenetv3_small_100.lamb_in1k"
TORCHVISION = {
    "mobilenet": "mobilenet_v3_small",
    "mnasnet": "mnasnet0_5",
    "shufflenet": "shufflenet_v2_x0_5",
    "squeezenet": "squeezenet1_1",
}


def settings_of(name, **keys):
    recipe = Recipe("", {"model": ModelRecipe(name, **keys)})
    return plan(recipe, Preprocessing("ink", 32), 1000)["model"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """torchvision's cache. Downloads go to a proxy on loopback that takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        (folder := tmp_path / "torch/hub/checkpoints").mkdir(parents=True)
        yield folder


def cache(hub, name):
    tensors = torchvision.get_model(TORCHVISION[name]).state_dict()
    url = torchvision.get_model_weights(TORCHVISION[name]).IMAGENET1K_V1.url
    torch.save(tensors, path := hub / url.rpartition("/")[2])
    return tensors, path


@pytest.mark.parametrize("name", TORCHVISION)
def test_torchvisions_cached_weights_fill_all_but_the_output_layer(name, hub, source):
    tensors, _ = cache(hub, name)
    settings = settings_of(name, strategy="finetune", weights="imagenet")
    start = unpack(starting_weights(None, settings, source))
    own = build(settings, 8, start).net.state_dict()
    assert [len(own[key]) for key in own if not torch.equal(own[key], tensors[key])] == [8, 8]
    assert (settings.unmodified, settings.preprocessing.size) == (True, 224)


def test_missing_or_damaged_weights_stop_it_before_any_training(hub, tmp_path):
    command = ("train", "generated", "--model", "squeezenet", "--out", tmp_path / "run")
    message = refusal(*command, "--strategy", "frozen")
    assert "can't be downloaded" in message
    assert str(hub / "squeezenet1_1-b8a52dc0.pth") in message
    cache(hub, "squeezenet")[1].write_bytes(b"PK cut short")
    assert "are damaged" in refusal(*command, "--strategy", "finetune")
    assert not (tmp_path / "run").exists()


def test_frozen_changes_only_the_head_and_finetune_changes_all(run, source, data, tmp_path):
    models = {
        strategy: ModelRecipe("plain16", epochs=2, strategy=strategy, weights=str(run))
        for strategy in ("frozen", "finetune")
    }
    start = torch.load(run / "plain16/weights.pt")
    frozen, finetuned = (
        [key for key, own in load_model(m).state_dict().items() if not torch.equal(own, start[key])]
        for m in train(source, data, models, tmp_path)
    )
    assert [key for key in frozen if "num_batches" not in key] == ["net.20.weight", "net.20.bias"]
    assert set(finetuned) >= {key for key in start if "num_batches" not in key}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_freezes_its_statistics(name):
    model = build(replace(settings_of(name), strategy="frozen"), 5).train()
    before = [buffer.clone() for buffer in model.buffers()]
    model(255 * torch.rand(2, 32, 32, 1)).sum().backward()
    torch.testing.assert_close(list(model.buffers()), before)
    assert 2 <= sum(weight.grad is not None for weight in model.parameters()) <= 4


def test_weights_come_from_either_kind_of_file_and_must_fit(run, source, tmp_path):
    tensors = torch.load(run / "plain16/weights.pt")
    save_file({k: v.contiguous() for k, v in tensors.items()}, tmp_path / "w.safetensors")
    for path in (run / "plain16/weights.pt", tmp_path / "w.safetensors"):
        start = unpack(starting_weights(path, settings_of("plain16"), source))
        assert torch.equal(start["0.weight"], tensors["net.0.weight"])
        with pytest.raises(EdgekitError, match="of another net"):
            starting_weights(path, settings_of("plain32"), source)
    torch.save(torch.nn.ReLU(), tmp_path / "pickled.pt")
    with pytest.raises(EdgekitError, match="is not a file of weights"):
        starting_weights(tmp_path / "pickled.pt", settings_of("plain16"), source)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategy": "finetune"}, "has no ImageNet weights"),
        ({"weights": "/no/such/file"}, "there are no weights at"),
        ({"architecture": "timm/resnet_18"}, "did you mean 'resnet18'"),
        ({"extra_blocks": 1}, "is for mnasnet"),
        ({"batch_norm": True}, "has BatchNorm already"),
    ],
)
def test_what_cannot_be_done_is_refused(source, data, tmp_path, keys, message):
    with pytest.raises(EdgekitError, match=message):
        train(source, data, {"plain16": ModelRecipe(**keys)}, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_that_trained_on_the_held_out_images_is_no_start(run, source, data, tmp_path):
    other = replace(source, train=source.train[200:], test=source.train[:200])
    wanted = {"plain16": ModelRecipe(weights=str(run))}
    with pytest.raises(EdgekitError, match="trained on images that generated holds out"):
        train(other, prepare(other, data.preprocessing), wanted, tmp_path)


@pytest.mark.parametrize("change", [{"extra_blocks": 2}, {"first_kernel": 5}, {"dropout": 0.4}])
@pytest.mark.parametrize("unmodified", [False, True])
def test_an_ablation_starts_out_answering_as_its_baseline(change, unmodified):
    settings, pixels = settings_of("mnasnet", unmodified=unmodified), 255 * torch.rand(4, 64, 64, 1)
    baseline = build(settings, 5)
    baseline(pixels)  # moves its statistics
    changed = build(replace(settings, **change), 5, baseline.net.state_dict())
    assert repr(changed) != repr(baseline)
    features = [
        model.eval().net.layers(pixels.permute(0, 3, 1, 2).expand(-1, 1 + 2 * unmodified, -1, -1))
        for model in (changed, baseline)
    ]
    torch.testing.assert_close(*features, atol=1e-3, rtol=1e-3)


def test_batch_norm_and_dropout_are_added_where_there_are_none():
    def count(model, kind):
        return sum(isinstance(module, kind) for module in model.modules())

    normed = build(settings_of("squeezenet", unmodified=True, batch_norm=True), 5)
    assert count(normed, torch.nn.BatchNorm2d) == count(normed.net.features, torch.nn.Conv2d) == 25
    assert count(build(settings_of("shufflenet", dropout=0.3), 5), torch.nn.Dropout) == 1


@pytest.mark.parametrize("name", TORCHVISION)
def test_multiply_adds_match_torchvisions_own_figures(name):
    published = torchvision.get_model_weights(TORCHVISION[name]).IMAGENET1K_V1.meta["_ops"]
    model = build(settings_of(name, unmodified=True), 1000).eval()
    assert multiply_adds(model, (224, 224, 1)) / 1e9 == pytest.approx(published, abs=0.001)


def test_real_imagenet_weights_transfer_and_the_timm_model_exports(tmp_path, monkeypatch):
    from huggingface_hub import constants

    # The hub's client can't wait for longer than 2**31 ms, and fails if it is told to.
    seconds = min(constants.HF_HUB_ETAG_TIMEOUT, 10**6)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", seconds)
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(seconds))
    try:
        architecture(TIMM).published.imagenet()
    except EdgekitError as error:
        require(False, str(error))
    options = ("--model", TIMM, "--strategy", "frozen", "--size", 64, "--epochs", 3)
    (trained,) = edgekit_json("train", "generated", *options, "--out", tmp_path / "run")["models"]
    assert trained["accuracy"] > 0.6  # of eight classes, with only the last layer trained
    published = architecture(TIMM).published.imagenet()["conv_stem.weight"]
    assert torch.equal(
        torch.load(tmp_path / "run" / trained["name"] / "weights.pt")["net.conv_stem.weight"],
        published,
    )
    edgekit("export", tmp_path / "run", "--variant", "onnx-fp32", "--out", tmp_path / "bundle")
    scored = edgekit_json("eval", "generated", "--bundle", tmp_path / "bundle", "--noise-images", 0)
    assert np.isclose(scored["accuracy"], trained["accuracy"])
