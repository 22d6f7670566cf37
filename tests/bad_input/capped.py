"""Run commands under caps on memory and time, and catch any write outside the allowed folders.

As a program, it forks for each line of stdin, so that edgekit's modules load only once.
"""

import importlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

MEMORY_BYTES = 1_500_000_000
CPU_S = 20
_HANG_S = 90
_STRAY_WRITE = 99
_CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.symlink", "os.link", "os.chmod")
_PRELOADED = (
    *("cli.main", "runtime.predictor", "select.evaluation", "pipeline", "remote.board"),
    *("data.catalog", "report.selection", "report.boards", "report.data", "report.console"),
)


class Outcome(NamedTuple):
    status: int
    stdout: str
    errors: list[str]


class Capped:
    def __init__(self, folder, *preloaded):
        self.folder = folder
        (scratch := folder / "scratch").mkdir()
        places = dict.fromkeys(("TMPDIR", "EDGEKIT_CACHE", "MPLCONFIGDIR"), str(scratch))
        self._server = subprocess.Popen(
            [sys.executable, "-B", __file__, *_PRELOADED, *preloaded],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | places | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )

    def __call__(self, *arguments, stdin=os.devnull, before=""):
        """It may write below `target/`. Whatever it does, it must end well or say why not."""
        order = [list(map(str, arguments)), str(stdin), before]
        print(json.dumps(order), file=self._server.stdin, flush=True)
        status, stdout, stderr = json.loads(self._server.stdout.readline())
        errors = [line for line in stderr.splitlines() if line.startswith("edgekit: ")]
        assert status in (0, 1, 2), f"{arguments} ended with {status}: {stderr}"
        assert bool(status) == bool(errors), stderr
        assert not errors or stderr.endswith(errors[-1] + "\n"), stderr
        for sign in ("Traceback", "unexpected ", "out of memory", "Warning: ", "\x1b"):
            assert sign not in stderr, f"{arguments}: {stderr}"
        assert "\x1b" not in stdout
        return Outcome(status, stdout, errors)

    def close(self):
        self._server.communicate()


def cap(pid):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_S, CPU_S))


def _watch_writes(event, arguments):
    if event == "open" and not isinstance(arguments[0], int):
        paths = arguments[:1] if arguments[2] & (os.O_WRONLY | os.O_RDWR) else ()
    elif event in _CHANGES and arguments[-1] in (-1, None):  # not from an open folder
        paths = [each for each in arguments if isinstance(each, str | Path)]
    else:
        return
    for path in (Path(os.path.abspath(os.fsdecode(each))) for each in paths):
        if not any(map(path.is_relative_to, _ALLOWED)) and not (
            event == "os.mkdir" and path.is_dir()
        ):
            os.write(_report, f"{event} {path}".encode())
            os._exit(_STRAY_WRITE)


def _command(arguments, stdin, before, files):
    global _report
    for number, file in enumerate((open(stdin, "rb"), *files)):  # noqa: SIM115
        os.dup2(file.fileno(), number)
    _report = files[1].fileno()
    cap(os.getpid())
    signal.alarm(_HANG_S)
    exec(before, {})
    sys.addaudithook(_watch_writes)
    sys.argv[1:] = arguments
    try:
        sys.modules["edgekit.cli.main"].main()
    except SystemExit as end:
        return end.code or 0
    return 0


if __name__ == "__main__":
    _ALLOWED = [Path(each).absolute() for each in ("target", "scratch", os.devnull)]
    for module in sys.argv[1:]:
        importlib.import_module(f"edgekit.{module}")
    for line in open(os.dup(0)):  # noqa: SIM115
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            if not (child := os.fork()):
                code = 98
                try:
                    code = _command(*json.loads(line), (out, err))
                    sys.stderr.flush()
                finally:
                    os._exit(code)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            texts = [os.pread(f.fileno(), 2**24, 0).decode(errors="replace") for f in (out, err)]
        print(json.dumps([code, *texts]), flush=True)
