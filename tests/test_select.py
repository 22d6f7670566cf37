import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from simulation import DEVICE, many_models, results_of, row_of, simulated
from support import edgekit, edgekit_json, edit_json, letters, refusal

from edgekit import EdgekitError, Predictor
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Plan, Stage
from edgekit.runtime.recorded import Recorded
from edgekit.runtime.voting import calibration, stage_weights, vote
from edgekit.select.budget import Budget
from edgekit.select.calibration import calibrate
from edgekit.select.choice import TIE, best, select
from edgekit.select.costs import read_costs
from edgekit.select.output import write_choice
from edgekit.select.quality import Quality
from edgekit.select.search import estimates, search


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    bundle = simulated(tmp_path_factory.mktemp("three") / "b", (4, 4.6, 5), backends={2: "onnx"})
    return bundle, results_of(bundle, (0.01, 0.05, 0.2))


def parts_of(bundle, results):
    (costs,), _ = read_costs(bundle, results)
    return Quality(Recorded(bundle, "validation"), list(costs.members)), costs


def test_the_search_is_exact_in_a_small_space(three):
    quality, costs = parts_of(*three)
    groups = [g for size in (1, 2, 3) for g in itertools.combinations(costs.members, size)]
    votes = [
        Stage(g, rule) for g in groups for rule in ("soft", "hard", "weighted")[: 2 * len(g) - 1]
    ]
    everything = [
        candidate
        for length in (1, 2, 3)
        for chain in itertools.permutations(votes, length)
        if all(
            quality.error(later) < quality.error(chain[n])
            and not set(later.members) <= set(Plan(chain[: n + 1]).members)
            for n, later in enumerate(chain[1:])
        )
        for candidate in estimates(quality, costs, chain)
    ]
    assert len(everything) > 1000
    for limits in itertools.product(
        (0.02, 0.1, math.inf), (0.012, 0.02, 0.06, math.inf), (45, math.inf), (0, 0.95)
    ):
        budget = Budget(*limits)
        found, truth = best(search(quality, costs, budget), budget), best(everything, budget)
        assert (found and found.estimate) == (truth and pytest.approx(truth.estimate))


def test_estimates_agree_with_running_the_plan(three):
    quality, costs = parts_of(*three)
    validation = Recorded(three[0], "validation")
    candidates = search(quality, costs, Budget())
    assert {len(each.stages) for each in candidates} == {1, 2, 3}
    for each in candidates[::7]:
        stages = validation.run(each.plan).stages
        ran = [costs.mean_ms(Plan(each.stages[: n + 1]).members) for n in range(len(each.stages))]
        assert each.estimate.mean_ms == pytest.approx(np.take(ran, stages).mean())
        assert each.estimate.validation == pytest.approx(validation.accuracy(each.plan))


def test_a_cascade_keeps_the_ensembles_accuracy_on_new_images_at_a_fraction_of_its_time(three):
    chosen = select(*three, Budget(), None)
    test = Recorded(three[0], "test")
    whole = Plan((Stage(chosen.plan.members),))
    cascade, ensemble = map(test.accuracy, (chosen.plan, whole))
    assert chosen.chosen.estimate.mean_ms < 0.6 * 0.26
    assert cascade > ensemble - 10 * TIE


def test_test_answers_have_no_part_in_the_choice(three, tmp_path):
    other = simulated(tmp_path / "b", (4, 4.6, 5), test_seed=99, backends={2: "onnx"})
    assert (
        select(other, three[1], Budget(mean_ms=0.03), None).plan
        == select(*three, Budget(mean_ms=0.03), None).plan
    )


def test_each_budget_bounds_its_own_figure(three):
    def models(**limits):
        return {member.model for member in select(*three, Budget(**limits), None).plan.members}

    assert models(mean_ms=0.06) == {"m0", "m1", "m2"}
    assert models(worst_ms=0.1) == {"m0", "m1"}
    assert models(peak_mb=60) == {"m0", "m1"}
    assert models(peak_mb=65) == {"m2"}  # the others would fit, but not with their own engine
    assert models(accuracy=0.5) == {"m0"}


def test_the_thread_count_is_chosen_too(three):
    bundle, one = three
    both = replace(one, rows=one.rows + results_of(bundle, (0.008, 0.03, 0.1), threads=4).rows)
    assert select(bundle, both, Budget(), None).plan.threads == 4


@pytest.mark.parametrize(
    "given",
    [
        ("1us", None, None, None),
        (None, "1us", "1MB", None),
        (None, None, None, "99.99%"),
        (None, "12us", None, "97%"),
    ],
)
def test_an_impossible_budget_names_one_that_works(three, given):
    with pytest.raises(EdgekitError, match="the nearest possible is") as refused:
        select(*three, Budget.parse(*given), None)
    for way in str(refused.value).partition("possible is ")[2].split(", or "):
        words = dict(itertools.pairwise(way.split()))
        names = ("--max-latency", "--max-mean-latency", "--max-memory", "--min-accuracy")
        assert select(*three, Budget.parse(*map(words.get, names)), None).plan


