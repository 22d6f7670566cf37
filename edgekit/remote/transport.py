"""How to start the agent: on this machine, or through the system's OpenSSH client."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edgekit.runtime.errors import EdgekitError, last_line

CONNECT_S = 10
_PYTHONS = "python3 /usr/bin/python3 python3.14 python3.13 python3.12 python3.11"
_NO_PYTHON = 97
# What OpenSSH prints, and what to tell the user. The first match counts.
_CAUSES = (
    (
        r"HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed",
        "its host key has changed: if you flashed its card again, forget the old key with "
        "`ssh-keygen -R`",
    ),
    (
        r"Host key verification failed",
        "its host key is unknown: run `ssh {host}` once, and check the fingerprint",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "it refused the login: check the user name, and add your key with `ssh-copy-id {host}`",
    ),
    (
        r"Could not resolve hostname",
        "its name is not known: check the spelling, or use its address",
    ),
    (r"Connection refused", "it refused the connection: check the port, and that SSH is enabled"),
    (
        r"timed out|No route to host|Network is unreachable|Host is down",
        "it doesn't answer: check that it is on, and on this network",
    ),
)


class RemoteError(EdgekitError):
    """A board can't be reached, or refuses what it was asked."""


class Transport(Protocol):
    @property
    def host(self) -> str | None: ...

    def command(self, program: str) -> list[str]:
        """What runs a line of Python there. `program` has no quotes, `$`, `!` or backslashes."""

    def explain(self, status: int, stderr: str) -> str:
        """Why the command ended before the program began."""


class Local:
    host = None

    def command(self, program: str) -> list[str]:
        if sys.platform != "linux":
            raise RemoteError("releases run on Linux: name a board with --host")
        return [str(Path(sys.executable).resolve()), "-I", "-c", program]

    def explain(self, status: int, stderr: str) -> str:
        return f"Python did not start ({last_line(stderr)}): reinstall it"


@dataclass(frozen=True)
class Ssh:
    host: str
    config: Path | None = None

    def command(self, program: str) -> list[str]:
        if not re.fullmatch(r"[^-\s]\S*", self.host) or "@-" in self.host:
            raise RemoteError("that is not a host name: write it as user@board")
        if not (ssh := shutil.which("ssh")):
            raise RemoteError("there is no `ssh` command here: install the OpenSSH client")
        if self.config and not self.config.exists():
            raise RemoteError(f"there is no file {self.config}: check --ssh-config")
        start = [ssh, *(["-F", str(self.config)] if self.config else [])]
        # Any login shell passes this on as it is: one quoted word, with nothing of the user's.
        script = (
            f'export PATH="$PATH:/usr/local/bin:/usr/bin:/bin"; for python in {_PYTHONS}; do '
            '"$python" -I -S -c "import sys; sys.exit(sys.hexversion < 0x30b0000)" 2>/dev/null '
            f'&& exec "$python" -I -c "{program}"; done; exit {_NO_PYTHON}'
        )
        options = ["RemoteCommand=none", "ClearAllForwardings=yes", *self._time_outs(start)]
        settings = [word for option in options for word in ("-o", option)]
        return [*start, "-T", "-a", "-x", *settings, "--", self.host, f"/bin/sh -c '{script}'"]

    def _time_outs(self, start: list[str]) -> list[str]:
        """Ours, where the user's configuration has none."""
        asked = subprocess.run([*start, "-G", "--", self.host], capture_output=True, text=True)
        known = asked.stdout.splitlines()
        connect = [f"ConnectTimeout={CONNECT_S}"] if "connecttimeout none" in known else []
        # In batch mode, Debian's default is 300.
        unset = {"serveraliveinterval 0", "serveraliveinterval 300"}.intersection(known)
        return connect + (["ServerAliveInterval=5"] if unset else [])

    def explain(self, status: int, stderr: str) -> str:
        if status == _NO_PYTHON:
            return "it has no Python 3.11 or newer: flash Raspberry Pi OS Bookworm or later"
        for pattern, cause in _CAUSES:
            if re.search(pattern, stderr):
                return cause.format(host=self.host)
        return f"the login failed ({last_line(stderr)}): check that `ssh {self.host}` works"
