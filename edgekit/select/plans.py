"""The plans that a freshly exported bundle has."""

from typing import get_args

from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Plan, Stage, Voting
from edgekit.runtime.recorded import Recorded
from edgekit.select.calibration import calibrate

_PAPER_ENSEMBLES = {
    "ensemble-3": ("mobilenet", "mnasnet", "shufflenet"),
    "ensemble-4": ("mobilenet", "mnasnet", "shufflenet", "squeezenet"),
}


def standard_plans(bundle: Bundle) -> dict[str, Plan]:
    """Each model, the paper's ensembles and all models together, under each voting rule.

    `default` is the most accurate on validation data, and the smallest of equals.
    """
    models = bundle.manifest.models
    groups = {name: group for name, group in _PAPER_ENSEMBLES.items() if set(group) <= set(models)}
    if len(models) > 1 and set(models) not in map(set, groups.values()):
        groups["ensemble-all"] = tuple(models)
    plans = {name: Plan((Stage((Member(name),)),)) for name in models}
    for voting in get_args(Voting):
        for name, group in groups.items():
            stage = Stage(tuple(map(Member, group)), voting)
            plans.setdefault(name if voting == "soft" else f"{name}-{voting}", Plan((stage,)))
    validation = Recorded(bundle, "validation")
    plans = {name: calibrate(plan, validation) for name, plan in plans.items()}

    def merit(plan: Plan) -> tuple[float, int]:
        size = sum(models[member.model].parameters for member in plan.members)
        return validation.accuracy(plan), -size

    return {"default": max(plans.values(), key=merit)} | plans
