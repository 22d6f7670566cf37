"""A real `systemd --user` that has namespaces and a cgroup of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from sshd import PLAIN_LOGIN
from support import require

SYSTEMD = Path("/lib/systemd/systemd")
# No process of it is in the machine's own cgroups or /run, so it meets no other service manager.
BOOT = """mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system
mount -t cgroup2 cgroup2 /sys/fs/cgroup && exec /lib/systemd/systemd --user"""


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := check():
                return found
        except (OSError, psutil.Error):
            pass
        time.sleep(0.1)
    pytest.fail("it never happened")


class Manager:
    def __init__(self, sshd, runtime, cgroup):
        self.sshd, self.cgroup = sshd, cgroup
        self.env = {"HOME": str(sshd.home), "XDG_RUNTIME_DIR": runtime, "PATH": "/usr/bin:/bin"}
        # A login finds this manager, and no logind: lingering is refused.
        (stub := sshd.folder / "bin/loginctl").write_text("#!/bin/sh\nexit 1\n")
        stub.chmod(0o755)
        sshd.login(f"export XDG_RUNTIME_DIR={runtime}\n{PLAIN_LOGIN}")

    def boot(self):
        enter = f'echo $$ > {self.cgroup}/cgroup.procs && exec unshare -Cm sh -c "$0"'
        self.process = subprocess.Popen(["sh", "-c", enter, BOOT], env=self.env)
        eventually(lambda: self.control("is-active", "default.target") == "active", 20)

    def control(self, *words):
        done = subprocess.run(["systemctl", "--user", *words], env=self.env, capture_output=True)
        return done.stdout.decode().strip()

    def servers(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return [each for each in children if "serve" in each.cmdline()]

    def cut_power(self):
        for each in [*psutil.Process(self.process.pid).children(recursive=True), self.process][
            ::-1
        ]:
            each.send_signal(signal.SIGKILL)
        self.process.wait()
        for each in Path(self.env["XDG_RUNTIME_DIR"]).iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()


@contextmanager
def managing(sshd):
    mounts = psutil.disk_partitions(all=True)
    root = next((Path(m.mountpoint) for m in mounts if m.fstype == "cgroup2"), None)
    require(SYSTEMD.exists() and root and os.access(root, os.W_OK), "it needs systemd, and root")
    (cgroup := root / f"edgekit-test-{os.getpid()}").mkdir()
    with tempfile.TemporaryDirectory() as runtime:  # a socket's path must be short
        made = Manager(sshd, runtime, cgroup)
        try:
            made.boot()
            yield made
        finally:
            made.cut_power()
            for folder, _, _ in os.walk(cgroup, topdown=False):
                eventually(lambda folder=folder: not os.rmdir(folder))
