"""How long the smoke study takes, at first and again, beside what its dry run foretold."""

import tempfile
from pathlib import Path

from harness import announce, edgekit, verdict

RECIPE = Path(__file__).parent.parent / "train/smoke.toml"

announce()
with tempfile.TemporaryDirectory() as folder:
    foretold, _ = edgekit("study", RECIPE, "--out", folder, "--dry-run")
    study, seconds = edgekit("study", RECIPE, "--out", folder)
    rows = f"{len(study['models'])} models and {len(study['ensembles'])} ensembles"
    verdict(f"{rows} ({foretold['seconds']:.0f} s foretold)", seconds, " s", at_most=300)
    best = max(row["accuracy"] for row in study["ensembles"])
    verdict("the best of them", 100 * best, "%", at_least=80)
    print(f"       the same command again: {edgekit('study', RECIPE, '--out', folder)[1]:.1f} s")
