"""From a recipe to each model's settings, and the order in which models can train."""

import math
from dataclasses import fields, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.preprocess import Preprocessing
from edgekit.train.models import architecture
from edgekit.train.network import build
from edgekit.train.recipe import IMAGENET, TIMM, ModelRecipe, Recipe, model_name
from edgekit.train.settings import Method, Settings

PRETRAINED = "_pretrained"

# Architectures state their epochs for this many images. Fewer get up to four times as many.
_USUAL_IMAGES = 12_000
_RATES = {"adam": 1e-3, "sgd": 0.05}
_DECAYS = {"adamw": 0.05, "adam": 0.0, "sgd": 5e-4, "muon": 0.05}
_FINETUNE_RATE_SHARE = 1 / 3


def with_pretraining(recipe: Recipe, out: Path) -> tuple[Recipe, Recipe | None]:
    """The recipe with every model's `weights` named, and the recipe to train first, if any."""
    models, first = dict(recipe.models), {}
    for name, model in recipe.models.items():
        if not model.starts_trained or model.weights:
            continue
        if not recipe.pretrain:
            models[name] = replace(model, weights=IMAGENET)
            continue
        kind = model.architecture or name
        words = model_name(kind), "unmodified" * model.unmodified, str(model.size or "")
        source = "-".join(filter(None, words))
        first[source] = replace(
            recipe.pretrain.model, architecture=kind, unmodified=model.unmodified, size=model.size
        )
        models[name] = replace(model, weights=str(out.absolute() / PRETRAINED / source))
    own = replace(recipe, models=models, pretrain=None)
    if not (recipe.pretrain and first):
        return own, None
    return own, replace(own, data=recipe.pretrain.data, models=first)


def plan(recipe: Recipe, usual: Preprocessing, images: int) -> dict[str, Settings]:
    """Each model's settings, but for what it takes from other models, for `images` to train on."""
    planned = {}
    for name, wanted in recipe.models.items():
        try:
            planned[name] = _settings(name, wanted, recipe.size, usual, images)
        except EdgekitError as error:
            raise EdgekitError(error if name in str(error) else f"{name}: {error}") from None
    return planned


def waves(models: dict[str, ModelRecipe]) -> list[list[str]]:
    """Groups of models that need only those of earlier groups."""
    needs = {name: set(model.needs) & models.keys() for name, model in models.items()}
    order, groups = TopologicalSorter(needs), []
    try:
        order.prepare()
    except CycleError as error:
        circle = " and ".join(dict.fromkeys(error.args[1]))
        raise EdgekitError(
            f"{circle} would learn from itself: change teachers or weights"
        ) from None
    while ready := set(order.get_ready()):
        groups.append([name for name in models if name in ready])
        order.done(*ready)
    return groups


def _settings(
    name: str, wanted: ModelRecipe, size: int | None, usual: Preprocessing, images: int
) -> Settings:
    kind = wanted.architecture or name
    known, imagenet = architecture(kind), wanted.starts_trained and wanted.weights == IMAGENET
    size, unmodified = wanted.size or size, wanted.unmodified or imagenet or kind.startswith(TIMM)
    if unmodified:
        if not (published := known.published):
            remedy = "give it a run's weights" if imagenet else "train it without --unmodified"
            lacks = ", and has no ImageNet weights" * imagenet
            raise EdgekitError(f"{kind} is edgekit's own net{lacks}: {remedy}")
        if (size := size or published.size) != published.size and not published.any_size:
            raise EdgekitError(f"{kind} takes only {published.size} pixels: leave out the size")
    strategy = wanted.strategy or ("finetune" if wanted.weights else "scratch")
    rate = _RATES.get(wanted.optimiser, known.learning_rate)
    rate *= _FINETUNE_RATE_SHARE if strategy == "finetune" else 1
    epochs = round(known.epochs * min(4, max(1, math.sqrt(_USUAL_IMAGES / images))))
    decay = _DECAYS[wanted.optimiser] if wanted.weight_decay is None else wanted.weight_decay
    method = {field.name: getattr(wanted, field.name) for field in fields(Method)}
    method["unmodified"] = unmodified
    settings = Settings(
        **method,
        architecture=kind,
        preprocessing=replace(usual, size=size or usual.size),
        epochs=wanted.epochs or epochs,
        learning_rate=wanted.learning_rate or rate,
        batch_size=wanted.batch_size or min(32 if unmodified else 128, max(16, images // 40)),
        weight_decay=decay,
        strategy=strategy,
    )
    if settings.extra_blocks or settings.first_kernel or settings.batch_norm:
        build(settings, 2)  # a net that can't take the change says so now, not hours later
    return settings
