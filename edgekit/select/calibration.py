"""Make a plan's confidence mean the chance of being right."""

from dataclasses import replace

import numpy as np

from edgekit.runtime.manifest import Plan, Stage
from edgekit.runtime.recorded import Recorded
from edgekit.runtime.voting import SUREST

# A validation set holds few mistakes, or none. This pulls the fit towards leaving shares alone.
_PRIOR_STRENGTH = 0.5
_UNCHANGED = np.array([1.0, 0.0])


def calibrate(plan: Plan, validation: Recorded) -> Plan:
    return replace(plan, stages=tuple(_fit(stage, validation) for stage in plan.stages))


def _fit(stage: Stage, validation: Recorded) -> Stage:
    """Platt scaling: logistic regression of being right on the log-odds of the top share."""
    classes, shares, _ = validation.run(Plan((stage,)))
    right = classes == validation.targets
    top = shares.astype(float).clip(1 - SUREST, SUREST)
    features = np.stack([np.log(top / (1 - top)), np.ones_like(top)], axis=1)
    fitted = _UNCHANGED.copy()
    for _ in range(100):  # Newton's method, in steps short enough not to overshoot
        chance = (1 + np.tanh(features @ fitted / 2)) / 2
        gradient = features.T @ (chance - right) + _PRIOR_STRENGTH * (fitted - _UNCHANGED)
        curvature = (features.T * chance * (1 - chance)) @ features + _PRIOR_STRENGTH * np.eye(2)
        step = np.linalg.solve(curvature, gradient)
        fitted -= step / max(1, 4 * np.abs(step).max())
    slope, offset = np.clip(fitted, (0.05, -20), (20, 20)).round(4).tolist()
    return replace(stage, slope=slope, offset=offset)
