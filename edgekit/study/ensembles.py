"""The papers' ensembles of a study's models. Only validation answers choose their members."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from edgekit.runtime.classifier import Probabilities
from edgekit.runtime.voting import vote
from edgekit.select.metrics import Targets, accuracy, rival_columns, tempered_loss
from edgekit.train.recipe import model_name
from edgekit.train.runs import TrainedModel


def ranked(answers: Mapping[str, Probabilities], targets: Targets) -> list[str]:
    """The most accurate first, and of equals the one with the lower log-loss."""
    return sorted(
        answers, key=lambda n: (-accuracy(answers[n], targets), _loss(answers[n], targets))
    )


def groups(
    models: Sequence[TrainedModel], answers: Mapping[str, Probabilities], targets: Targets
) -> dict[str, list[str]]:
    """All, each strategy, each architecture and Best. A group of one, or a second All, is none."""
    if len(models) < 2:
        return {}
    kinds: dict[str, list[str]] = defaultdict(list)
    for model in models:
        kinds[model.settings.strategy].append(model.name)
    for model in models:
        kinds[model_name(model.settings.architecture).partition(".")[0]].append(model.name)
    some = {kind: names for kind, names in kinds.items() if 1 < len(names) < len(models)}
    return {"all": list(answers), **some, "best": _best(answers, targets)}


def _best(answers: Mapping[str, Probabilities], targets: Targets) -> list[str]:
    """The top models, as many as give the lowest log-loss. Accuracy would fit their noise."""
    order = ranked(answers, targets)

    def loss(count: int) -> float:
        return _loss(vote("soft", [answers[name] for name in order[:count]], ()), targets)

    return order[: min(range(2, len(order) + 1), key=loss)]


def _loss(probabilities: Probabilities, targets: Targets) -> float:
    columns = rival_columns(probabilities, targets)
    return tempered_loss(np.take_along_axis(probabilities, columns, axis=1))
