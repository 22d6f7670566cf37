"""Find the results, runs and bundles among the paths that the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgekit.measure.results import Results, read_with_samples
from edgekit.runtime.bundle import EMBEDDED, MANIFEST, Bundle
from edgekit.runtime.errors import EdgekitError

MAX_FILES = 100


@dataclass
class Inputs:
    results: dict[str, Results] = field(default_factory=dict)
    runs: list[Path] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)


def gather(paths: Sequence[Path]) -> Inputs:
    found, files = Inputs(), []
    for path in dict.fromkeys(paths):
        if path.name in ("run.json", "study.json", MANIFEST):
            path = path.parent
        if path.is_file():
            files.append(path)
        elif (path / MANIFEST).is_file() or (
            not path.exists() and (EMBEDDED / path / MANIFEST).is_file()
        ):
            found.bundles.append(Bundle.open(path.absolute() if path.exists() else str(path)))
        elif runs := [*path.glob("run.json")] or sorted(path.glob("*/run.json")):
            # A run, a study of several sets, or what `edgekit run` wrote.
            found.runs += [card.parent for card in runs]
            files += sorted(path.glob("results*.json"))
            found.bundles += [
                Bundle.open(m.parent.absolute()) for m in path.glob(f"bundle/{MANIFEST}")
            ]
        else:
            raise EdgekitError(f"{path} is no results file, run, study or bundle: check the path")
    if len(files) + len(found.runs) > MAX_FILES:
        raise EdgekitError(f"a report holds at most {MAX_FILES} results and runs: make several")
    results = {file: read_with_samples(file) for file in files}
    names = [each.device.host or each.device.name for each in results.values()]
    for name, (file, each) in zip(names, results.items(), strict=True):
        found.results[f"{name} ({file})" if names.count(name) > 1 else name] = each
    return found