def test_a_finalist_that_misses_gives_way_to_one_that_fits(three):
    bundle, results = three
    _, costs = parts_of(*three)

    def slow_in_company(plan):
        return row_of(bundle, plan, 0.01, worst_ms=costs.worst_ms(plan.members) * len(plan.members))

    chosen = select(bundle, results, Budget(worst_ms=0.4), slow_in_company)
    assert chosen.plan.chosen_for.worst_ms <= 0.4
    assert chosen.plan.chosen_for.measured
    assert "missed when measured" in chosen.notes[0]
    with pytest.raises(EdgekitError, match="400us"):
        select(bundle, results, Budget(worst_ms=0.4), lambda plan: row_of(bundle, plan, 9))


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        ({"health": "throttled"}, "throttled"),
        ({"files": {"m": "0"}}, "other files"),
        ({"probes_match": False}, "wrong answers"),
    ],
)
def test_unsound_rows_are_never_used_silently(three, fault, note):
    bundle, results = three
    spoilt = [replace(row, **fault) for row in results.rows]
    chosen = select(bundle, replace(results, rows=(*results.rows[:2], spoilt[2])), Budget(), None)
    assert note in chosen.notes[0]
    assert "m2" not in {member.model for member in chosen.plan.members}
    with pytest.raises(EdgekitError, match=note):
        select(bundle, replace(results, rows=tuple(spoilt)), Budget(), None)


def test_unlike_boards_get_their_own_plans(three, tmp_path):
    bundle, fast = three
    slow = results_of(bundle, (0.1, 0.5, 2), device=replace(DEVICE, name="Zero", host="pi@zero"))
    plans = [select(bundle, each, Budget(worst_ms=0.4), None).plan for each in (fast, slow)]
    chosen = write_choice(bundle, plans, tmp_path / "chosen")
    assert len(chosen.plan(chosen.plan_for("Zero, 4 cores, 64-bit", "another")).members) == 1
    assert len(chosen.plan(chosen.plan_for("Board, 4 cores, 64-bit", None)).members) == 3


def test_fifty_models_are_searched(tmp_path):
    bundle, results = many_models(tmp_path / "b", 50, np.random.default_rng(0))
    chosen = select(bundle, results, Budget(mean_ms=0.1), None).chosen
    assert chosen.estimate.mean_ms <= 0.1
    score = Recorded(bundle, "test").accuracy
    affordable = [row.plan for row in results.rows if row.image_ms.mean <= 0.1]
    assert score(chosen.plan) > max(map(score, affordable))


def test_calibration_makes_confidence_match_accuracy_on_new_images(three):
    plan = calibrate(Plan((Stage((Member("m0"),)),)), Recorded(three[0], "validation"))
    test = Recorded(three[0], "test")
    shares = test.run(plan).shares
    right = test.accuracy(plan)
    assert abs(shares.mean() - right) > 0.15
    assert np.mean([calibration(plan.stages[0])(top) for top in shares]) == pytest.approx(
        right, abs=0.02
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("200us", "1.5 ms", "64MB", "98%"), (0.2, 1.5, 64, 0.98)),
        (("200µs", ".5s", "55MiB", "0.985"), (0.2, 500, 57.67168, 0.985)),
        (("1MS", "50μs", "1gb", "98.5"), (1, 0.05, 1000, 0.985)),
    ],
)
def test_budgets_are_read_as_people_write_them(given, expected):
    assert tuple(vars(Budget.parse(*given)).values()) == pytest.approx(expected)


@pytest.mark.parametrize("latency", ["200", "-1ms", "0us", "1,5ms", "fast", "64MB", ""])
def test_an_unclear_budget_is_refused(latency):
    with pytest.raises(EdgekitError, match="a number and a unit"):
        Budget.parse(latency, None, None, None)


def test_the_command_measures_its_choice_and_writes_only_what_it_needs(bundle, tmp_path):
    results, out = tmp_path / "r.json", tmp_path / "chosen"
    edgekit(
        "bench",
        bundle,
        "--plan",
        "plain16",
        "--plan",
        "plain32",
        "--precision",
        "int8",
        "--out",
        results,
    )
    arguments = ("select", bundle, "--results", results, "--out", out, "--max-latency", "1s")
    chosen = edgekit_json(*arguments)
    assert chosen["measured"]["worst_ms"] > 0
    assert chosen["test_accuracy"] == edgekit_json("eval", "generated", "--bundle", out)["accuracy"]
    assert len(list((out / "models").iterdir())) == len(Bundle.open(out).plan().members)
    assert "--force" in refusal(*arguments)
    assert max(map(len, edgekit(*arguments, "--force", "--estimate").stdout.splitlines())) <= 80
    edgekit(*arguments, "--force", "--estimate", "--keep-all")
    whole, source = Bundle.open(out).manifest, Bundle.open(bundle).manifest
    assert (whole.files, whole.plans.keys()) == (source.files, source.plans.keys())
    assert whole.plans["default"].chosen_for.budget == "--max-latency 1000ms"
    edit_json(results, lambda document: document["device"].update(name="Pi 5", host="pi@five"))
    assert "add --host pi@five" in refusal(*arguments, "--force")


