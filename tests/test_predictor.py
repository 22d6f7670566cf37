import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import edgekit, edit_json, encoded, letter, letters, refusal

from edgekit import BundleError, EngineError, ImageError, Predictor
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Plan, Stage
from edgekit.runtime.probes import probe_mismatch


def test_a_path_bytes_a_pil_image_and_an_array_get_one_answer(bundle, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(letter()))
    forms = [tmp_path / "a.png", encoded(letter()), Image.fromarray(letter()), 255 - letter()]
    predictor = Predictor.load(bundle)
    expected = predictor.predict(letter())
    assert expected.label == "ب"
    assert [predictor.predict(form) for form in forms] == [expected] * 4


@pytest.mark.parametrize("plan", ["plain16", "ensemble-all", "ensemble-all-hard"])
@pytest.mark.parametrize("backend", ["onnx", "tflite"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_many_at_once_equals_one_by_one(bundle, plan, backend, precision):
    predictor = Predictor.load(bundle, plan, backend=backend, precision=precision)
    images, labels = letters(71)
    singly, together = [predictor.predict(i) for i in images], predictor.predict_many(images)
    assert [p.label for p in together] == [p.label for p in singly]
    assert [p.confidence for p in together] == pytest.approx([p.confidence for p in singly], 1e-3)
    assert np.mean([p.label == label for p, label in zip(singly, labels, strict=True)]) > 0.9
    assert probe_mismatch(predictor) is None


def test_a_cascade_passes_on_only_what_it_is_unsure_of(bundle):
    opened, (images, _) = Bundle.open(bundle), letters(100)
    small, large = Member("plain16", "tflite-int8"), Member("plain32", "onnx-fp32")
    first = Predictor(opened, Plan((Stage((small,)),))).predict_many(images)
    both = Predictor(opened, Plan((Stage((small, large)),))).predict_many(images)
    bar = float(np.median([p.confidence for p in first])) + 1e-9
    cascade = Predictor(opened, Plan((Stage((small,), exit_at=bar), Stage((small, large)))))
    expected = [
        one if one.confidence >= bar else replace(two, stage=2)
        for one, two in zip(first, both, strict=True)
    ]
    assert {p.stage for p in expected} == {1, 2}
    for got in (cascade.predict_many(iter(images)), [cascade.predict(i) for i in images]):
        assert [(p.label, p.stage) for p in got] == [(p.label, p.stage) for p in expected]
        assert [p.confidence for p in got] == pytest.approx([p.confidence for p in expected], 1e-4)


def test_predict_many_takes_nothing_and_names_a_bad_image(bundle):
    predictor = Predictor.load(bundle)
    assert predictor.predict_many([]) == []
    with pytest.raises(ImageError, match=r"image 1: .*blank"):
        predictor.predict_many([letter(), np.zeros((32, 32), np.uint8)])
    with pytest.raises(ImageError, match="pass a list"):
        predictor.predict_many("letter.png")


def test_threads_can_share_a_predictor(bundle):
    predictor, (images, _) = Predictor.load(bundle, "plain32"), letters(400)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(predictor.predict, images)) == [predictor.predict(i) for i in images]


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("missing", "used"), [("ai_edge_litert", "onnx"), ("onnxruntime", "tflite")]
)
def test_a_plan_uses_the_engine_that_is_installed_and_no_torch(bundle, missing, used):
    code = """import sys
sys.modules[sys.argv[2]] = None
from edgekit import Predictor
predictor = Predictor.load(sys.argv[1], "ensemble-all")
label = predictor.predict(sys.argv[1] + "/probes/1.png").label
print(label, *{m.variant.split("-")[0] for m in predictor.plan.members}, "torch" in sys.modules)"""
    assert python(code, bundle, missing) == f"ب {used} False"


def test_with_no_engine_the_error_says_what_to_install(bundle):
    opened = Bundle.open(bundle)
    with pytest.raises(EngineError, match="pip install ai-edge-litert"):
        opened.resolve(opened.plan(), available=[])


def test_telemetry_is_off_before_onnx_runtime_loads():
    code = """import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "0"
import edgekit
print(os.environ["ORT_DISABLE_TELEMETRY"], "onnxruntime" in sys.modules)"""
    assert python(code) == "1 False"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=99), "has format 99.*upgrade edgekit"),
        (lambda m: m.pop("labels"), "labels is missing"),
        (lambda m: m["labels"].pop(), "8 classes for 7 labels"),
        (lambda m: m["plans"]["default"].update(threads="many"), "threads must be a whole number"),
        (lambda m: m["files"].update({"../secret": "0"}), "is not a name"),
        (lambda m: m["models"].pop("plain16"), "lacks"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(own_bundle, change, cause):
    edit_json(own_bundle / "manifest.json", change)
    with pytest.raises(BundleError, match=f"own-bundle.*{cause}"):
        Predictor.load(own_bundle)


def test_a_changed_or_missing_file_is_refused_by_name(own_bundle):
    model = own_bundle / "models/plain16.int8.tflite"
    content = bytearray(model.read_bytes())
    content[len(content) // 2] ^= 1
    model.write_bytes(content)
    with pytest.raises(BundleError, match=r"plain16\.int8\.tflite has the wrong checksum"):
        Predictor.load(own_bundle, "plain16", precision="int8")
    model.unlink()
    assert "plain16.int8.tflite" in refusal(
        "predict", ".", "--bundle", own_bundle, "--plan", "plain16", "--precision", "int8"
    )


def test_the_command_answers_the_good_files_and_reports_the_bad(bundle, tmp_path):
    (tmp_path / "a.png").write_bytes(b"junk")
    (tmp_path / "ب\x1b.PNG").write_bytes(encoded(letter()))
    done = edgekit("predict", tmp_path, "--bundle", bundle, "--json", status=1)
    bad, good = map(json.loads, done.stdout.splitlines())
    assert "not an image" in bad["error"]
    assert (good["label"], good["unsure"], done.stderr) == ("ب", False, "")
    plain = edgekit("predict", good["path"], "--bundle", bundle).stdout
    assert "\\x1b.PNG\tب beh\t" in plain


def test_mistyped_names_get_a_suggestion(bundle):
    assert "'plain16'" in refusal("predict", ".", "--bundle", bundle, "--plan", "plan16")
    assert "'predict'" in refusal("predcit")
    assert "--help" in refusal("bench", "--threds", status=2)


def test_ctrl_c_at_any_moment_leaves_a_predictor_usable():
    program = """import random, signal, numpy, edgekit
predictor, image = edgekit.Predictor.load("ahcd", "plain8"), numpy.eye(32, dtype="uint8") * 255
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
for _ in range(5000):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 3e-4))
        while True:
            predictor.predict(image)
    except KeyboardInterrupt:
        pass
signal.alarm(20)
predictor.predict(image)"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
