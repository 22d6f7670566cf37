"""Trained models and exported bundles as terminal tables."""

from collections.abc import Sequence

from edgekit.report.tables import print_table
from edgekit.report.text import figure, percent
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Feed, Plan, Stage
from edgekit.train.runs import TrainedModel


def print_trained(models: Sequence[TrainedModel]) -> None:
    data = models[0].run.data
    print_table(
        f"Trained on {data.train:,} images of {data.name}",
        ("Model", "Weights", "Epochs", "Seconds", "Validation", "Test"),
        (
            (
                model.name,
                f"{model.result.parameters:,}",
                str(model.settings.epochs),
                f"{model.result.seconds:.0f}",
                percent(model.result.scores.validation),
                percent(model.result.scores.test),
            )
            for model in models
        ),
        notes=[f"Held out: {data.validation:,} images for validation and {data.test:,} for test."],
    )


def print_bundle(bundle: Bundle) -> None:
    rows, notes = [], []
    for name, model in bundle.manifest.models.items():
        if model.parameters:
            rows.append((name, "pytorch", "", *map(percent, vars(model.scores).values())))
        for variant in model.variants:
            size = figure((bundle.folder / variant.file).stat().st_size / 1e6)
            title = "" if model.parameters else f"{name} "
            rows.append((title, variant.kind, size, *map(percent, vars(variant.scores).values())))
            if variant.feed:
                notes.append(f"{name} {_describe_feed(variant.feed, model.preprocessing.shape)}.")
            if variant.repair:
                notes.append(f"{name} {variant.kind} is repaired: {variant.repair}.")
        notes += [f"{name} {kind} is left out: {why}." for kind, why in model.left_out.items()]
    notes.append(f"Plans: {', '.join(bundle.manifest.plans)}.")
    notes.append(f"default is {describe_plan(bundle.plan('default'))}.")
    headers = ("Model ", "File", "MB", "Validation", "Test")
    print_table("Each file, scored in its own engine", headers, rows, 2, notes)


def _describe_feed(feed: Feed, shape: tuple[int, ...]) -> str:
    colours = "grey" if shape[2] == 1 else "BGR" if feed.bgr else "RGB"
    mean, std = (",".join(f"{each:.4g}" for each in part) for part in (feed.mean, feed.std))
    return (
        f"takes {shape[1]}x{shape[0]} {colours}, --mean {mean} --std {std}, and gives {feed.output}"
    )


def describe_plan(plan: Plan) -> str:
    """Such as `plain16 > fine32+fine48`, where `>` passes on the images that are unsure."""

    def describe(stage: Stage) -> str:
        voting = "" if stage.voting == "soft" else f" ({stage.voting})"
        return "+".join(member.model for member in stage.members) + voting

    return " > ".join(map(describe, plan.stages))
