"""How long `select` takes to search 50 simulated models, with 1,500 validation images."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import announce, verdict

from edgekit.select.budget import Budget
from edgekit.select.choice import select

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulation import many_models

announce()
with tempfile.TemporaryDirectory() as folder:
    bundle, results = many_models(Path(folder, "bundle"), 50, np.random.default_rng(1))
    for budget in (Budget(), Budget(mean_ms=0.1), Budget(worst_ms=0.3)):
        start = time.perf_counter()
        select(bundle, results, budget, None)
        verdict(f"50 models {budget}".strip(), time.perf_counter() - start, " s", at_most=10)
