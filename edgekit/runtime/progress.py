"""How long jobs tell their caller where they are, without printing."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int, str], None]
"""Takes the task's name, the steps done, the steps in all or 0 if that is unknown, and a detail."""
LOGGING_IN = "log in"
"""While a task of this name is open, ssh may be asking for a password, and nothing is drawn."""


def silent(task: str, done: int, total: int, detail: str) -> None:
    """Report to nobody."""
