"""Numbers and labels as people read them."""

import codecs
import math
import shlex
from typing import TYPE_CHECKING
from unicodedata import category

from edgekit.runtime.names import latin_name

if TYPE_CHECKING:
    from edgekit.runtime.preprocess import Preprocessing

SPELT_OUT = "edgekit.spelt-out"
"""The error handler for output that is not UTF-8."""
_SIGNS = {"±": "+/-", "°": "", "µ": "u"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _SIGNS.get(character, ascii(character)[1:-1]), error.start + 1


codecs.register_error(SPELT_OUT, _spell_out)


def encodable(text: str, encoding: str) -> str:
    """As it will be printed, so that its width is known."""
    return text.encode(encoding, SPELT_OUT).decode(encoding)


def figure(value: float | None) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return "-"
    if value >= 99.95 or value <= 0:
        return f"{value:,.0f}"
    return f"{value:.{min(4, 2 - math.floor(math.log10(value)))}f}"


def percent(share: float) -> str:
    return f"{share:.2%}"


def printable(text: str) -> str:
    """Show control characters as escapes, so that a name can't drive the terminal."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if category(c) in ("Cc", "Cs") else c for c in text)


def label(text: str) -> str:
    """Many terminals can't shape Arabic, so a letter gets its Latin name too."""
    name = latin_name(text)
    return f"{text} {name}" if name else printable(text)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{seconds:.0f} s"


def preparation(chosen: "Preprocessing") -> str:
    seen = {"ink": "writing", "letter": "single letters", "photo": "photos"}[chosen.kind]
    colour = "grey" if chosen.channels == 1 else "colour"
    return f"taken as {seen} (--images {chosen.kind}), {colour}, {chosen.size} pixels a side"


def tunnel(port: int, host: str) -> str:
    return (
        f"ssh -N -L {port}:127.0.0.1:{port} {shlex.quote(host)}, and open http://localhost:{port}/"
    )
