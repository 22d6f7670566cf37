"""Train, assess and score a recipe's models and their ensembles."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from edgekit.runtime import records
from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.manifest import Voting
from edgekit.runtime.voting import vote
from edgekit.select.metrics import accuracy
from edgekit.select.scorecard import Answers, scorecard
from edgekit.study.assessment import Assessment, assess
from edgekit.study.ensembles import groups, ranked
from edgekit.study.records import FORMAT, EnsembleRow, ModelRow, Study
from edgekit.train.runs import HeldOut, TrainedModel, best_epoch, best_fold
from edgekit.train.trainer import Trainer


def run_study(trainer: Trainer) -> Study:
    """What is finished is only read. The scores go to `study.json` in the run."""
    if (path := trainer.out / "study.json").exists():
        before = records.read(path, Study, FORMAT)
    else:
        before = None
    models = trainer.train()
    failed = tuple(trainer.failed.values())
    if not models:
        return Study(FORMAT, (), (), {}, failed)
    assessed = assess(models, trainer.recipe.noise_images, trainer.workers, trainer.progress)
    held_out = models[0].held_out()
    validation = {model.name: model.predictions("validation") for model in models}
    rows = {model.name: _model_row(model, assessed[model.name], held_out) for model in models}
    study = Study(
        FORMAT,
        tuple(rows.values()),
        tuple(_ensemble_rows(models, rows, validation, held_out)),
        {trainer.source.name: ranked(validation, held_out.validation.targets)[0]},
        failed,
    )
    if study != before:
        records.write(path, study)
    return study


def merged(studies: Sequence[Study]) -> Study:
    return Study(
        FORMAT,
        tuple(row for study in studies for row in study.models),
        tuple(row for study in studies for row in study.ensembles),
        {data: name for study in studies for data, name in study.best_models.items()},
        tuple(reason for study in studies for reason in study.failed),
    )


def _model_row(model: TrainedModel, assessed: Assessment, held_out: HeldOut) -> ModelRow:
    result, answers = model.result, Answers.of(model.predictions("test"))
    return ModelRow(
        **vars(scorecard(model.run.labels, held_out.test.targets, answers)),
        name=model.name,
        data=model.run.data.name,
        validation_accuracy=result.scores.validation,
        parameters=result.parameters,
        multiply_adds=assessed.multiply_adds,
        architecture=model.settings.architecture,
        strategy=model.settings.strategy,
        settings=model.settings,
        fold=best_fold(result.folds) + 1 if result.folds else None,
        epoch=best_epoch(result.history) if result.folds else len(result.history),
        fold_accuracies=tuple(f[best_epoch(f) - 1].validation_accuracy for f in result.folds),
        epoch_seconds=statistics.median(epoch.seconds for epoch in result.history),
        sensitivity=assessed.sensitivity,
    )


def _ensemble_rows(
    models: Sequence[TrainedModel],
    rows: Mapping[str, ModelRow],
    validation: Mapping[str, Probabilities],
    held_out: HeldOut,
) -> Iterator[EnsembleRow]:
    chosen = groups(models, validation, held_out.validation.targets)
    run, test = models[0].run, {model.name: model.predictions("test") for model in models}
    for name, members in chosen.items():
        weights = [rows[member].validation_accuracy for member in members]
        for voting in get_args(Voting):
            shares = vote(voting, [test[member] for member in members], weights)
            trial = vote(voting, [validation[member] for member in members], weights)
            yield EnsembleRow(
                **vars(scorecard(run.labels, held_out.test.targets, Answers.of(shares))),
                name=name,
                data=run.data.name,
                validation_accuracy=accuracy(trial, held_out.validation.targets),
                parameters=sum(rows[member].parameters for member in members),
                multiply_adds=sum(rows[member].multiply_adds for member in members),
                voting=voting,
                members=tuple(members),
            )
