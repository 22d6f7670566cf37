"""Run a command as a user at a terminal would, and see what it costs them."""

import os
import select
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# A child inherits its parent's peak, so a small process stands between them.
_BETWEEN = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
os.write(int(sys.argv[1]), b"%f %d" % (time.perf_counter() - start, usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest process."""
    silence_s: float = 0
    """The longest that the terminal showed nothing new."""
    output: str = ""


def watched(*command, cwd=None):
    """stderr is a terminal, and stdout a file."""
    screen, terminal = os.openpty()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as figures:
        between = [sys.executable, "-S", "-c", _BETWEEN, str(figures.fileno())]
        process = subprocess.Popen(
            [*between, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=terminal,
            pass_fds=[figures.fileno()],
            cwd=cwd,
            env=os.environ | {"TERM": "xterm"},
        )
        shown, last, silence = b"", time.monotonic(), 0
        while (ready := select.select([screen], [], [], 0.05)[0]) or process.poll() is None:
            silence = max(silence, time.monotonic() - last)
            if ready:
                shown, last = shown[-2000:] + os.read(screen, 2**16), time.monotonic()
        os.close(screen)
        os.close(terminal)
        if process.returncode:
            sys.exit(
                f"{' '.join(map(str, command))[:200]} failed: {shown.decode(errors='replace')}"
            )
        figures.seek(0)
        output.seek(0)
        seconds, kibibytes = map(float, figures.read().split())
        return Cost(seconds, kibibytes * 1024 / 1e6, silence, output.read().decode())
