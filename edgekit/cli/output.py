"""Plain lines on stdout and stderr. Nothing here imports a slow library."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from edgekit.report.text import SPELT_OUT, printable


def emit(document: object) -> None:
    """One JSON document on one line. Only UTF-8 output carries Arabic unescaped."""
    utf8 = (sys.stdout.encoding or "").lower().startswith("utf")
    print(json.dumps(document, ensure_ascii=not utf8))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def fail(message: str) -> None:
    note(f"edgekit: {message}")


@contextmanager
def engines_hushed() -> Iterator[None]:
    """Drop what native libraries write to stderr, which no setting of theirs turns off."""
    if os.environ.get("EDGEKIT_DEBUG"):
        yield
        return
    sys.stderr.flush()
    with (
        open(os.dup(2), "w", 1, sys.stderr.encoding, SPELT_OUT) as ours,
        open(os.devnull, "w") as nowhere,
        redirect_stderr(ours),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(ours.fileno(), 2)
