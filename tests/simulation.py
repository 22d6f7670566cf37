"""Bundles and results with no engine behind them, for trying the search."""

from dataclasses import replace

import numpy as np

from edgekit.measure.results import Conditions, Device, Effort, Results, Row, Times
from edgekit.runtime.manifest import DataCard, Member, Model, Plan, Scores, Stage, Variant
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.recorded import pack, pack_answers
from edgekit.runtime.writing import write_bundle

DEVICE = Device("Board", "aarch64", 64, 4, 500, "OS", "3.11", {}, False)
ENGINE_MB = {"tflite": 5, "onnx": 30}


def simulated(folder, skills, seed=0, test_seed=1, backends=None, classes=10):
    """A bundle of recorded answers alone. Its models find the same images hard."""
    files, models, parts = {"probe.png": b""}, {}, {}
    for part, random in (("validation", seed), ("test", test_seed)):
        random = np.random.default_rng(random)
        parts[part] = (
            random,
            random.integers(0, classes, 1500),
            random.normal(0, 1, (1500, classes)),
        )
    files["targets.npz"] = pack(**{part: targets for part, (_, targets, _) in parts.items()})
    for index, skill in enumerate(skills):
        answers, name, backend = {}, f"m{index}", (backends or {}).get(index, "tflite")
        for part, (random, targets, shared) in parts.items():
            odds = np.exp(
                skill * np.eye(classes)[targets] + shared + random.normal(0, 0.8, shared.shape)
            )
            answers[part] = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
        files[name], files[f"{name}.npz"] = name.encode(), pack_answers(answers)
        scores = Scores(
            float(np.mean(answers["validation"].argmax(1) == parts["validation"][1])), 0
        )
        variant = Variant(backend, "int8", name, f"{name}.npz", scores)
        models[name] = Model("plain16", Preprocessing("ink", 32), 1, "", scores, (variant,))
    card, labels = DataCard("simulated", "id", 1, 1500, 1500), tuple(map(str, range(classes)))
    return write_bundle(
        folder,
        labels,
        card,
        models,
        "targets.npz",
        ("probe.png",),
        files,
        lambda b: b.manifest.plans,
    )


def row_of(bundle, plan, ms, own_mb=2, **more):
    variant = bundle.variant(plan.members[0])
    engine_mb = ENGINE_MB[variant.backend]
    row = Row(
        *(plan.members[0].model, "b", variant.backend, "int8", plan.threads),
        *(Times(ms, 0, ms, 1.1 * ms, None), 1.1 * ms, 32 * ms, 1, 1, 1, 1),
        *(engine_mb, 1, own_mb, 30 + engine_mb + own_mb, False, None, plan),
        *({variant.file: bundle.manifest.files[variant.file]}, ()),
    )
    return replace(row, **more)


def results_of(bundle, times, threads=1, device=DEVICE):
    rows = [
        row_of(bundle, Plan((Stage((Member(name, model.variants[0].kind),)),), threads), ms)
        for (name, model), ms in zip(bundle.manifest.models.items(), times, strict=True)
    ]
    return Results(1, device, Conditions("", "", Effort(3, 1, 1), 32, 0), tuple(rows), (), True)


def many_models(folder, count, random):
    """The more accurate tend to be the slower."""
    skills = np.sort(random.uniform(3.5, 5, count))
    bundle = simulated(folder, skills)
    times = 0.01 * np.exp(2.5 * (skills - 3.5)) * random.uniform(0.7, 1.4, count)
    return bundle, results_of(bundle, times.tolist())
