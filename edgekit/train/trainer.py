"""Train a recipe's models into a run folder, skipping what is already there."""

import threading
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgekit.data.catalog import open_source
from edgekit.data.dataset import Dataset, prepare
from edgekit.data.samples import Source
from edgekit.runtime import records
from edgekit.runtime.files import sha256, write_bytes
from edgekit.runtime.manifest import Scores
from edgekit.runtime.progress import Progress, silent
from edgekit.select.metrics import accuracy
from edgekit.train import runs, sources
from edgekit.train.jobs import Job, finish, history_of, run_job
from edgekit.train.loop import TrainingError
from edgekit.train.planning import PRETRAINED, plan, waves, with_pretraining
from edgekit.train.recipe import Recipe
from edgekit.train.runs import Result, TrainedModel
from edgekit.train.settings import Settings
from edgekit.train.workers import Workers

if TYPE_CHECKING:
    from edgekit.train.tuning import Search

TUNING = "_tuning"


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        source: Source,
        data: Dataset,
        out: Path,
        workers: Workers | None = None,
        progress: Progress = silent,
    ) -> None:
        """`data` is `source`, prepared for the adapted models. Nothing is written yet."""
        self.recipe, first = with_pretraining(recipe, out)
        self.source, self.out, self.progress = source, out, progress
        self.workers = workers or Workers()
        self.planned = plan(self.recipe, data.preprocessing, len(data.train.targets))
        self.failed: dict[str, str] = {}
        """The models that learned nothing, and why."""
        self.pretrainer = None
        self._waves = waves(self.recipe.models)
        self._data, self._prepared = data, {data.preprocessing: data}
        self._starts: dict[str, bytes] = {}
        if first:
            other = open_source(first.data, progress)
            images = prepare(other, data.preprocessing, progress)
            self.pretrainer = Trainer(first, other, images, out / PRETRAINED, workers, progress)

    def check(self) -> None:
        """Fetch the weights that come from outside, so that missing ones stop a study at once."""
        for name, model in self.recipe.models.items():
            weights = model.weights or ""
            ours = weights in self.planned or Path(weights).parent.name == PRETRAINED
            if not ours and not self.is_finished(name):
                self._start(name)

    def train(self, names: Collection[str] | None = None) -> list[TrainedModel]:
        """Train all models, or `names`. One that fails doesn't stop the rest: see `failed`."""
        wanted = [name for name in self.planned if names is None or name in names]
        self.check()
        runs.start(self.out, self._data)
        if self.pretrainer:
            self.pretrainer.train()
            for reason in self.pretrainer.failed.values():
                raise TrainingError(f"in pretraining, {reason}")
        for wave in self._waves:
            self._train_wave([name for name in wave if name in wanted])
        done = (name for name in wanted if name not in self.failed)
        return [runs.trained_models(self.out / name)[0] for name in done]

    def tuned(self, name: str) -> Settings:
        """A model's settings, after the search that its recipe asks for."""
        settings = self._settings(name)
        if not self.recipe.models[name].tune:
            return settings
        if not (search := self.search(name)).is_finished():
            job, data = self._job(name, settings), self.data_for(settings)
            search.run(job, data, self.workers, self.progress)
        return search.best()

    def search(self, name: str) -> "Search":
        from edgekit.train.tuning import Search

        wanted = self.recipe.models[name]
        return Search(self.out / TUNING / name, self._settings(name), wanted.tune, wanted.trials)

    def data_for(self, settings: Settings) -> Dataset:
        if (wanted := settings.preprocessing) not in self._prepared:
            self._prepared[wanted] = prepare(self.source, wanted, self.progress)
        return self._prepared[wanted]

    def checkpoints(self, name: str) -> list[Path]:
        """Where each of a model's jobs keeps its state until the model is finished."""
        folder, folds = self.out / name, self.planned[name].folds
        parts = [folder / f"fold-{fold + 1}" for fold in range(folds)] if folds > 1 else [folder]
        return [part / "checkpoint.pt" for part in parts]

    def is_finished(self, name: str) -> bool:
        return (self.out / name / "result.json").exists()

    def _train_wave(self, names: list[str]) -> None:
        jobs: list[Job] = []
        with ExitStack() as locks:
            for name in names:
                try:
                    jobs += self._open(name, locks)
                except TrainingError as error:
                    self.failed[name] = str(error)
            left, lock = Counter(job.name for job in jobs), threading.Lock()

            def work(job: Job) -> None:
                try:
                    if job.name not in self.failed:
                        self._train_job(job)
                    with lock:
                        left[job.name] -= 1
                        last, done = not left[job.name], len(jobs) - left.total()
                    if last and job.name not in self.failed:
                        self._finish(job)
                    if len(jobs) > 1:
                        self.progress(self.source.name, done, len(jobs), f"{done}/{len(jobs)} jobs")
                except TrainingError as error:
                    self.failed[job.name] = str(error)

            self.workers.each(work, jobs)
            for name in left.keys() & self.failed.keys():  # so that other settings can be tried
                for path in (*self.checkpoints(name), self.out / name / "settings.json"):
                    path.unlink(missing_ok=True)

    def _open(self, name: str, locks: ExitStack) -> list[Job]:
        """Claim a model's folder, and return its jobs unless it is finished."""
        for need in self.failed.keys() & set(self.recipe.models[name].needs):
            raise TrainingError(f"{name} needs {need}, which failed")
        folder, settings = self.out / name, self.tuned(name)
        if not self.is_finished(name):
            locks.enter_context(runs.alone_in(folder))
        if self.is_finished(name) or any(folder.glob("**/checkpoint.pt")):
            runs.check_same(folder, settings)
        if self.is_finished(name):
            return []
        job = self._job(name, settings)
        runs.start(self.out, self.data_for(settings))
        records.write(folder / "settings.json", settings)
        return (
            [replace(job, fold=n) for n in range(settings.folds)] if settings.folds > 1 else [job]
        )

    def _train_job(self, job: Job) -> None:
        path = self.checkpoints(job.name)[job.fold or 0]
        title = job.name if job.fold is None else f"{job.name} fold {job.fold + 1}"
        job = replace(job, name=title, checkpoint=path.read_bytes() if path.exists() else None)
        for report in run_job(job, self.data_for(job.settings), self.workers, self.progress):
            for epoch, weights in report.epochs.items():
                write_bytes(path.with_name("epochs") / f"{epoch:03}.pt", weights)
            write_bytes(path, report.checkpoint)

    def _finish(self, job: Job) -> None:
        folder, data = self.out / job.name, self.data_for(job.settings)
        paths = self.checkpoints(job.name)
        histories = tuple(history_of(path.read_bytes()) for path in paths)
        best = runs.best_fold(histories)
        job = replace(job, start=None, teachers=(), checkpoint=paths[best].read_bytes())
        done = self.workers.call(finish, job, self.workers.shared(data))
        targets = data.validation.targets
        scores = Scores(accuracy(done.validation, targets), accuracy(done.test, data.test.targets))
        if scores.validation <= np.bincount(targets).max() / len(targets) and scores.validation < 1:
            raise TrainingError(
                f"{job.name} did no better than guessing ({scores.validation:.1%} on validation): "
                "check the labels, or try more epochs or another learning rate"
            )
        write_bytes(folder / "weights.pt", done.weights)
        runs.save_arrays(folder / "predictions.npz", validation=done.validation, test=done.test)
        folds = histories if len(histories) > 1 else ()
        result = Result(scores, done.parameters, sha256(done.weights), histories[best], folds)
        records.write(folder / "result.json", result)
        for path in paths:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()

    def _settings(self, name: str) -> Settings:
        wanted, settings = self.recipe.models[name], self.planned[name]
        if wanted.starts_trained and wanted.weights:
            start = sources.find_start(wanted.weights, self.out, settings)
            settings = replace(settings, start=sources.mark(start))
        return replace(settings, teachers=tuple(map(sources.mark, self._teachers(name))))

    def _job(self, name: str, settings: Settings) -> Job:
        teachers = tuple((each.settings, each.weights()) for each in self._teachers(name))
        keep = self.recipe.models[name].keep_epochs
        return Job(name, settings, self.workers.device, self._start(name), teachers, None, keep)

    def _teachers(self, name: str) -> list[TrainedModel]:
        paths = (self.out / each for each in self.recipe.models[name].teachers)
        found = (teacher for path in paths for teacher in runs.trained_models(path))
        return [sources.check_teacher(each, self.planned[name], self.source) for each in found]

    def _start(self, name: str) -> bytes | None:
        wanted, settings = self.recipe.models[name], self.planned[name]
        if wanted.starts_trained and wanted.weights and name not in self._starts:
            start = sources.find_start(wanted.weights, self.out, settings)
            self._starts[name] = sources.starting_weights(start, settings, self.source)
        return self._starts.get(name)
