import ctypes
import shutil
import subprocess

import pytest
from hypothesis import settings
from support import SHARED_DATA, edgekit, require

# Importing edgekit turns ONNX Runtime's telemetry off, before any test can import that.
from edgekit.data.catalog import open_source
from edgekit.data.dataset import prepare

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("COLUMNS", "80")
        for name in ("EDGEKIT_DATA", "EDGEKIT_DEBUG"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def shared_data(monkeypatch):
    require(SHARED_DATA.is_dir(), "the public data sets are not in ../shared/data")
    monkeypatch.setenv("EDGEKIT_DATA", str(SHARED_DATA))
    return SHARED_DATA


@pytest.fixture
def offline():
    """This thread, and all that it starts, are in a network namespace with only loopback."""
    libc, network = ctypes.CDLL(None), 0x40000000
    require(shutil.which("ip"), "iproute2 is not installed")
    with open("/proc/thread-self/ns/net") as usual:
        require(not libc.unshare(network), "a network namespace needs root")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert not libc.setns(usual.fileno(), network)


@pytest.fixture(scope="session")
def run(tmp_path_factory, _own_environment):
    """Two small nets, really trained on generated letters."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    models = ("--model", "plain16", "--model", "plain32")
    edgekit("train", "generated", *models, "--epochs", 4, "--threads", 1, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def bundle(run):
    edgekit("export", run, "--out", run.parent / "bundle")
    return run.parent / "bundle"


@pytest.fixture
def own_bundle(bundle, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(bundle, tmp_path / "own-bundle")


@pytest.fixture(scope="session")
def source():
    return open_source("generated")


@pytest.fixture(scope="session")
def data(source):
    return prepare(source, source.preprocessing)
