"""What the agent has a release do: a request on the first line of stdin, events on stdout."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from edgekit.runtime import records
from edgekit.runtime.errors import EdgekitError, last_line


def check(request: None) -> Iterable[object]:
    from edgekit.runtime.predictor import Predictor
    from edgekit.runtime.probes import probe_mismatch

    predictor = Predictor.load()
    if mismatch := probe_mismatch(predictor):
        raise EdgekitError(f"{mismatch}: try another --plan, or export it again")
    predictor.predict(predictor.bundle.read(predictor.bundle.manifest.probes[0]))
    started = subprocess.run([Path(sys.prefix, "bin/edgekit"), "--version"], capture_output=True)
    if started.returncode:
        said = last_line(started.stderr.decode(errors="replace"))
        raise EdgekitError(f"its command doesn't start ({said}): install edgekit again on the host")
    return ()


def bench(request: object) -> Iterable[object]:
    from edgekit.measure import bench, jobs

    return bench.bench(records.decode(jobs.Request, request))


def doctor(request: dict[Any, str]) -> Iterable[object]:
    from edgekit.measure.doctor import examine

    return examine({backend: Path(file) for backend, file in request.items()})


def _end_with_the_agent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)  # the agent started this task in a group of its own


if __name__ == "__main__":
    given = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_agent, daemon=True).start()
    tasks: dict[str, Any] = {"check": check, "bench": bench, "doctor": doctor}
    try:
        for event in tasks[sys.argv[1]](given):
            print(json.dumps(records.encode(event)), flush=True)  # noqa: T201
    except EdgekitError as error:
        sys.exit(str(error))
