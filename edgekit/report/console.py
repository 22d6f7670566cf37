"""The terminal: data on stdout, and progress and notes on stderr."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console, RenderableType

from edgekit.report.text import printable
from edgekit.runtime.progress import LOGGING_IN, Progress

_LINE_EVERY_S = 5
_BUSY_AFTER_S = 0.7


def console(stderr: bool = False) -> Console:
    # No markup: labels and file names are the user's, and stay text.
    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False)


@contextmanager
def showing_progress(title: str) -> Iterator[Progress]:
    """Bars on a terminal, and between them `title` with a clock. In a log, a line now and then."""
    errors = console(stderr=True)
    if not errors.is_interactive:
        last = time.monotonic() - _LINE_EVERY_S / 2

        def log(task: str, done: int, total: int, detail: str) -> None:
            nonlocal last
            if task != LOGGING_IN and time.monotonic() - last > _LINE_EVERY_S:
                last, share = time.monotonic(), f"{done / total:.0%} " if total else ""
                errors.print(printable(f"{task}: {share}{detail}".strip()), soft_wrap=True)

        yield log
        return
    display = _Bars(errors, title)
    try:
        display.start()
        yield display.show
    finally:
        display.close()


class _Bars(bars.Progress):
    def __init__(self, errors: Console, title: str) -> None:
        self._title, self._began, self._logins = title, time.monotonic(), 0
        self._is_closed = False
        self._named: dict[str, bars.TaskID] = {}
        self._showing = threading.Lock()  # boards report from threads of their own
        super().__init__(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=20),
            bars.TimeRemainingColumn(),
            bars.TextColumn("{task.fields[detail]}", markup=False),
            console=errors,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )

    def close(self) -> None:
        """For good: after Ctrl-C, a login may still end, and must not start it again."""
        with self._showing:
            self._is_closed = True
            self._follow()

    def show(self, task: str, done: int, total: int, detail: str) -> None:
        with self._showing:
            if task == LOGGING_IN:
                self._logins += -1 if done else 1
                self._follow()
                return
            if task not in self._named:
                self._named[task] = self.add_task(printable(task), total=total or None, detail="")
            self.update(
                self._named[task], completed=done, total=total or None, detail=printable(detail)
            )
            if done >= total > 0:
                self.remove_task(self._named.pop(task))

    def _follow(self) -> None:
        if not self._logins and not self._is_closed:
            self.start()
        elif self.live.is_started:
            self.stop()

    def get_renderables(self) -> Iterable[RenderableType]:
        if self._named:
            yield from super().get_renderables()
        elif (seconds := time.monotonic() - self._began) > _BUSY_AFTER_S:
            yield f"{self._title}: {seconds:.0f} s"
