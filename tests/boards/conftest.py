import json
import shutil
import socket
import subprocess

import pytest
from manager import managing
from sshd import SSHD, Sshd
from support import edgekit_json, require


@pytest.fixture
def sshd(tmp_path_factory):
    require(SSHD and shutil.which("ssh"), "OpenSSH's client and server are not both installed")
    running = Sshd(tmp_path_factory.mktemp("sshd"))
    yield running
    running.stop()


@pytest.fixture
def manager(sshd):
    with managing(sshd) as running:
        yield running


@pytest.fixture
def closed_port():
    """One that the test holds, so that nothing else can be listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Deployment:
    """A board's folder with one release in it, and the commands that act on it."""

    def __init__(self, sshd, folder, bundle):
        self.sshd, self.folder, self.bundle = sshd, folder, bundle
        self.options = (*sshd.options, "--dir", folder)
        self.first = self.current

    @property
    def current(self):
        return (self.folder / "current").resolve().name

    def deploy(self, plan, *more):
        return edgekit_json("deploy", self.bundle, "--plan", plan, *self.options, *more)

    def answer(self):
        probe = self.bundle / "probes/1.png"
        command = [self.folder / "current/bin/edgekit", "predict", probe, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["label"]


@pytest.fixture(scope="session")
def provisioned(tmp_path_factory, bundle):
    require(SSHD and shutil.which("ssh"), "OpenSSH's client and server are not both installed")
    running = Sshd(tmp_path_factory.mktemp("sshd"))
    folder = running.home / "edgekit"
    try:
        edgekit_json("deploy", bundle, "--plan", "plain16", *running.options, "--dir", folder)
    finally:
        running.stop()
    return folder


@pytest.fixture
def board(sshd, provisioned, bundle):
    folder = sshd.home / 'it\'s a "board" $(true) `x` é:1'
    # Links to the large, unchanging wheels, and copies of all that a test may damage.
    shutil.copytree(provisioned, folder, symlinks=True, ignore=shutil.ignore_patterns("envs"))
    subprocess.run(["cp", "-al", provisioned / "envs", folder], check=True)
    yield Deployment(sshd, folder, bundle)
    shutil.rmtree(folder)
