"""Check that this machine answers a bundle's probe images as the exporting machine did."""

from edgekit.runtime.manifest import Plan, Stage
from edgekit.runtime.predictor import Predictor
from edgekit.runtime.recorded import Recorded

# Recorded answers are float16. Engines round int8 sums differently on ARM and x86, and a deep
# net grows that by a few steps. A broken engine or file misses by far more than either.
_TOLERANCES = {"fp32": 0.005, "fp16": 0.005, "int8": 0.05}


def probe_mismatch(predictor: Predictor) -> str | None:
    """Describe the first member whose answers differ, if there is one."""
    bundle = predictor.bundle
    images = [bundle.read(file) for file in bundle.manifest.probes]
    recorded = Recorded(bundle, "probes")
    for member, answers in predictor.member_answers(images).items():
        top, expected, _ = recorded.run(Plan((Stage((member,)),)))
        gap = float(abs(answers[range(len(images)), top] - expected).mean())
        if not gap <= _TOLERANCES[bundle.variant(member).precision]:
            return (
                f"{member.model} ({member.variant}) answers the probe images differently than "
                f"at export: its probabilities are off by {gap:.2f}"
            )
    return None
