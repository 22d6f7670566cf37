"""Search for a model's settings with Hyperband, on one fold of its training images."""

import json
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.trial import TrialState

from edgekit.data.dataset import Dataset
from edgekit.runtime import records
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.files import sha256, write_bytes
from edgekit.runtime.progress import Progress
from edgekit.train import runs
from edgekit.train.jobs import Job, history_of, run_job
from edgekit.train.loop import TrainingError
from edgekit.train.recipe import Tunable
from edgekit.train.settings import Settings
from edgekit.train.workers import Workers

FIRST_PRUNING = 5
_REDUCTION = 3
_FOLDS = 5
_RATES = {"sgd": (1e-3, 0.5), "adam": (1e-4, 3e-2), "adamw": (1e-4, 3e-2)}
_DECAYS = {"sgd": (1e-6, 1e-3), "adam": (1e-6, 1e-3), "adamw": (1e-3, 0.5)}
_BATCHES = (16, 32, 64, 128)
_COUNTED = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(frozen=True)
class Trial:
    number: int
    state: str
    epochs: int
    accuracy: float | None
    """On the training images that it held out, at its best epoch."""
    settings: dict[str, Any]


class Search:
    def __init__(self, folder: Path, base: Settings, keys: Sequence[Tunable], trials: int) -> None:
        self._folder, self._base, self._keys, self._wanted = folder, base, keys, trials
        self._lock, self._failures_left = threading.Lock(), max(10, trials)
        if (folder / "settings.json").exists():
            runs.check_same(folder, base)
        else:
            records.write(folder / "settings.json", base)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        database = sqlalchemy.URL.create("sqlite", database=str(folder / "trials.sqlite"))
        first = min(FIRST_PRUNING, base.epochs)
        self._study = optuna.create_study(
            study_name="search",  # Hyperband deals trials into its brackets by this name
            storage=database.render_as_string(),
            pruner=optuna.pruners.HyperbandPruner(first, base.epochs, _REDUCTION),
            direction="maximize",
            load_if_exists=True,
        )
        if "keys" not in self._study.user_attrs:
            self._study.set_user_attr("keys", sorted(keys))
        if (before := self._study.user_attrs["keys"]) != sorted(keys):
            raise EdgekitError(
                f"{folder} searches for {', '.join(before)}: keep to those, or choose another --out"
            )

    @property
    def done(self) -> int:
        return self._count(*_COUNTED)

    def is_finished(self) -> bool:
        return self.done >= self._wanted

    def best(self) -> Settings:
        return replace(self._base, **self._study.best_trial.user_attrs["settings"])

    def trials(self) -> list[Trial]:
        """The best first. Those that a kill cut short are left out, as they were run again."""
        found = [
            Trial(
                each.number + 1,
                each.state.name.lower(),
                len(each.intermediate_values),
                max(each.intermediate_values.values(), default=None),
                each.user_attrs["settings"],
            )
            for each in self._study.trials
            if each.state in _COUNTED or "error" in each.user_attrs
        ]
        return sorted(found, key=lambda each: (each.state != "complete", -(each.accuracy or 0)))

    def run(self, job: Job, data: Dataset, workers: Workers, progress: Progress) -> None:
        def lane(_: int) -> None:
            while trial := self._next():
                self._try(trial, job, data, workers, progress)
                progress(f"tune {job.name}", self.done, self._wanted, "")

        with runs.alone_in(self._folder):
            # Going on with the first seed would draw the first trials again.
            seed = (self._base.seed + len(self._study.trials)) % 2**32
            self._study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
            for cut_short in self._study.get_trials(states=[TrialState.RUNNING]):
                self._study.enqueue_trial(cut_short.params)
                self._study.tell(cut_short.number, state=TrialState.FAIL)
            workers.each(lane, range(workers.count))
        if not self.is_finished():
            raise TrainingError(f"most trials of {job.name} diverged: check its data and settings")

    def _next(self) -> optuna.Trial | None:
        with self._lock:
            if (
                self._count(*_COUNTED, TrialState.RUNNING) >= self._wanted
                or not self._failures_left
            ):
                return None
            trial = self._study.ask()
            trial.set_user_attr("settings", self._suggest(trial))
            return trial

    def _suggest(self, trial: optuna.Trial) -> dict[str, Any]:
        chosen: dict[str, Any] = {}
        if "optimiser" in self._keys:
            chosen["optimiser"] = trial.suggest_categorical("optimiser", list(_RATES))
        kind = chosen.get("optimiser", self._base.optimiser)
        like = kind if kind in _RATES else "adamw"
        for key, ranges in (("learning_rate", _RATES), ("weight_decay", _DECAYS)):
            if key in self._keys:
                value = trial.suggest_float(f"{kind} {key}", *ranges[like], log=True)
                chosen[key] = float(f"{value:.2g}")
        if "momentum" in self._keys and kind == "sgd":
            chosen["momentum"] = round(trial.suggest_float("momentum", 0.5, 0.95), 2)
        if "batch_size" in self._keys:
            chosen["batch_size"] = trial.suggest_categorical("batch_size", _BATCHES)
        return chosen

    def _try(
        self, trial: optuna.Trial, job: Job, data: Dataset, workers: Workers, progress: Progress
    ) -> None:
        chosen = trial.user_attrs["settings"]
        # Named by what was drawn, so that a trial that is run again finds its checkpoint.
        path = self._folder / f"{sha256(json.dumps(trial.params, sort_keys=True).encode())[:12]}.pt"
        job = replace(
            job,
            name=f"{job.name} trial {trial.number + 1}",
            settings=replace(job.settings, **chosen, folds=_FOLDS),
            fold=0,
            keep_epochs=False,
            checkpoint=path.read_bytes() if path.exists() else None,
        )
        rungs = [FIRST_PRUNING * _REDUCTION**step for step in range(10)]
        scores: list[float] = []

        def is_pruned(history: Sequence[runs.Epoch]) -> bool:
            for number, epoch in list(enumerate(history, 1))[len(scores) :]:
                scores.append(epoch.validation_accuracy)
                with self._lock:
                    trial.report(max(scores), number)
                    if number in rungs and number < job.settings.epochs and trial.should_prune():
                        return True
            return False

        try:
            pruned = is_pruned(history_of(job.checkpoint))
            with closing(run_job(job, data, workers, progress, rungs)) as reports:
                while not pruned and (report := next(reports, None)):
                    write_bytes(path, report.checkpoint)
                    pruned = is_pruned(report.history)
            outcome: dict[str, Any] = (
                {"state": TrialState.PRUNED} if pruned else {"values": max(scores)}
            )
        except TrainingError as error:
            trial.set_user_attr("error", str(error))
            outcome = {"state": TrialState.FAIL}
            self._failures_left = max(0, self._failures_left - 1)
        with self._lock:
            self._study.tell(trial, **outcome)
        path.unlink(missing_ok=True)

    def _count(self, *states: TrialState) -> int:
        return len(self._study.get_trials(deepcopy=False, states=states))
