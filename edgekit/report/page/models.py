"""Runs, studies and bundles: how the models learned, and what they get wrong."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from edgekit.data.dataset import Split
from edgekit.report.models import describe_plan
from edgekit.report.page.parts import Cell, Mistake, Section, Table, percent, rounded
from edgekit.report.page.plots import plot
from edgekit.report.text import printable
from edgekit.runtime import records
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.images import as_png
from edgekit.runtime.recorded import Recorded
from edgekit.runtime.voting import calibration
from edgekit.select.metrics import Targets
from edgekit.select.scorecard import Answers, Scorecard, scorecard
from edgekit.study.records import FORMAT, ModelRow, Study
from edgekit.train.runs import TrainedModel, trained_models

_MOST_CURVES = 16
_MOST_CLASSES = 60
_MISTAKES = 24
_BINS = 10
_SCORES = ("Test %", "± %", "Precision %", "Recall %", "F1 %", "ECE")


def run(folder: Path) -> Section:
    finished = [trained_models(file.parent)[0] for file in sorted(folder.glob("*/result.json"))]
    models = sorted(finished or trained_models(folder), key=lambda m: -m.result.scores.validation)
    best, data = models[0], models[0].run.data
    section = Section(f"Training on {data.name}")
    section.notes.append(
        f"{data.train:,} images trained, {data.validation:,} validated and {data.test:,} tested. "
        f"The details are of {best.name}, the best on validation images, without calibration."
    )
    section.notes += [f"Data: {data.credit}."] if data.credit else []
    for title, unit, field, scale in (
        ("Validation accuracy", "%", "validation_accuracy", 100),
        ("Training loss", "loss", "loss", 1),
    ):
        with plot(section, title, "epoch", unit) as axes:
            for index, model in enumerate(models[:_MOST_CURVES]):
                values = [scale * getattr(epoch, field) for epoch in model.result.history]
                style = ".-" if index < 10 else ".--"
                axes.plot(
                    range(1, len(values) + 1), values, style, ms=3, label=printable(model.name)
                )
            axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    test = best.held_out().test
    section.tables += _score_tables(folder, models, test.targets)
    answers = Answers.of(best.predictions("test"))
    _details(section, best.name, best.run.labels, test.targets, answers)
    section.mistakes += _mistakes(best.run.labels, test, answers)
    return section


def bundle(opened: Bundle) -> Section:
    plan, test, data = opened.plan(), Recorded(opened, "test"), opened.manifest.data
    classes, shares, stages = test.run(plan)
    confidences = [calibration(stage) for stage in plan.stages]
    sure = [confidences[s](top) for s, top in zip(stages.tolist(), shares.tolist(), strict=True)]
    answers = Answers(classes, np.array(sure), entropies=np.zeros(len(sure)))  # none is shown
    section = Section(f"Default plan: {describe_plan(plan)}")
    section.notes.append(
        f"{np.mean(answers.classes == test.targets):.2%} right on {data.test:,} test images of "
        f"{data.name}, as recorded at export. Its confidence is calibrated."
    )
    _details(section, "the default plan", opened.manifest.labels, test.targets, answers)
    return section


def _score_tables(
    folder: Path, models: Sequence[TrainedModel], targets: Targets
) -> Iterator[Table]:
    yield Table(
        "Models",
        ("Model", "Strategy", "Weights", "Epochs", "Seconds", "Validation %", *_SCORES),
        [_model_row(model, targets) for model in models],
    )
    if not (file := folder / "study.json").exists():
        return
    study = records.read(file, Study, FORMAT)
    yield Table(
        "Ensembles",
        ("Ensemble", "Vote", "Models", "Validation %", *_SCORES),
        [
            [e.name, e.voting, len(e.members), percent(e.validation_accuracy), *_scores(e)]
            for e in study.ensembles
        ],
    )
    noises = [f"Variance at {each.noise}" for each in study.models[0].sensitivity]
    yield Table(
        "Cost and uncertainty",
        ("Model", "Multiply-adds", "Seconds an epoch", "Entropy", *noises),
        [_costs(each) for each in study.models],
    )


def _model_row(model: TrainedModel, targets: Targets) -> list[Cell]:
    settings, result = model.settings, model.result
    card = scorecard(model.run.labels, targets, Answers.of(model.predictions("test")))
    row: list[Cell] = [model.name, settings.strategy, result.parameters, settings.epochs]
    return [*row, round(result.seconds), percent(result.scores.validation), *_scores(card)]


def _costs(row: ModelRow) -> list[Cell]:
    figures = [row.epoch_seconds, row.entropy, *(each.variance for each in row.sensitivity)]
    return [row.name, row.multiply_adds, *map(rounded, figures)]


def _scores(card: Scorecard) -> tuple[float | None, ...]:
    half = (card.interval[1] - card.interval[0]) / 2
    shares = card.accuracy, half, card.precision, card.recall, card.f1
    return *map(percent, shares), round(card.ece, 3)


def _details(
    section: Section, name: str, labels: Sequence[str], targets: Targets, answers: Answers
) -> None:
    card, right = scorecard(labels, targets, answers), answers.classes == targets
    bins = np.minimum((answers.confidences * _BINS).astype(int), _BINS - 1)
    used = (counts := np.bincount(bins)) > 0
    x, y = (
        100 * np.bincount(bins, each)[used] / counts[used] for each in (answers.confidences, right)
    )
    with plot(section, f"Reliability of {name}", "confidence, %", "right, %") as axes:
        axes.plot((0, 100), (0, 100), ":", color="grey", label="perfect")
        axes.plot(x, y, color="C0", linewidth=1)
        axes.scatter(x, y, 12 + 300 * counts[used] / counts.sum(), label="area: share of images")
    if len(labels) <= _MOST_CLASSES:
        pairs = zip(labels, card.matrix, strict=True)
        rows: list[list[Cell]] = [[label, *row] for label, row in pairs]
        title = f"Confusion of {name}: a row is a true label, and a column an answer"
        section.tables.append(Table(title, ("", *labels), rows, is_matrix=True))
    worst = [(each.label, each.answer, each.count) for each in card.confusions]
    section.tables.append(
        Table(f"Commonest mistakes of {name}", ("Label", "Answer", "Images"), worst)
    )


def _mistakes(labels: Sequence[str], test: Split, answers: Answers) -> Iterator[Mistake]:
    wrong = (answers.classes != test.targets).nonzero()[0]
    for row in wrong[np.argsort(-answers.confidences[wrong], kind="stable")][:_MISTAKES]:
        (picture := Image.fromarray(test.pixels[row].squeeze())).thumbnail((96, 96))
        names = labels[test.targets[row]], labels[answers.classes[row]]
        yield Mistake(
            base64.b64encode(as_png(picture)).decode(), *names, float(answers.confidences[row])
        )
