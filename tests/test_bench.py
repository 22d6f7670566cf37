import json
import os
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
from onnx import TensorProto, helper, numpy_helper, save
from support import EDGEKIT, edgekit, edgekit_json, refusal

from edgekit.measure.bench import bench
from edgekit.measure.jobs import Request, Target, jobs
from edgekit.measure.results import read_results
from edgekit.runtime.manifest import Member, Plan, Stage

ONE_ROW = ("--plan", "plain16", "--backend", "tflite", "--precision", "int8")


def onnx_file(path, nodes, inputs, weights=()):
    inputs = [helper.make_tensor_value_info(*each) for each in inputs]
    graph = helper.make_graph(
        nodes, "g", inputs, [helper.make_empty_tensor_value_info("y")], weights
    )
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def test_a_row_has_every_figure_and_its_raw_samples(bundle, tmp_path):
    printed = edgekit_json("bench", bundle, *ONE_ROW, "--out", tmp_path / "r.json")
    assert printed == json.loads((tmp_path / "r.json").read_text())
    results = read_results(tmp_path / "r.json")
    (row,) = results.rows
    assert (row.name, row.backend, row.precision, row.threads) == ("plain16", "tflite", "int8", 1)
    pooled = np.concatenate([sample.image_ms for sample in row.samples])
    assert row.image_ms.p50 == pytest.approx(np.median(pooled), abs=1e-6)
    assert row.worst_ms == row.image_ms.p90 >= row.image_ms.p50 > 0
    assert 0 < row.load_mb <= row.inference_mb < row.peak_mb
    assert (row.accuracy.source, row.probes_match, results.complete) == ("recorded", True, True)
    assert list(row.files) == ["models/plain16.int8.tflite"]
    assert "--force" in refusal("bench", bundle, "--out", tmp_path / "r.json")


def test_the_peak_is_the_fresh_processs_own(bundle):
    ballast = np.ones(400_000_000, np.uint8)
    request = Request((Target("b", str(bundle)),), ("plain16",), "tflite", "int8")
    assert list(bench(request))[-1].row.peak_mb < ballast.nbytes / 2e6


def test_accuracy_is_measured_on_given_data_as_eval_does(bundle):
    (row,) = edgekit_json("bench", bundle, *ONE_ROW, "--data", "generated")["rows"]
    scored = edgekit_json("eval", "generated", "--bundle", bundle, *ONE_ROW)["accuracy"]
    assert row["accuracy"] == {
        "value": scored,
        "source": "measured",
        "data": "generated",
        "images": 320,
    }


def test_quick_and_thorough_passes_choose_their_rows(bundle):
    def rows(**options):
        found = jobs(Request((Target("b", str(bundle)),), **options))
        return {(job.name, job.backend, job.precision, job.threads) for job in found}

    kinds = [(b, p) for b in ("onnx", "tflite") for p in ("fp32", "int8")]
    named = {(name, *kind, 1) for name in ("plain16", "plain32", "ensemble-all") for kind in kinds}
    assert rows() == named | {("default", "tflite", "int8", 1)}
    assert ("ensemble-all-hard", "tflite", "fp16", 1) in rows(thorough=True)
    assert rows(plans=("plain32",), precision="fp16", threads=(1, 2)) == {
        ("plain32", "tflite", "fp16", threads) for threads in (1, 2)
    }


def test_a_cascade_is_also_timed_through_every_stage(bundle):
    stages = Stage((Member("plain16"),), exit_at=0.5), Stage((Member("plain32"),))
    request = Request((Target("b", str(bundle)),), (), "tflite", "int8", trials={"c": Plan(stages)})
    row = list(bench(request))[-1].row
    worst = np.concatenate([sample.worst_ms for sample in row.samples])
    assert row.worst_ms == pytest.approx(np.percentile(worst, 90), abs=1e-6)


def test_anyones_files_are_measured_and_a_bad_one_stops_nothing(bundle, tmp_path):
    table = numpy_helper.from_array(np.ones((9, 4), np.float16), "table")
    tokens = [("x", TensorProto.INT64, ["n", "length"]), ("unused", TensorProto.BOOL, [])]
    onnx_file(
        tmp_path / "words.onnx",
        [helper.make_node("Gather", ["table", "x"], ["y"])],
        tokens,
        [table],
    )
    fixed = [("x", TensorProto.FLOAT, [1, 3, 8, 8])]
    onnx_file(tmp_path / "fixed.ONNX", [helper.make_node("Relu", ["x"], ["y"])], fixed)
    (tmp_path / "junk.tflite").write_bytes(b"junk")
    ours = [
        bundle / f"models/plain16.{kind}" for kind in ("int8.onnx", "fp16.tflite", "int8.tflite")
    ]
    done = edgekit(
        "bench", "junk.tflite", "words.onnx", "fixed.ONNX", *ours, "--json", cwd=tmp_path, status=1
    )
    results = json.loads(done.stdout)
    assert [row["precision"] for row in results["rows"]] == ["fp16", "fp32", "int8", "fp16", "int8"]
    assert "a batch is a loop" in results["rows"][1]["notes"][-1]
    assert "LiteRT refuses" in results["failed"][0]["error"]
    assert "junk.tflite" in done.stderr.splitlines()[-1]
    assert "1,3,8,8" in refusal("bench", tmp_path / "fixed.ONNX", "--shape", "1,3,9,9")


@pytest.mark.parametrize(
    ("blow", "cause"), [(signal.SIGSEGV, "SIGSEGV"), (signal.SIGSTOP, "did not finish")]
)
def test_a_row_that_crashes_or_hangs_is_reported_and_the_rest_go_on(bundle, tmp_path, blow, cause):
    arguments = [
        "bench",
        bundle,
        "--plan",
        "plain16",
        "--backend",
        "onnx",
        "--timeout",
        "6",
        "--json",
    ]
    with subprocess.Popen([*EDGEKIT, *arguments], stdout=subprocess.PIPE, cwd=tmp_path) as process:
        while not (workers := psutil.Process(process.pid).children()):
            time.sleep(0.005)
        time.sleep(0.05)
        os.kill(workers[0].pid, blow)
        results = json.loads(process.stdout.read())
    assert cause in results["failed"][0]["error"]
    assert (len(results["rows"]), process.returncode) == (1, 1)
    assert not workers[0].is_running()


def test_the_table_fits_80_columns_and_names_stay_text(bundle, tmp_path):
    (tmp_path / "[bold]x.onnx").write_bytes((bundle / "models/plain16.fp32.onnx").read_bytes())
    arguments = ("--plan", "ensemble-all-weighted", "--precision", "fp32")
    lines = edgekit("bench", bundle, tmp_path / "[bold]x.onnx", *arguments).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.startswith("[bold]x.onnx") and "onnx fp32" in line for line in lines) == 2
    assert not any("…" in line for line in lines)
