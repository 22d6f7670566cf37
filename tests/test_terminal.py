"""The command line in shells, pipes and terminals that are not the author's."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import (
    EDGEKIT,
    ROOT,
    class_folders,
    edgekit,
    edgekit_json,
    encoded,
    letter,
    refusal,
    require,
)

from edgekit.report.tables import print_table

RESULTS = ROOT / "tests/stored/0.3.0/results.json"
ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
ONE_ROW = ("--plan", "plain8", "--backend", "tflite", "--precision", "int8")


def having(**variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "TERM": "xterm"} | variables


class Terminal:
    def __init__(self, *command, **options):
        # Both ends stay open: some kernels drop what is unread when the command's end closes.
        self._screen, self._own = (open(end, "r+b", buffering=0) for end in os.openpty())  # noqa: SIM115
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._own)
        # A test run in the background would pass on that it ignores Ctrl-C.
        command = "env", "--default-signal=INT", *command
        self.process = subprocess.Popen(command, start_new_session=True, **streams | options)
        self.shown = ""

    def type(self, keys):
        self._screen.write(keys.encode())

    def until(self, text=None):
        """All that was shown, once `text` is among it or the command has ended."""
        deadline = time.monotonic() + 120
        while text is None or text not in self.shown:
            assert time.monotonic() < deadline, self.shown
            has_ended = self.process.poll() is not None
            if select.select([self._screen], [], [], 0.1)[0]:
                self.shown += self._screen.read(2**16).decode(errors="replace")
            elif has_ended:
                break
        return self.shown


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("pred", "predict"),
        ("predict --bun", "--bundle"),
        ("predict my-le", "my-letter.png"),
        ("deploy let", "letters"),
        ("bench ahcd --plan squ", "squeezenet"),
        ("data generated-o", "generated-other"),
        ("study smo", "smoke"),
    ],
)
@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f", "fish"])
def test_tab_completes(tmp_path, shell, typed, completed):
    name = shell.split()[0]
    require(shutil.which(name), f"{name} is not installed")
    (tmp_path / "my-letter.png").touch()
    there = {"cwd": tmp_path, "env": having(HOME=str(tmp_path))}
    if name == "fish":
        script = f"edgekit completion fish | source; complete -C 'edgekit {typed}'"
        assert completed in subprocess.check_output(["fish", "-c", script], text=True, **there)
        return
    terminal = Terminal(*shell.split(), **there)
    first = "autoload -U compinit; compinit -u; " * (name == "zsh")
    # The prompt shows once the line editor has the terminal: no key may come before it.
    terminal.type(f'{first}eval "$(edgekit completion {name})"; PS1=$((6 * 7))ready\n')
    terminal.until("42ready")
    # Ctrl-A goes to the line's start, so that it is printed and not run.
    terminal.type(f"edgekit {typed}\t\x01echo \nexit\n")
    assert f"edgekit {' '.join([*typed.split()[:-1], completed])}\r\n" in terminal.until()


def test_ctrl_c_leaves_no_process_no_draft_and_a_cursor(tmp_path):
    terminal = Terminal(*EDGEKIT, "bench", "--out", "r.json", cwd=tmp_path, env=having())
    terminal.until("tflite")
    children = psutil.Process(terminal.process.pid).children(recursive=True)
    os.killpg(terminal.process.pid, signal.SIGINT)
    shown = terminal.until()
    assert terminal.process.returncode == 130
    assert "Traceback" not in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert {path.name for path in tmp_path.iterdir()} <= {"r.json"}


def test_no_color_and_progress_that_stays_out_of_the_data(tmp_path):
    colours = re.compile(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]")
    command = (*EDGEKIT, "bench", *ONE_ROW, "--json")
    for variables, is_coloured in (({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False)):
        terminal = Terminal(*command, stdout=subprocess.PIPE, env=having(**variables))
        assert "plain8" in (shown := terminal.until())
        assert bool(colours.search(shown)) == is_coloured
        assert json.loads(terminal.process.communicate()[0])["complete"]


def test_an_image_comes_from_a_pipe_and_a_closed_one_ends_it_quietly(tmp_path):
    done = subprocess.run([*EDGEKIT, "predict", "-"], input=encoded(letter()), capture_output=True)
    assert done.stdout.decode().startswith("-\tب beh")
    class_folders(tmp_path / "images")
    script = f"edgekit predict {'images ' * 40} --json | head -1"
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=having(), capture_output=True)
    assert (json.loads(done.stdout)["label"], done.stderr) == ("ب", b"")


def test_data_from_a_pipe_is_refused_in_one_line():
    assert "can't be read as a zip" in refusal("data", "/dev/stdin", input="a,b\n")


@pytest.mark.parametrize("columns", [30, 45, 60])
def test_a_narrow_table_keeps_every_name_and_figure(monkeypatch, capsys, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    figures = [f"{number}2,345.6" for number in range(1, 9)]
    print_table("Title", ("Plan", "File", *"ABCDEFGH"), [("plain16 ", "onnx", *figures)], 2)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= columns
    rows = [line.split() for line in lines if line.startswith("plain16")]
    assert [figure for row in rows for figure in row[2:]] == figures


def test_an_ascii_locale(tmp_path):
    there = {"cwd": tmp_path, "env": having(**ASCII)}
    edgekit("data", "generated", "--save", "saved", **there)
    assert (tmp_path / "saved/test/ب").is_dir()
    assert edgekit_json("eval", "saved", **there)["accuracy"] > 0.9
    assert "\\u0628 beh" in edgekit("predict", "saved/test", **there).stdout
    table = edgekit("bench", *ONE_ROW, **there).stdout
    assert "+/- is the 95%" in table
    assert len({len(line) for line in table.split("\n\n")[1].splitlines() if "|" in line}) == 1


def test_a_read_only_home(tmp_path, shared_data):
    require(not os.geteuid(), "mounting needs root")
    for name in ("home", "tmp"):
        (tmp_path / name).mkdir()
    env = having(HOME=str(tmp_path / "home"), TMPDIR=str(tmp_path / "tmp"))
    env = {k: v for k, v in env.items() if not k.startswith(("EDGEKIT_CACHE", "XDG_", "MPL"))}
    script = f"""mount -t tmpfs -o ro tmpfs home
        edgekit eval ahcd --noise-images 0 && edgekit data generated && edgekit report {RESULTS}
        edgekit data generated --out ~/sheet.png"""
    command = ["unshare", "-m", "sh", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    sheet, report, error = [line for line in done.stderr.splitlines() if "%" not in line]
    assert "3,360 test images" in done.stdout
    assert [*(tmp_path / "tmp").glob("*/*")] == [Path(sheet.removeprefix("Contact sheet: "))]
    assert report == "Report: report.html"
    assert error.endswith("sheet.png: read-only file system: choose a path that you can write to")


def test_nothing_is_drawn_over_a_password_prompt(tmp_path):
    asking = """case "$*" in *-G*) exit;; esac
        printf "password: " >$SCREEN; sleep 2; printf typed >$SCREEN"""
    (tmp_path / "ssh").write_text(f"#!/bin/sh\nSCREEN=/proc/$PPID/fd/2\n{asking}")
    (tmp_path / "ssh").chmod(0o755)
    env = having(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "password: typed" in Terminal(*EDGEKIT, "status", "--host", "a", env=env).until()
