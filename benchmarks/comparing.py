"""`edgekit compare` on real benches: how often it cries wolf, and whether it sees 20% more."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import announce, edgekit, verdict

from edgekit.measure.comparison import compare
from edgekit.measure.results import read_results

TRIES = 20
PLANS = ("--plan", "default", "--plan", "mobilenet", "--backend", "tflite", "--precision", "int8")


def slowed(results):
    """Every time that was really measured, made a fifth longer."""

    def sample(each):
        return replace(each, image_ms=tuple(1.2 * time for time in each.image_ms))

    rows = (replace(row, samples=tuple(map(sample, row.samples))) for row in results.rows)
    return replace(results, rows=tuple(rows))


announce()
with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"{index}.json") for index in range(TRIES + 1)]
    for file in files:
        edgekit("bench", *PLANS, "--out", file)
    pairs = list(itertools.pairwise(map(read_results, files)))
same = [compare(old, new, 0.1).rows for old, new in pairs]
slower = [compare(old, slowed(new), 0.1).rows for old, new in pairs]
alarms = sum(any({row.time, row.memory} != {"same"} for row in rows) for rows in same)
verdict(f"false alarms in {TRIES} tries", alarms, at_most=1)
caught = sum(any(row.time == "slower" for row in rows) for rows in slower)
verdict(f"slowdowns caught in {TRIES} tries", caught, at_least=TRIES)
print(f"Rows caught: {sum(row.time == 'slower' for rows in slower for row in rows)} of {2 * TRIES}")
