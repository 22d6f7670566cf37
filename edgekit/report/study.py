"""A study, its dry run and a search for settings, as terminal tables."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from edgekit.report.evaluation import print_confusions
from edgekit.report.tables import print_table
from edgekit.report.text import duration, figure, percent
from edgekit.study.records import EnsembleRow, ModelRow, Pending, Row, Study

if TYPE_CHECKING:
    from edgekit.train.tuning import Trial

_TRIALS_SHOWN = 10
_NOISE_NOTE = "Under that much noise: the variance of a probability, and answers that change."
_QUALITY = ("Valid.", "Test", "±", "Prec.", "Recall", "F1")


def print_study(study: Study) -> None:
    for data, name in study.best_models.items():
        models = [row for row in study.models if row.data == data]
        best = next(row for row in models if row.name == name)
        print_table(
            f"Models on {data}, in percent",
            ("Model ", *_QUALITY, "Fold", "Epoch"),
            ((f"{r.name} ", *_quality(r), str(r.fold or "-"), str(r.epoch)) for r in models),
            notes=[f"{best.images:,} test images. ± is half of the 95% interval."],
        )
        _print_uncertainty(data, models)
        _print_costs(data, models)
        print_confusions(f"Commonest mistakes of {name}, the best on validation images", best)
        if ensembles := [row for row in study.ensembles if row.data == data]:
            _print_ensembles(data, ensembles, best)


def print_pending(rows: Sequence[Pending], workers: int) -> None:
    for (data, first), some in groupby(rows, lambda row: (row.data, row.kind == "pretraining")):
        print_table(
            f"{'Pretraining' if first else 'Jobs'} on {data}",
            ("Model ", "Trainings", "Finished", "Epochs", "Time left"),
            (
                (
                    f"{row.name}{' (tuning)' * (row.kind == 'tuning')} ",
                    *map(str, (row.trainings, row.finished, row.epochs)),
                    duration(row.seconds),
                )
                for row in some
            ),
        )
    counts = {row.kind: 0 for row in sorted(rows, key=attrgetter("kind"))}
    for row in rows:
        counts[row.kind] += row.trainings - row.finished
    words = {"model": "trainings", "pretraining": "pretrainings", "tuning": "trials"}
    left = ", ".join(f"{count:,} {words[kind]}" for kind, count in counts.items())
    seconds = sum(row.seconds for row in rows) / workers
    print(f"Left: {left}. About {duration(seconds)}, {workers} at a time.")


def print_trials(name: str, trials: Sequence["Trial"]) -> None:
    keys = {"optimiser": "Optim.", "learning_rate": "Rate", "momentum": "Mom."}
    keys |= {"weight_decay": "Decay", "batch_size": "Batch"}
    states = [trial.state for trial in trials]
    counts = (states.count(state) for state in ("complete", "pruned", "fail"))
    print_table(
        f"The best trials of {name}",
        ("Trial", *keys.values(), "Epochs", "Accuracy"),
        (
            (
                str(trial.number),
                *(str(trial.settings.get(key, "-")) for key in keys),
                str(trial.epochs),
                "-" if trial.accuracy is None else percent(trial.accuracy),
            )
            for trial in trials[:_TRIALS_SHOWN]
        ),
        notes=[
            "Ran to the end: {}. Pruned: {}. Diverged, and so replaced: {}.".format(*counts),
            "Accuracy is on a fifth of the training images, held out.",
        ],
    )


def _print_uncertainty(data: str, models: Sequence[ModelRow]) -> None:
    noises = [word for each in models[0].sensitivity for word in (f"Var. {each.noise}", "Changed")]
    print_table(
        f"Uncertainty on {data}",
        ("Model ", "Entropy", "ECE", *noises),
        (
            (
                *(f"{row.name} ", f"{row.entropy:.2f}", f"{row.ece:.3f}"),
                *(c for s in row.sensitivity for c in (f"{s.variance:.1e}", f"{s.changed:.1%}")),
            )
            for row in models
        ),
        notes=[_NOISE_NOTE] if noises else (),
    )


def _print_costs(data: str, models: Sequence[ModelRow]) -> None:
    print_table(
        f"Cost on {data}",
        ("Model ", "Weights", "Multiply-adds", "Seconds an epoch"),
        (
            (f"{r.name} ", f"{r.parameters:,}", f"{r.multiply_adds:,}", figure(r.epoch_seconds))
            for r in models
        ),
    )


def _print_ensembles(data: str, ensembles: Sequence[EnsembleRow], best: ModelRow) -> None:
    rows = []
    for name, votes in groupby(ensembles, attrgetter("name")):
        for index, row in enumerate(votes):
            title = (f"{name} ", f"  {len(row.members)} models", "")[index]
            rows.append((title, row.voting, *_quality(row), f"{row.ece:.3f}"))
    rows.append(("best single ", "", *_quality(best), f"{best.ece:.3f}"))
    notes = [
        f"best: {', '.join(ensembles[-1].members)}.",
        f"best single: {best.name}. Both are chosen on validation images.",
    ]
    headers = ("Ensemble ", "Vote", *_QUALITY, "ECE")
    print_table(f"Ensembles on {data}, in percent", headers, rows, 2, notes)


def _quality(row: Row) -> list[str]:
    low, high = row.interval
    shares = (
        row.validation_accuracy,
        row.accuracy,
        (high - low) / 2,
        row.precision,
        row.recall,
        row.f1,
    )
    return [f"{100 * share:.2f}" for share in shares]
