"""Follow the manual's pages, with no network but loopback. Its boards are the test's sshds."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click
import pytest
from manager import eventually, managing
from manual import PAGES, STORED, blocks, commands, lay_out
from sshd import Sshd

from edgekit.cli.main import COMMANDS, app

BIN = Path(os.environ.get("EDGEKIT_BIN") or Path(sys.executable).parent)
QUICK = ("docs/install.md", "docs/predict.md", "docs/read.md", "docs/data.md")
NOT_RUN = {
    "make ": "it is running",
    "pip install": "test_install.py",
    "edgekit eval ifnenit": "test_read.py, on a generated copy",
    "sh deploy/": "test_emulated.py",
    "~/edgekit-env/": "test_emulated.py",
    "systemctl": "test_service.py",
    "sudo ": "it would change this machine",
}
IN_THE_BACKGROUND = {"edgekit serve": 8000, "dask scheduler": 8786, "dask worker": None}
SHORTENED = {
    "edgekit study paper --data": "--dry-run",  # days of training
    "edgekit study paper --sched": "--dry-run --data my-images",
    "edgekit tune": "--epochs 40 --trials 3",
}
STAND_INS = {
    "my-bundle": "bundle",
    "chosen": "bundle",
    "runs/smoke": "run",
    "runs/paper/ahcd": "run",
}
"""What another page, or a shortened command, would have made."""


def examples(command):
    return re.findall(r"^\s+(edgekit .*)", command.help, re.MULTILINE)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_examples_and_a_whole_first_line(name):
    command = app.get_command(click.Context(app), name)
    assert any(line.startswith(f"edgekit {name}") for line in examples(command))
    assert not command.get_short_help_str(62).endswith("...")


def test_every_command_of_the_manual_and_the_help_parses():
    context = click.Context(app)
    lines = [line for page in PAGES for line in commands(page)]
    lines += [line for name in COMMANDS for line in examples(app.get_command(context, name))]
    lines = [line for line in lines if line.startswith("edgekit ")]
    assert len(lines) > 80
    for line in lines:
        _, name, *arguments = shlex.split(line.partition(" | ")[0])
        app.get_command(context, name).make_context(name, arguments)


@pytest.fixture
def wheels(page, request):
    """Fetched while there still is a network."""
    if any("--host" in line for line in commands(page)):
        options = request.getfixturevalue("sshd").options
        for more in ((), ("--with", "serve")):
            fetch = [BIN / "edgekit", "deploy", "letters", "--dry-run", *options, *more]
            subprocess.run(fetch, check=True, capture_output=True)


def reach_boards(stack, folder, with_service):
    """An `ssh` and an `scp` for which the pages' hosts are those sshds."""
    five, others = Sshd(folder / "five"), Sshd(folder / "others")
    stack.callback(five.stop)
    stack.callback(others.stop)
    if with_service:
        stack.enter_context(managing(others))
    (login := others.folder / "login").write_text(f"cd\n{login.read_text()}")
    others.hosts(five.config.read_text().replace("Host *", "Host five"))
    for program, more in (("ssh", ""), ("scp", "-O")):
        options = f"{more} -F {others.config} -o User=root"
        (folder / program).write_text(f'#!/bin/sh\nexec {shutil.which(program)} {options} "$@"')
        (folder / program).chmod(0o755)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=() if page in QUICK else pytest.mark.slow)
        for page in PAGES
        # The model cards' commands take hours, and are only parsed.
        if commands(page) and not page.startswith("edgekit/")
    ],
)
def test_a_page_is_followed_to_the_letter(page, wheels, offline, shared_data, tmp_path):
    (home := tmp_path / "home").mkdir()
    (tools := tmp_path / "tools").mkdir()
    lay_out(home)
    if page == "docs/install.md":
        shutil.rmtree(home / "my-images")
    path = os.pathsep.join(map(str, (tools, BIN, os.environ["PATH"])))
    there = {"cwd": home, "env": os.environ | {"PATH": path, "no_proxy": "*"}}
    subprocess.run(["ip", "address", "add", "10.0.0.1", "dev", "lo"], check=True)
    lines = [line for line in commands(page) if not line.startswith(tuple(NOT_RUN))]
    with ExitStack() as stack:
        if any("--host" in line for line in lines):
            reach_boards(stack, tools, any("--service" in line for line in lines))
        background = stack.enter_context(ExitStack())
        for line in lines:
            for name, kind in STAND_INS.items():
                if name in line.partition("--out")[0] and not (home / name).exists():
                    shutil.copytree(STORED / kind, home / name)
            line += "".join(f" {more}" for at, more in SHORTENED.items() if line.startswith(at))
            if line.startswith(("ssh -N", "edgekit deploy")):
                background.close()  # it is meant for another machine, where port 8000 is free
            if line.startswith((*IN_THE_BACKGROUND, "ssh -N")):
                start(line, background, there)
                continue
            done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, **there)
            assert (done.returncode, "Traceback" in done.stderr) == (0, False), line + done.stderr
    for code in blocks(page, "python"):
        printed = subprocess.check_output([BIN / "python", "-c", code], text=True, **there)
        assert printed.split()[0] in ("ب", "تونس")


def start(line, stack, there):
    process = subprocess.Popen(["bash", "-c", line], start_new_session=True, **there)
    stack.enter_context(process)
    stack.callback(os.killpg, process.pid, signal.SIGKILL)
    if port := IN_THE_BACKGROUND.get(" ".join(line.split()[:2]), 8000):
        address = ("10.0.0.1" if "dask" in line else "127.0.0.1"), port
        eventually(lambda: socket.create_connection(address)).close()
