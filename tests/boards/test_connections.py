"""In a network namespace with only loopback, trace every address that the commands try."""

import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading

import pytest
from manual import lay_out
from support import EDGEKIT, require

from edgekit.runtime.files import sha256

LOCAL = """
predict letter.png --backend onnx
predict letter.png --backend tflite
read word.png
eval ahcd --noise-images 1
data my-images
doctor
status
bundle model.onnx model.tflite --images ink --data validation --out foreign
compare before.json after.json
report zero.json
bench --plan plain8 --precision int8
"""
TRAINING = """
run my-images --model plain8 --out all
tune my-images --model plain8 --epochs 30 --trials 1 --workers 1 --out tuned
study tuned/recipe.toml --workers 1 --out studied
"""


@pytest.fixture
def ports(offline, tmp_path):
    """Those of the internet addresses that a command and its children connect or send to."""
    require(shutil.which("strace"), "strace is not installed")

    def traced(*command):
        calls, log = "trace=connect,sendto,sendmsg,sendmmsg", tmp_path / "trace"
        trace = ["strace", "--seccomp-bpf", "-f", "-e", calls, "-o", log]
        done = subprocess.run([*trace, *map(str, command)], cwd=tmp_path, capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return set(map(int, re.findall(r"sin6?_port=htons\((\d+)\)", log.read_text())))

    return traced


@pytest.mark.parametrize(
    "lines", [LOCAL, pytest.param(TRAINING, marks=pytest.mark.slow)], ids=["light", "training"]
)
def test_nothing_local_tries_a_connection(ports, shared_data, tmp_path, lines):
    lay_out(tmp_path)
    for line in lines.strip().splitlines():
        assert not ports(*EDGEKIT, *line.split()), line


def test_a_named_host_is_the_only_one_reached(ports, sshd):
    assert ports(*EDGEKIT, "status", *sshd.options) == {sshd.port}


def test_a_download_reaches_its_server_alone(ports, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "set.zip").write_bytes(b"content")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.zip"
        archive = f"Archive('traced', 'set.zip', {url!r}, {sha256(b'content')!r})"
        code = f"from edgekit.data.archives import *; obtain([{archive}], print)"
        assert ports(sys.executable, "-c", code) == {server.server_port}
        server.shutdown()
