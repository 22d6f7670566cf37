"""Recipes as TOML. `docs/training.md` and `docs/study.md` describe the keys."""

import itertools
import math
import tomllib
from collections.abc import Container, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias

from edgekit.data.catalog import NAMED
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.files import read_text
from edgekit.runtime.manifest import check_name
from edgekit.runtime.names import unknown
from edgekit.runtime.records import RecordError, decode, encode
from edgekit.train.recipe import IMAGENET, TIMM, ModelRecipe, Recipe, model_name

Table: TypeAlias = dict[str, Any]

MAX_MB = 1
MAX_MODELS = 1_000
MAX_SETS = 100
_LISTS = ("teachers", "tune", "variants")
"""Any other key of a model that holds a list is swept: it gives a model for each value."""
_KEYS = (*(field.name for field in fields(Recipe)), "defaults", "overrides")


def own_recipes() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    files = [*package.glob("recipes/*.toml")] or package.parent.glob("train/*.toml")
    return {file.stem: file for file in sorted(files)}


def find_recipe(name: str) -> Path:
    """A file, or else one of edgekit's own."""
    if (path := Path(name)).exists() and not path.is_dir():
        return path
    if name not in (own := own_recipes()):
        raise EdgekitError(f"there is no recipe {name}: give a file, or one of {', '.join(own)}")
    return own[name]


def read_recipe(path: Path) -> Recipe:
    first, *others = read_recipes(path).values()
    if others:
        raise EdgekitError(f"{path} has several data sets: run it with `edgekit study`")
    return first


def read_recipes(path: Path, data: Sequence[str] = ()) -> dict[str, Recipe]:
    """A recipe for each of the file's sets, or for each of `data`, by the name of its folder.

    The name is empty for the only one of a file without sets. Paths start from the file's folder.
    """
    try:
        common = tomllib.loads(read_text(path, MAX_MB))
        sets = _table(common, "sets")
        common.pop("sets", None)
        if len(sets) > MAX_SETS:
            raise RecordError(f"it has over {MAX_SETS} sets")
        tables = {name: {"data": name} | _table(sets, name) for name in sets}
        if data:
            tables = _chosen(tables, data)
        for name in filter(None, tables):
            check_name(name)
        folder = path.parent.absolute()
        return {n: _recipe(_merged(common, own), folder) for n, own in (tables or {"": {}}).items()}
    except (ValueError, RecursionError, RecordError) as error:
        raise EdgekitError(f"{path}: {error}") from None


def as_toml(recipe: Recipe) -> str:
    """Only what differs from the defaults."""
    import tomli_w

    def stated(record: Any) -> Table:
        named = (each.name for each in fields(record) if getattr(record, each.name) != each.default)
        return {name: encode(getattr(record, name)) for name in named}

    models = {name: stated(model) for name, model in recipe.models.items()}
    return tomli_w.dumps(stated(replace(recipe, pretrain=None)) | {"models": models})


def _chosen(sets: dict[str, Table], data: Sequence[str]) -> dict[str, Table]:
    """Data that is no set of the file gets the settings that all sets share."""
    chosen = {}
    for each in dict.fromkeys(data):
        where = each if each in NAMED else str(Path(each).expanduser().resolve())
        plain = "".join(c if c.isalnum() else "-" for c in Path(where).name).strip("-") or "data"
        if (name := each if each in sets else plain) in chosen:
            raise RecordError(f"two of the data sets would both go to the folder {name}")
        chosen[name] = sets.get(each, {"data": where}) | {"optional": False}
    return chosen if sets or len(chosen) > 1 else {"": chosen.popitem()[1]}


def _merged(common: Table, own: Table) -> Table:
    both = (key for key in common.keys() & own.keys() if isinstance(common[key], dict))
    return common | own | {key: _merged(common[key], _table(own, key)) for key in both}


def _recipe(document: Table, folder: Path) -> Recipe:
    for key in sorted(document.keys() - set(_KEYS)):
        if key in (field.name for field in fields(ModelRecipe)):
            raise RecordError(f"{key} is a key of a model: put it under [defaults]")
        raise RecordError(unknown("key", key, (*_KEYS, "sets")))
    defaults, overrides, listed = (_table(document, k) for k in ("defaults", "overrides", "models"))
    models: dict[str, Table] = {}
    for family in listed:
        for name, model in _sweep(family, defaults | _table(listed, family)):
            if name in models:
                raise RecordError(f"two models are named {name}")
            if len(models) == MAX_MODELS:
                raise RecordError(f"it has over {MAX_MODELS:,} models")
            models[name] = model | _table(overrides, name)
    for name in sorted(overrides.keys() - models.keys()):
        raise RecordError(unknown("model", name, models))
    plain = {key: value for key, value in document.items() if key not in ("defaults", "overrides")}
    if pretrain := dict(_table(document, "pretrain")):
        plain["pretrain"] = {"data": pretrain.pop("data", None), "model": pretrain}
    return _located(decode(Recipe, plain | {"models": models}, strict=True), folder)


def _sweep(family: str, model: Table) -> Iterator[tuple[str, Table]]:
    swept = {k: v for k, v in model.items() if isinstance(v, list) and k not in _LISTS}
    if not 0 < math.prod(map(len, swept.values())) <= MAX_MODELS:
        raise RecordError(f"the lists of {family} must give from 1 to {MAX_MODELS:,} models")
    own = {"architecture": family} if swept or family.startswith(TIMM) else {}
    for values in itertools.product(*swept.values()):
        chosen = dict(zip(swept, values, strict=True))
        words = (_word(key, value) for key, value in chosen.items())
        yield "-".join((model_name(family), *words)), own | model | chosen


def _word(key: str, value: object) -> str:
    if isinstance(value, bool):
        return key if value else f"no_{key}"
    return Path(value).name if isinstance(value, str) else f"{key}{value}"


def _located(recipe: Recipe, folder: Path) -> Recipe:
    def path(name: str, known: Container[str]) -> str:
        if not name:
            raise RecordError("data and teachers can't be empty text")
        return name if name in known else str(folder / Path(name).expanduser())

    def model(each: ModelRecipe) -> ModelRecipe:
        weights = each.weights and path(each.weights, (IMAGENET, *recipe.models))
        teachers = tuple(path(teacher, recipe.models) for teacher in each.teachers)
        return replace(each, weights=weights, teachers=teachers)

    if pretrain := recipe.pretrain:
        pretrain = replace(pretrain, data=path(pretrain.data, NAMED), model=model(pretrain.model))
    models = {name: model(each) for name, each in recipe.models.items()}
    return replace(recipe, data=path(recipe.data, NAMED), models=models, pretrain=pretrain)


def _table(document: Table, key: str) -> Table:
    if not isinstance(table := document.get(key, {}), dict):
        raise RecordError(f"{key} must be a table of keys and values")
    return table
