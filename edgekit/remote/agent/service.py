"""`edgekit serve` as a systemd user unit. The unit file is the only record of it."""

import getpass
import hashlib
import http.client
import json
import os
import re
import subprocess
import time
from pathlib import Path

from edgekit.remote.agent import trees
from edgekit.remote.agent.home import Home
from edgekit.remote.agent.wire import RefusalError

_MARK = "# Written by `edgekit deploy --service`, which replaces it. Use `systemctl --user edit`."
_UNIT = """{mark}
[Unit]
Description=edgekit
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh "{launcher}" serve --port {port}
Restart=always
RestartSec=1
SuccessExitStatus=130
NoNewPrivileges=yes

[Install]
WantedBy=default.target
"""
_START_S = 120
_FAILED_STARTS = 2


class Service:
    def __init__(self, home: Home) -> None:
        self._home = home
        usual = home.root == Path("~/.edgekit").expanduser().resolve()
        suffix = "" if usual else f"-{hashlib.sha256(bytes(home.root)).hexdigest()[:8]}"
        self.name = f"edgekit{suffix}.service"
        self._file = Path("~/.config/systemd/user").expanduser() / self.name

    def port(self) -> int | None:
        """None if there is no unit of edgekit's."""
        text = self._file.read_text(errors="replace") if self._file.is_file() else ""
        found = re.search(r" --port (\d+)$", text, re.MULTILINE)
        return int(found[1]) if found and text.startswith(_MARK) else None

    def check_possible(self) -> None:
        if self._file.exists() and not self.port():
            raise RefusalError(f"{self._file} is not edgekit's: move it away")
        self._systemctl("show", "--property", "Version")

    def start(self, port: int) -> None:
        """Return once the current release answers on `port`."""
        launcher = re.sub(r'[\\"]', r"\\\g<0>", f"{self._home.root}/current/bin/edgekit")
        launcher = re.sub("[%$]", r"\g<0>\g<0>", launcher).replace("\n", r"\n")
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".part")
        draft.write_bytes(os.fsencode(_UNIT.format(mark=_MARK, launcher=launcher, port=port)))
        trees.flush(draft)
        draft.replace(self._file)
        for words in (["daemon-reload"], ["enable", self.name], ["restart", self.name]):
            self._systemctl(*words)
        trees.flush(self._file.parent)
        deadline, most = time.monotonic() + _START_S, self._restarts() + _FAILED_STARTS
        while not self.answers(port):
            if self._restarts() >= most or time.monotonic() > deadline:
                raise RefusalError(
                    f"it doesn't answer on port {port}, which may be taken: "
                    f"see `journalctl --user-unit {self.name}` there, or choose another --port"
                )
            time.sleep(0.2)

    def answers(self, port: int) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
        try:
            connection.request("GET", "/health")
            said = json.loads(connection.getresponse().read(10_000))
            return isinstance(said, dict) and said.get("release") == self._home.current()
        except (OSError, ValueError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def remove(self) -> None:
        if self.port():
            self._systemctl("disable", "--now", self.name)
            self._file.unlink()
            self._systemctl("daemon-reload")

    def lacking(self) -> str | None:
        """What keeps it from outliving the login and starting at boot, if that can't be had."""
        user = getpass.getuser()
        if Path("/var/lib/systemd/linger", user).exists():
            return None
        if _run("loginctl", "--no-ask-password", "enable-linger", user).returncode == 0:
            return None
        return (
            "the service stops when you log out, and won't start at boot: "
            f"run `sudo loginctl enable-linger {user}` there"
        )

    def _restarts(self) -> int:
        return int(self._systemctl("show", "--value", "--property", "NRestarts", self.name) or 0)

    def _systemctl(self, *words: str) -> str:
        done = _run("systemctl", "--user", *words)
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise RefusalError(
                f"`systemctl --user` fails ({said}): a service needs systemd and libpam-systemd, "
                f"and `sudo loginctl enable-linger {getpass.getuser()}`"
            )
        return done.stdout.strip()


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    usual = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
    path = {"PATH": f"{os.environ.get('PATH', '')}:/usr/bin:/bin"}
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=usual | dict(os.environ) | path,
            timeout=_START_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
