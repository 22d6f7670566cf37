"""Names as people see them: suggestions for mistyped ones, Latin ones for Arabic letters."""

import unicodedata
from collections.abc import Iterable, Sequence

_LETTER_PREFIX = "ARABIC LETTER "
_NAMED = 5


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`."""
    from difflib import get_close_matches

    choices = list(known)
    if close := get_close_matches(name, choices, n=1, cutoff=0.75):
        return f"unknown {what} {name!r}: did you mean {close[0]!r}?"
    return f"unknown {what} {name!r}: choose from {', '.join(choices)}"


def latin_name(label: str) -> str:
    """Unicode's name for an Arabic letter, such as `beh`; empty for any other label."""
    name = unicodedata.name(label, "") if len(label) == 1 else ""
    return name.removeprefix(_LETTER_PREFIX).lower() if name.startswith(_LETTER_PREFIX) else ""


def some_of(names: Sequence[str]) -> str:
    more = f", and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more


def unused(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number added if need be. Some file systems ignore case."""
    known = set(map(str.casefold, taken))
    forms = (name, *(f"{name}-{count}" for count in range(2, len(known) + 2)))
    return next(form for form in forms if form.casefold() not in known)
