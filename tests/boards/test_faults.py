"""Whatever goes wrong, the previous release still answers and the next deploy succeeds."""

import contextlib
import itertools
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from sshd import PLAIN_LOGIN
from support import EDGEKIT, edgekit, edgekit_json, refusal, require

from edgekit.measure.results import read_results
from edgekit.remote.board import connect
from edgekit.remote.transport import RemoteError, Ssh
from edgekit.runtime.bundle import Bundle

# Stands in for python3, and kills the agent just before its Nth step of these kinds.
# Pruning removes many folders, and every tenth counts.
MORTAL_PYTHON = """#!{python} -I
import os, sys
steps = removed = 0
def hook(event, arguments):
    global steps, removed
    removed += event == "shutil.rmtree"
    pruning = event == "shutil.rmtree" and removed % 10 == 5
    if pruning or event in ("os.rename", "os.symlink", "subprocess.Popen", "fcntl.flock"):
        steps += 1
        if steps == {step}:
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
exec(sys.argv[-1])
"""
# Passes stdin on, with a change to what comes after a marker.
RELAY = """
import os, sys
while chunk := os.read(0, 2**20):
    if b'{"plan": "plain32"}' in chunk:
        if sys.argv[1] == "cut":
            os.write(1, chunk[:-5])
            break
        chunk = chunk.replace(b'{"plan": "plain32"}', b'{"plan": "plain33"}')
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()
"""


def deploy(board, plan):
    with connect(Ssh("board", board.sshd.config), str(board.folder)) as remote:
        return remote.deploy(Bundle.open(board.bundle), plan)


def assert_recovers(board):
    assert (board.current, board.answer()) == (board.first, "ب")
    board.sshd.login()
    assert (deploy(board, "plain32").outcome, board.answer()) == ("deployed", "ب")
    assert not list(board.folder.glob(".edgekit-state/draft-*"))


def processes_in(folder):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(folder) in "".join((process.info["cmdline"] or [])[:1])
    ]


def wait_until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_killed_at_every_step(board):
    (mortal := board.sshd.folder / "mortal").mkdir()
    plans = itertools.cycle(["plain32", "ensemble-all"])
    for step in itertools.count(1):
        python = Path(sys.executable).resolve()
        (mortal / "python3").write_text(MORTAL_PYTHON.format(python=python, step=step))
        (mortal / "python3").chmod(0o755)
        board.sshd.login(f"PATH={mortal}:$PATH; {PLAIN_LOGIN}")
        plan = next(plans)
        with contextlib.suppress(RemoteError):
            deploy(board, plan)
            break
        assert board.answer() == "ب"
        board.sshd.login()
        deploy(board, plan)
        assert edgekit_json("rollback", *board.options)["release"] == board.first
        deploy(board, "default")  # drops the release, so that the next round makes it anew
        edgekit("rollback", *board.options)
    assert step > 8


@pytest.mark.parametrize(("fault", "cause"), [("cut", "dropped"), ("flip", "damaged on its way")])
def test_an_upload_that_is_cut_or_corrupt(board, fault, cause):
    relay = shlex.join([sys.executable, "-c", RELAY, fault])
    board.sshd.login(f'{relay} | /bin/sh -c "$SSH_ORIGINAL_COMMAND"')
    assert cause in refusal("deploy", board.bundle, "--plan", "plain32", *board.options)
    assert_recovers(board)


def test_provisioning_that_is_cut_short_is_taken_up_again(sshd, bundle):
    sshd.login('stdbuf -o0 head -c 25000000 | /bin/sh -c "$SSH_ORIGINAL_COMMAND"')
    with connect(Ssh("board", sshd.config)) as remote:
        whole = remote.deploy(Bundle.open(bundle), None, dry_run=True).bytes_sent
    assert "dropped" in refusal("deploy", bundle, *sshd.options)
    sshd.login()
    assert 0 < edgekit_json("deploy", bundle, *sshd.options)["bytes_sent"] < whole


@pytest.mark.parametrize(
    ("limit", "cause"), [("size=2m", "MB free and needs"), ("size=99m,nr_inodes=600", "is full")]
)
def test_a_full_disk(board, limit, cause):
    works = subprocess.run(["unshare", "-Urm", "true"]).returncode == 0
    require(works, "user namespaces are not available")
    # The folder's top moves to a small disk, on which only the last few files fit.
    script = f"""set -e
    mount --bind "$0" {board.sshd.folder}/real
    mount -t tmpfs -o {limit} none "$0"
    cd {board.sshd.folder}/real
    mkdir "$0/envs" "$0/releases"
    for name in envs releases; do mount --bind $name "$0/$name"; done
    cp -P current "$0"
    for n in $(seq 550); do : > "$0/filler$n"; done
    {PLAIN_LOGIN}"""
    (board.sshd.folder / "real").mkdir()
    board.sshd.login(shlex.join(["exec", "unshare", "-Urm", "sh", "-c", script, str(board.folder)]))
    assert cause in refusal("deploy", board.bundle, "--plan", "plain32", *board.options)
    assert_recovers(board)


def test_two_deploys_at_once_take_turns(board):
    commands = [
        [*EDGEKIT, "deploy", board.bundle, "--plan", plan, "--json", *board.options]
        for plan in ("plain32", "ensemble-all")
    ]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    changes = [json.loads(process.communicate()[0]) for process in running]
    earlier, later = sorted(changes, key=lambda change: change["previous"] != board.first)
    assert (later["previous"], later["release"]) == (earlier["release"], board.current)
    assert board.answer() == "ب"


@pytest.mark.parametrize("blow", ["link closes", "link goes silent", "agent dies", "host dies"])
def test_a_broken_bench_keeps_its_rows_and_leaves_no_process(board, tmp_path, blow):
    out = tmp_path / "results.json"
    command = [*EDGEKIT, "bench", board.bundle, "--out", out, "--threads", "1,2", *board.options]
    board.sshd.hosts("ServerAliveInterval 1")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as host:
        wait_until(out.exists)
        sessions = board.sshd.sessions()
        servers = [process for process in sessions if process.name().startswith("sshd")]
        (agent,) = (p for p in sessions if "".join(p.cmdline()[-1:]).startswith("import sys, zlib"))
        if blow == "link goes silent":
            for server in servers:
                server.send_signal(signal.SIGSTOP)
        else:
            {"link closes": servers[-1], "agent dies": agent, "host dies": host}[blow].kill()
        printed, errors = host.communicate()
    if blow != "host dies":
        assert "cut short" in printed
        assert "connection dropped" in errors.splitlines()[-1]
    results = read_results(out)
    assert (bool(results.rows), results.complete, results.device.host) == (True, False, "board")
    wait_until(lambda: not processes_in(board.folder))
    assert_recovers(board)
