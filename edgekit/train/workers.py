"""Where jobs run: in this process, in local ones, or on a Dask cluster.

All three run the same functions. Callers hold one thread for each job, which waits on `call`.
"""

import ctypes
import multiprocessing
import os
import platform
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any, TypeVar, cast

from edgekit import __version__
from edgekit.measure.device import memory_bytes, usable_cores
from edgekit.runtime.errors import EdgekitError

T = TypeVar("T")

_WAIT_SECONDS = 60
_WORKER_BYTES = 3 * 10**9
_GPU_WORKERS = 3
"""Processes take turns on a GPU, so more would only fill its memory."""
_ONE_AT_A_TIME = threading.Lock()


class Workers:
    """Runs each job here, in turn."""

    in_process = True

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        self.device, self.threads = device, threads

    @property
    def count(self) -> int:
        return 1

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        return _in_worker(self.threads, work, *arguments)

    def shared(self, value: T) -> T:
        """What stands for a large `value` among the arguments of many calls."""
        return value

    def each(self, work: Callable[[T], None], items: Sequence[T]) -> None:
        """Call `work`, here, for as many items at a time as there are workers."""
        _prepare(self.threads)
        for item in items:
            work(item)

    def close(self) -> None:
        pass


class _Parallel(Workers):
    in_process = False

    def __init__(self, device: str, threads: int | None) -> None:
        # Results depend on the thread count, so it must not depend on the machine.
        super().__init__(device, threads or 1)
        self._open, self._lock = ExitStack(), threading.Lock()

    def each(self, work: Callable[[T], None], items: Sequence[T]) -> None:
        if not items:
            return
        lanes = ThreadPoolExecutor(self.count)
        try:
            for done in as_completed([lanes.submit(work, item) for item in items]):
                done.result()
        except BaseException:
            lanes.shutdown(wait=False, cancel_futures=True)
            self.close()  # which ends the calls that the other lanes wait on
            raise
        finally:
            lanes.shutdown()

    def close(self) -> None:
        self._open.close()


class LocalWorkers(_Parallel):
    """Child processes. Unlike a local Dask cluster, they open no port for other users to reach."""

    def __init__(self, device: str, threads: int | None, count: int | None) -> None:
        super().__init__(device, threads)
        self._asked = count

    @cached_property
    def count(self) -> int:
        # Not before it is needed: it imports PyTorch, and a fault in the data must not wait.
        return self._asked or _usual_count(self.device, self.threads or 1)

    @cached_property
    def _pool(self) -> ProcessPoolExecutor:
        spawn = multiprocessing.get_context("spawn")
        lifeline, our_end = spawn.Pipe(duplex=False)
        pool = ProcessPoolExecutor(self.count, spawn, _end_with_parent, (lifeline,))
        self._open.callback(pool.shutdown)
        self._open.callback(our_end.close)
        return pool

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            with self._lock:
                pool = self._pool
            return pool.submit(_in_worker, self.threads, work, *arguments).result()
        except BrokenProcessPool:
            raise EdgekitError(
                "a worker process died, perhaps for want of memory: "
                "run the same command with fewer --workers to go on"
            ) from None


class DaskWorkers(_Parallel):
    """The scheduler runs a call again if its worker dies."""

    def __init__(self, device: str, threads: int | None, address: str) -> None:
        super().__init__(device, threads)
        self._address = address
        self._shared: dict[int, tuple[object, object]] = {}

    @cached_property
    def count(self) -> int:
        return len(self._client.nthreads())

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        from distributed import KilledWorker

        try:
            future = self._client.submit(_in_worker, self.threads, work, *arguments, pure=False)
            return cast(T, future.result())
        except KilledWorker:
            raise EdgekitError(
                "a job killed one worker after another: give them more memory, "
                "and run the same command to go on"
            ) from None
        except (OSError, CancelledError):
            raise EdgekitError(
                f"the scheduler at {self._address} was lost: run the same command to go on"
            ) from None

    def shared(self, value: T) -> T:
        # Not `scatter`: that data would die with its worker. The scheduler keeps a task's.
        with self._lock:
            if id(value) not in self._shared:
                self._shared[id(value)] = value, self._client.submit(_same, value, pure=False)
        return cast(T, self._shared[id(value)][1])

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client = Client(self._address, set_as_default=False)
        except (OSError, ValueError):
            raise EdgekitError(
                f"no Dask scheduler answers at {self._address}: "
                "start one with `dask scheduler`, or leave out --scheduler"
            ) from None
        self._open.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise EdgekitError(
                f"the scheduler at {self._address} has no worker: start some with `dask worker`"
            ) from None
        # A lambda travels by value, so it runs where edgekit is missing too.
        found = client.run(lambda: __import__("edgekit").__version__, on_error="return")
        for worker in (worker for worker, version in found.items() if version != __version__):
            raise EdgekitError(f"the worker {worker} lacks edgekit {__version__}: install it there")
        return client


@contextmanager
def open_workers(
    device: str, threads: int | None, count: int | None, scheduler: str | None
) -> Iterator[Workers]:
    """Nothing is started, and nothing is connected to, before the first job."""
    if scheduler and count:
        raise EdgekitError("the cluster sets the number of workers: leave out --workers")
    if scheduler:
        made: Workers = DaskWorkers(device, threads, scheduler)
    else:
        made = LocalWorkers(device, threads, count)
    with closing(made):
        yield made


def _usual_count(device: str, threads: int) -> int:
    import torch

    count = max(1, min(usable_cores() // threads, memory_bytes() // _WORKER_BYTES))
    return min(count, _GPU_WORKERS) if device != "cpu" and torch.cuda.is_available() else count


def _in_worker(threads: int | None, work: Callable[..., T], *arguments: Any) -> T:
    # Jobs seed PyTorch's one random generator, so the threads of a Dask worker take turns.
    with _ONE_AT_A_TIME:
        _prepare(threads)
        return work(*arguments)


def _prepare(threads: int | None) -> None:
    import torch

    if threads:
        torch.set_num_threads(threads)
    # glibc returns each step's activations to the kernel, and the next step faults them in.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 2**30), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def _same(value: T) -> T:
    return value


def _end_with_parent(lifeline: Any) -> None:
    """The pipe closes however the parent ends, and no job goes on unwatched."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
