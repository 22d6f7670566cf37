"""Write the bundle that holds the chosen plans."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Member, Model, Plan
from edgekit.runtime.names import unused
from edgekit.runtime.writing import write_bundle


def write_choice(
    source: Bundle, chosen: Sequence[Plan], out: Path, keep_all: bool = False
) -> Bundle:
    """With only what the chosen plans use or, with `keep_all`, all of `source` beside them."""
    old = source.manifest
    kept = {name: plan for name, plan in old.plans.items() if keep_all and name != "default"}
    plans = _named(chosen, kept) | kept
    models = old.models if keep_all else _used_by(chosen, old.models)
    variants = [variant for model in models.values() for variant in model.variants]
    names = [old.targets, *old.probes, *(f for v in variants for f in (v.file, v.predictions))]
    files = {file: source.read(file) for file in names}
    return write_bundle(
        out, old.labels, old.data, models, old.targets, old.probes, files, lambda _: plans
    )


def _named(plans: Sequence[Plan], taken: Collection[str]) -> dict[str, Plan]:
    """The first is `default`. With several, each also has the name of its board."""
    names = {"default": plans[0]}
    for plan in plans if len(plans) > 1 else ():
        assert plan.chosen_for
        board = plan.chosen_for.host or plan.chosen_for.device.partition(",")[0]
        stem = re.sub(r"[^\w.+]+", "-", board.lower()).strip("-.+") or "board"
        names[unused(stem, [*names, *taken])] = plan
    return names


def _used_by(plans: Sequence[Plan], models: dict[str, Model]) -> dict[str, Model]:
    used = {member for plan in plans for member in plan.members}
    return {
        name: replace(model, variants=variants, left_out={})
        for name, model in models.items()
        if (variants := tuple(v for v in model.variants if Member(name, v.kind) in used))
    }
