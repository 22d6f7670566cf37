"""Do one thing on several boards, with an outcome for each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from edgekit.remote.transport import Local, Ssh, Transport
from edgekit.runtime.errors import EdgekitError

T = TypeVar("T")

MAX_HOSTS = 1000
# sshd starts to turn logins away at ten at once, and boards may share a jump host.
_AT_ONCE = 8


@dataclass(frozen=True)
class Outcome(Generic[T]):
    host: str | None
    value: T | None = None
    error: str | None = None


def transports(hosts: Sequence[str] | None, config: Path | None) -> list[Transport]:
    """With no host, this machine."""
    if hosts and len(hosts) > MAX_HOSTS:
        raise EdgekitError(f"that is over {MAX_HOSTS:,} hosts: take them in groups")
    return [Ssh(host, config) for host in dict.fromkeys(hosts)] if hosts else [Local()]


def on_each(
    boards: Sequence[Transport], work: Callable[[Transport], T], first_alone: bool = False
) -> Iterator[Outcome[T]]:
    """Yield outcomes in order. With `first_alone`, the rest start only if the first succeeds."""

    def attempt(board: Transport) -> Outcome[T]:
        try:
            return Outcome(board.host, work(board))
        except EdgekitError as error:
            return Outcome(board.host, error=str(error))

    if first_alone or len(boards) == 1:
        yield (first := attempt(boards[0]))
        boards = boards[1:]
        if first.error:
            reason = f"not tried, as {first.host} goes first and failed: put that right, or omit it"
            yield from (Outcome(board.host, error=reason) for board in boards)
            return
    slots = threading.Semaphore(_AT_ONCE)

    def settle(board: Transport, future: Future[Outcome[T]]) -> None:
        with slots:
            try:
                future.set_result(attempt(board))
            except Exception as error:
                future.set_exception(error)

    # Daemon threads, not a pool: Ctrl-C must not wait for the boards that are queued.
    futures: list[Future[Outcome[T]]] = [Future() for _ in boards]
    for board, future in zip(boards, futures, strict=True):
        threading.Thread(target=settle, args=(board, future), daemon=True).start()
    yield from (future.result() for future in futures)
