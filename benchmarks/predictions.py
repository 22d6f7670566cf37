"""The mean time that `select` predicts for its choice, beside a loop over real images.

A shared machine's speed drifts, so there are two figures. `apart` is what a user gets: a bench, and
the loop seconds later. `interleaved` times the members, as a bench does, in turn with the loop.
"""

import statistics
from collections import defaultdict
from dataclasses import replace

from harness import edgekit, interleaved, one_by_one, verdict

from edgekit import Predictor
from edgekit.measure.results import read_results
from edgekit.runtime.recorded import Recorded
from edgekit.select.budget import Budget
from edgekit.select.choice import select
from edgekit.select.costs import read_costs
from edgekit.select.quality import Quality
from edgekit.select.search import estimates

ROUNDS = 7
PROBE_CALLS = 400


def compare(bundle, images, folder):
    singles = [word for name in bundle.manifest.models for word in ("--plan", name)]
    options = ("--backend", "tflite", "--precision", "int8", "--out", folder / "r.json", "--force")
    ratios = defaultdict(list)
    for _ in range(ROUNDS):
        edgekit("bench", *singles, *options)
        results = read_results(folder / "r.json")
        for name, budget in budgets(results).items():
            chosen = select(bundle, results, budget, None).chosen
            measured, retimed = timed_together(bundle, results, chosen, images)
            ratios[f"{name}, apart"].append(chosen.estimate.mean_ms / measured)
            ratios[f"{name}, interleaved"].append(predict(bundle, retimed, chosen) / measured)
    for name, each in ratios.items():
        what = f"prediction for {name} ({min(each):.2f} to {max(each):.2f} of measured), off by"
        verdict(what, 100 * abs(statistics.median(each) - 1), "%", at_most=15)


def budgets(results):
    fastest, *_, slowest = sorted(row.worst_ms for row in results.rows)
    return {
        "a tight mean": Budget(mean_ms=1.5 * fastest),
        "a tight worst case": Budget(worst_ms=1.5 * slowest),
        "an accuracy": Budget(accuracy=0.983),
        "no budget": Budget(),
    }


def timed_together(bundle, results, chosen, images):
    """The plan's mean in ms, and `results` with its members' means from the same moments."""
    rows = [row for row in results.rows if row.plan.members[0] in chosen.plan.members]
    preprocessing = bundle.manifest.models[rows[0].name].preprocessing
    probes = preprocessing.stack(map(bundle.read, bundle.manifest.probes))[..., 0]
    probes = probes.take(range(PROBE_CALLS), axis=0, mode="wrap")
    passes = {row.name: one_by_one(Predictor(bundle, row.plan), probes) for row in rows}
    seconds = interleaved(passes | {"": one_by_one(Predictor(bundle, chosen.plan), images)}, 3)
    means = {name: 1e3 * each / PROBE_CALLS for name, each in seconds.items()}
    rows = [replace(row, image_ms=replace(row.image_ms, mean=means[row.name])) for row in rows]
    return 1e3 * seconds[""] / len(images), replace(results, rows=tuple(rows))


def predict(bundle, results, chosen):
    (costs,), _ = read_costs(bundle, results)
    quality = Quality(Recorded(bundle, "validation"), list(costs.members))
    same = (
        e for e in estimates(quality, costs, chosen.stages) if e.thresholds == chosen.thresholds
    )
    return next(same).estimate.mean_ms