def test_run_does_it_all_and_then_skips_what_is_done(tmp_path):
    out = tmp_path / "my run"
    arguments = ("run", "generated", "--model", "plain16", "--epochs", 4, "--out", out)
    assert f"edgekit deploy '{out}/bundle' --host" in edgekit(*arguments).stdout.splitlines()[-1]
    images, labels = letters(16)
    assert [p.label for p in Predictor.load(out / "bundle").predict_many(images)] == labels
    files = (
        "run/plain16/weights.pt",
        "models/manifest.json",
        "results.json",
        "bundle/manifest.json",
    )

    def stamps():
        return [(out / file).stat().st_mtime_ns for file in files]

    before = stamps()
    assert "up to date" in edgekit(*arguments).stderr
    assert stamps() == before
    edgekit(*arguments, "--max-memory", "1GB")
    assert [now == then for now, then in zip(stamps(), before, strict=True)] == [True] * 3 + [False]
    assert "Chosen for --max-memory 1000MB" in (out / "report.html").read_text()
    assert "other files" in refusal("run", "generated", "--out", tmp_path)


def test_members_that_share_their_preprocessing_pay_for_it_once(three):
    bundle, results = three
    rows = tuple(replace(row, prepare_ms=0.008) for row in results.rows)
    (apart,), (shared,) = (
        read_costs(bundle, each)[0] for each in (results, replace(results, rows=rows))
    )
    members = list(apart.members)
    assert shared.mean_ms(members[:1]) == apart.mean_ms(members[:1])
    assert apart.mean_ms(members) - shared.mean_ms(members) == pytest.approx(2 * (0.008 - 0.005))


def test_a_named_ensemble_keeps_its_members_and_gets_their_fastest_files():
    bundle = Bundle.open("ahcd")
    members = [
        Member(name, variant.kind)
        for name, model in bundle.manifest.models.items()
        for variant in model.variants
    ]
    quick = {Member("squeezenet", "onnx-int8"), Member("shufflenet", "tflite-fp16")}
    rows = [
        row_of(
            bundle,
            Plan((Stage((m,)),)),
            0.1 if m in quick else 0.5 - 0.1 * ("tflite-i" in m.variant),
        )
        for m in members
    ]
    results = replace(results_of(bundle, [1] * len(bundle.manifest.models)), rows=tuple(rows))
    slow = {Member("mobilenet", "tflite-int8"), Member("mnasnet", "tflite-int8")}

    (stage,) = select(bundle, results, Budget(), None, "ensemble-4").plan.stages
    assert (set(stage.members), stage.voting) == (quick | slow, "soft")
    small = select(bundle, results, Budget(peak_mb=55), None, "ensemble-4").plan
    assert set(small.members) == {*slow, *quick, Member("squeezenet", "tflite-int8")} - {
        Member("squeezenet", "onnx-int8")
    }
    with pytest.raises(EdgekitError, match="default is a cascade"):
        select(bundle, results, Budget(), None, "default")
    with pytest.raises(EdgekitError, match="not all of ensemble-4's models were measured"):
        select(bundle, replace(results, rows=results.rows[:3]), Budget(), None, "ensemble-4")


@pytest.mark.parametrize("voting", ["soft", "hard", "weighted"])
def test_with_many_classes_a_vote_among_those_named_is_the_vote_among_all(tmp_path, voting):
    bundle = simulated(tmp_path / "b", [3, 4, 5], classes=200)
    test, members = Recorded(bundle, "test"), tuple(map(Member, bundle.manifest.models))
    assert test.contenders(members).shape == (1500, 15)
    every, stage = np.tile(np.arange(200), (1500, 1)), Stage(members, voting)
    answers = [test.answers(member, every) for member in members]
    assert np.allclose(np.sum(answers, axis=2), 1, atol=0.01)
    whole = vote(voting, answers, stage_weights(bundle.manifest, stage))
    classes, shares, _ = test.run(Plan((stage,)))
    assert (classes == whole.argmax(axis=1)).all()
    assert (shares == whole.max(axis=1)).all()
    chosen = select(bundle, results_of(bundle, [0.1, 0.2, 0.3]), Budget(), None)
    assert test.accuracy(chosen.plan) > test.accuracy(Plan((Stage(members[-1:]),)))
