"""The steps from trained models to a choice, each skipped if its result is still current."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgekit.measure.jobs import Request, Target
from edgekit.measure.results import Results, read_results
from edgekit.remote.benching import Bench
from edgekit.runtime import records
from edgekit.runtime.bundle import MANIFEST, Bundle
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.progress import Progress
from edgekit.select.budget import Budget
from edgekit.select.choice import Selection, select
from edgekit.train.recipe import Recipe
from edgekit.train.runs import TrainedModel


def exported(
    trained: Sequence[TrainedModel], recipe: Recipe, out: Path, progress: Progress
) -> Bundle:
    kinds = {name: wanted.variants for name, wanted in recipe.models.items()}
    if (out / MANIFEST).exists():
        bundle = Bundle.open(out.absolute())
        models = bundle.manifest.models
        weights = {
            each.name: each.result.weights_sha256 for each in trained if kinds[each.name] != ()
        }
        if weights == {name: each.weights_sha256 for name, each in models.items()} and all(
            set(kinds[name] or ()) <= {*(v.kind for v in each.variants), *each.left_out}
            for name, each in models.items()
        ):
            return bundle
    from edgekit.export.exporter import export

    return export(trained, out, kinds, force=True, progress=progress)


def benched(bundle: Bundle, bench: Bench, file: Path) -> Results:
    if (results := _current_results(bundle, file)) and results.device.title == bench.title:
        return results
    target = Target(bundle.folder.name, str(bundle.folder))
    request = Request((target,), plans=tuple(bundle.manifest.models))
    return bench.run(request, lambda so_far: records.write(file, so_far))


def choose(
    bundle: Bundle, results: Results, budget: Budget, bench: Bench | None, plan: str | None = None
) -> Selection:
    """Select, measuring the finalists on `bench`, which must be the device of the results."""
    device = results.device
    if bench and bench.title != device.title:
        if bench.host or budget.limits_cost:
            raise EdgekitError(
                f"the results are from {device.title}, not from {bench.title}: "
                f"add --host {device.host or 'BOARD'} to measure the choice there, or --estimate"
            )
        bench = None  # there is no promise to check
    measure = partial(bench.try_plan, bundle) if bench else None
    try:
        return select(bundle, results, budget, measure, plan)
    except EdgekitError as error:
        raise EdgekitError(f"{device.host}: {error}" if device.host else error) from None


def is_chosen(models: Bundle, files: dict[str | None, Path], budget: Budget, out: Path) -> bool:
    """Whether `out` was chosen for this budget, from these hosts' results as they are now."""
    manifest, paths = out / MANIFEST, files.values()
    if not manifest.exists() or not all(_current_results(models, file) for file in paths):
        return False
    if manifest.stat().st_mtime < max(file.stat().st_mtime for file in paths):
        return False
    choices = [plan.chosen_for for plan in Bundle.open(out.absolute()).manifest.plans.values()]
    made = {(choice.host, choice.budget) for choice in choices if choice}
    return made == {(host, str(budget)) for host in files}


def _current_results(bundle: Bundle, file: Path) -> Results | None:
    """The file's results, if they are whole, clean and of just this bundle's models."""
    if not file.exists():
        return None
    results, manifest = read_results(file), bundle.manifest
    sound = all(
        row.files.items() <= manifest.files.items() and row.health != "throttled"
        for row in results.rows
    )
    covered = {row.name for row in results.rows} >= manifest.models.keys()
    return results if results.complete and sound and covered else None
