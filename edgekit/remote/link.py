"""The host's end of the link. One login carries every request, upload and reply."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import IO, Any, NoReturn

from edgekit.remote.agent.wire import HEADER
from edgekit.remote.transport import RemoteError, Transport
from edgekit.runtime.progress import Progress

GARBLED = "its reply was garbled: try again"
_AGENT_MODULES = ("wire", "trees", "home", "build", "service", "session")
_LOADER = """
import sys, types
package = sys.modules["edgekit.remote.agent"] = types.ModuleType("agent")
for name, source in {sources!r}:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
    setattr(package, name.rpartition(".")[2], module)
module.Session({mark!r}).serve()
"""
_HEARTBEAT_S = 2
_LOGIN_S = 45
_LOGIN_AT_A_TERMINAL_S = 180
_MAX_LINE = 2**26
_prompting = threading.Lock()


class Link:
    def __init__(self, transport: Transport, progress: Progress) -> None:
        self.round_trips = 0
        self._transport, self._progress = transport, progress
        self._writing, self._closed = threading.Lock(), threading.Event()
        number = int.from_bytes(os.urandom(8))
        self._mark = str(number).encode()
        agent = _agent(str(number))
        # It says when it is listening, as a start-up file could swallow what is sent before.
        command = transport.command(
            f"import sys, zlib; print({number - 1} + 1, flush=True); "
            f"exec(zlib.decompress(sys.stdin.buffer.read({len(agent)})))"
        )
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        at_terminal = sys.stdin is not None and sys.stdin.isatty()
        # One password prompt at a time.
        with _prompting if at_terminal else contextlib.nullcontext():
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._errors)
            assert self._process.stdin
            assert self._process.stdout
            self._in: IO[bytes] = self._process.stdin
            self._out: IO[bytes] = self._process.stdout
            try:
                self._log_in(_LOGIN_AT_A_TERMINAL_S if at_terminal else _LOGIN_S)
                self._write(agent)
                self._wait_for_agent()
            except BaseException:
                self.close()
                raise
        threading.Thread(target=self._beat, daemon=True).start()

    def call(self, request: str, /, **arguments: object) -> Any:
        replies = self.stream(request, **arguments)
        while True:
            try:
                next(replies)
            except StopIteration as end:
                return end.value

    def stream(self, request: str, /, **arguments: object) -> Generator[Any, None, Any]:
        """Yield a request's events as they come, and return its result."""
        self.send(request, **arguments)
        self.round_trips += 1
        while "result" not in (reply := self._reply()):
            match reply:
                case {"event": event}:
                    yield event
                case {"progress": [str(task), int(done), int(total)]}:
                    self._progress(task, done, total, "")
                case _:
                    raise RemoteError(GARBLED)
        return reply["result"]

    def send(self, request: str, content: bytes = b"", /, **arguments: object) -> None:
        head = json.dumps({"do": request, **arguments}).encode()
        self._write(HEADER.pack(len(head), len(content)) + head + content)

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):
            self._in.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._out.close()
        self._errors.close()

    def _log_in(self, limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        timer = threading.Timer(limit_s, self._process.kill)
        timer.start()
        try:
            ready = self._marked_line() is not None
        finally:
            timer.cancel()
        self.round_trips += 1
        if not ready:
            status = self._process.wait()
            if time.monotonic() >= deadline:
                raise RemoteError(f"the login took over {limit_s} s: check that plain `ssh` works")
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace")
            raise RemoteError(self._transport.explain(status, said))

    def _wait_for_agent(self) -> None:
        # Python's own buffer would keep any frame that arrived with the agent's source.
        self.round_trips += 1
        self._reply()

    def _marked_line(self) -> bytes | None:
        while line := self._out.readline(_MAX_LINE):
            if self._mark in line:
                return line.partition(self._mark)[2]
        return None

    def _reply(self) -> dict[str, Any]:
        line = self._marked_line()
        if line is None or not line.endswith(b"\n"):
            self._dropped()
        try:
            reply = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            raise RemoteError(GARBLED) from None
        if "error" in reply:
            raise RemoteError(str(reply["error"]))
        return reply

    def _write(self, data: bytes) -> None:
        try:
            with self._writing:
                self._in.write(data)
                self._in.flush()
        except OSError:
            while True:  # the agent may have said why it left
                self._reply()

    def _beat(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            while not self._closed.wait(_HEARTBEAT_S):
                with self._writing:
                    self._in.write(HEADER.pack(0, 0))
                    self._in.flush()

    def _dropped(self) -> NoReturn:
        raise RemoteError(
            "the connection dropped: check the board's power and network, and try again"
        )


def _agent(mark: str) -> bytes:
    folder = Path(__file__).parent / "agent"
    sources = [
        (f"edgekit.remote.agent.{name}", (folder / f"{name}.py").read_text("utf-8"))
        for name in _AGENT_MODULES
    ]
    return zlib.compress(_LOADER.format(sources=sources, mark=mark).encode())
