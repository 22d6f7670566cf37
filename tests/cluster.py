"""A real Dask scheduler and its workers, each a process on loopback with a folder of its own."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def cluster(folder, workers):
    """Yield the scheduler's address, and each worker's process by its name."""

    def start(name, *arguments):
        (folder / name).mkdir(parents=True)
        log = stack.enter_context((folder / f"{name}.log").open("w"))
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder / name, stderr=log))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        file = folder / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", ".")
        names = [f"worker-{number}" for number in range(workers)]
        yield address, {n: start(n, "worker", address, "--name", n, *options) for n in names}
