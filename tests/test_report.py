"""`report`, `compare` and `bench --profile`."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from browser import opened
from support import edgekit, edgekit_json, edit_json, refusal

from edgekit.measure.comparison import compare
from edgekit.measure.results import Failure, Reading, read_results
from edgekit.runtime import records

ODD = ["<b>", "=1+1", "$x^$ | y", "</svg><script>x()</script>"]


@pytest.fixture(scope="module")
def results_file(bundle, tmp_path_factory):
    file = tmp_path_factory.mktemp("reported") / "results.json"
    plans = ("--plan", "plain16", "--plan", "plain32", "--precision", "int8")
    done = edgekit("bench", bundle, *plans, "--profile", "--out", file)
    assert "The slowest of" in done.stdout
    return file


@pytest.fixture(scope="module")
def results(results_file):
    return read_results(results_file)


def test_a_profile_has_each_convolution_in_both_engines(results):
    assert {row.backend for row in results.rows} == {"onnx", "tflite"}
    for row in results.rows:
        convolutions = [each for each in row.operators if "conv" in each.kind.lower()]
        width = int(row.name.removeprefix("plain"))
        assert sorted(each.shape[-1] // width for each in convolutions) == [1, 1, 2, 2, 4, 4]
        assert [each.ms for each in row.operators] == sorted(
            (e.ms for e in row.operators), reverse=True
        )
        assert min(each.ms for each in convolutions) > 0


def test_a_lone_file_with_narrow_weights_is_profiled(bundle):
    (row,) = edgekit_json("bench", bundle / "models/plain16.fp16.tflite", "--profile")["rows"]
    kinds = [each["kind"].removeprefix("DEPTHWISE_") for each in row["operators"]]
    assert (kinds.count("CONV_2D"), kinds.count("DEQUANTIZE")) == (6, 0)


def test_a_report_shows_everything_and_keeps_names_as_text(
    run, bundle, results_file, results, tmp_path
):
    chosen, hot = tmp_path / "chosen", tmp_path / "hot.json"
    budget = ("--max-mean-latency", "50ms", "--max-memory", "300MB", "--estimate")
    edgekit("select", bundle, "--results", results_file, *budget, "--out", chosen)
    readings = tuple(Reading(n / 4, 70.0 + n, 1500.0, n > 10) for n in range(15))
    rows = tuple(
        replace(row, name=name, readings=readings)
        for row, name in zip(results.rows, ODD, strict=True)
    )
    records.write(hot, replace(results, device=replace(results.device, host="<b>hot"), rows=rows))
    odd = shutil.copytree(run, tmp_path / "run")
    edit_json(odd / "run.json", lambda card: card["labels"].__setitem__(slice(4), ODD))
    for file in odd.glob("*/predictions.npz"):  # so that there are mistakes to show
        arrays = dict(np.load(file))
        np.savez(file, **arrays | {"test": np.r_[arrays["test"][:40][::-1], arrays["test"][40:]]})
    out, tables = tmp_path / "report.html", tmp_path / "tables"
    edgekit("report", results_file, hot, chosen, odd, "--out", out, "--tables", tables)
    with opened(out.as_uri()) as page:
        text = page.locator("body").text_content()
        assert page.locator("b, script").count() == 0
        assert page.locator("img").count() == 24
        assert page.evaluate("[...document.images].every(image => image.naturalWidth == 32)")
        assert page.locator(".matrix").first.locator("th").all_text_contents()[1:3] == ["ا", "ب"]
    for words in (
        *("Devices side by side", "budget for the mean", "chosen", "Peak memory", "throttled"),
        *("Latency: p1", "Training loss", "Reliability of", "Slowest operators", *ODD),
    ):
        assert words in text
    cells = [
        c
        for f in tables.glob("*.csv")
        for row in csv.reader(f.read_text("utf-8-sig").splitlines())
        for c in row
    ]
    assert {"'=1+1", "<b>", "ز"} <= set(cells)
    assert not any(cell.startswith("=") for cell in cells)
    assert r"| \<b\> | =1+1 | \$x^\$ \| y |" in (tables / "tables.md").read_text()
    assert "--force" in refusal("report", hot, "--out", out)
    assert "no results file" in refusal("report", tables, "--out", tmp_path / "other.html")


def timed(results, factor, random, noise=0.03):
    """As if benched again, with every process's speed drawn anew."""

    def sample(each):
        times = factor * random.lognormal(0, noise) * random.lognormal(0, 0.1, 200)
        return replace(each, image_ms=tuple(times.tolist()))

    return replace(
        results, rows=tuple(replace(r, samples=tuple(map(sample, r.samples))) for r in results.rows)
    )


@pytest.mark.parametrize(
    ("factor", "noise", "verdict", "least"),
    [
        (1, 0.03, "same", 0.99),
        (1, 0.3, "same", 0.92),
        (1.2, 0.03, "slower", 0.95),
        (0.8, 0.03, "faster", 0.95),
    ],
)
def test_a_change_is_called_only_beyond_noise(results, factor, noise, verdict, least):
    random = np.random.default_rng(0)
    pairs = (
        (timed(results, 1, random, noise), timed(results, factor, random, noise))
        for _ in range(100)
    )
    rows = [row for old, new in pairs for row in compare(old, new, 0.1).rows]
    assert np.mean([row.time == verdict for row in rows]) >= least
    assert np.mean([row.interval[0] < factor < row.interval[1] for row in rows]) > 0.92


def test_compare_warns_of_unlike_conditions_and_can_fail_a_job(results, tmp_path):
    random, old, new = np.random.default_rng(0), tmp_path / "old.json", tmp_path / "new.json"
    records.write(old, timed(results, 1, random))
    slow = timed(results, 2, random)
    slow = replace(slow, device=replace(slow.device, name="Other", governor="powersave"))
    records.write(new, replace(slow, rows=slow.rows[:3]))
    text = " ".join(edgekit("compare", old, new).stdout.split())
    assert all(
        w in text for w in ("slower", "devices differ", "governors differ", "only in the old")
    )
    assert "is slower" in refusal("compare", old, new, "--fail-on-regression")
    assert (
        json.loads(edgekit("compare", new, old, "--fail-on-regression", "--json").stdout)["rows"][
            0
        ]["time"]
        == "faster"
    )


def test_more_memory_and_a_new_failure_are_regressions(results):
    first, second, *rest = results.rows
    failure = Failure(second.name, second.backend, second.precision, 1, "it crashed")
    new = replace(
        results, rows=(replace(first, peak_mb=1.5 * first.peak_mb), *rest), failed=(failure,)
    )
    assert [line.split()[-1] for line in compare(results, new, 0.1).regressions] == [
        "larger",
        "fails",
    ]
