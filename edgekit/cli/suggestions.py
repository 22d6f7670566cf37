"""What Tab offers for the values that are a name or a path."""

from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem

from edgekit.runtime.errors import EdgekitError


def files(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def bundles(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from edgekit.runtime.bundle import embedded_names

    return _named(embedded_names(), typed) or files(context, parameter, typed)


def data(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from edgekit.data.catalog import NAMED

    return _named(NAMED, typed) or files(context, parameter, typed)


def recipes(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from edgekit.train.recipe_files import own_recipes

    return _named(own_recipes(), typed) or files(context, parameter, typed)


def plans(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from edgekit.runtime.bundle import Bundle, embedded_names

    given = context.params.get("bundle") or context.params.get("targets") or embedded_names()
    try:
        opened = map(Bundle.open, [given] if isinstance(given, str) else given)
        names = {name for bundle in opened for name in bundle.manifest.plans}
    except EdgekitError:
        return []
    return sorted(name for name in names if name.startswith(typed))


def _named(names: Iterable[str], typed: str) -> list[CompletionItem]:
    """The shells can't offer names and files together, so with nothing typed, files win."""
    return [CompletionItem(name) for name in names if typed and name.startswith(typed)]
