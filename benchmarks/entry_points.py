"""Every command and every Python and HTTP entry point, at a usual size and at ten times it.

Arguments pick rows by the start of their names: `entry_points.py predict serve`.
"""

import contextlib
import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

import workloads as w
from harness import EDGEKIT, announce, verdict
from watching import Cost, watched

from edgekit.cli.main import COMMANDS
from edgekit.report.tables import print_table
from edgekit.report.text import figure

# isort: split
from serving import FORM, form, serving
from sshd import Sshd

_outs, _boards = itertools.count(), {}


def out(suffix=""):
    return "--out", f"out{next(_outs)}{suffix}"


def command(*arguments):
    return watched(EDGEKIT, *arguments)


def python(setup, statement):
    """The statement's own time, and the process's peak."""
    lines = ("import time; from pathlib import Path; from edgekit import *", setup)
    timed = ("start = time.perf_counter()", statement, "print(time.perf_counter() - start)")
    cost = watched(sys.executable, "-c", "\n".join((*lines, *timed)))
    return Cost(float(cost.output), cost.peak_mb)


def files_of(folder):
    return f"files = list(image_files(Path('{folder}')))"


def http(requests):
    with serving() as served, served.connect() as connection:
        start = time.perf_counter()
        for path, body, headers in requests:
            connection.request("POST" if body else "GET", path, body, headers)
            (response := connection.getresponse()).read()
            assert response.status == 200
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{served.process.pid}/status").read_text()
        return Cost(seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6)


def jpegs(count):
    return [file.read_bytes() for file in w.letters(3000).rglob("*.jpg")][:count]


def one_form(count):
    body = form(**{f"{number}.jpg": each for number, each in enumerate(jpegs(count))})
    return [("/predict", body, {"Content-Type": FORM["Content_Type"]})]


def hosts(count):
    """Each is an sshd on loopback. Its folder is in memory, as real boards don't share a disk."""
    if count not in _boards:
        memory = cleanup.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        _boards[count] = [Sshd(Path(memory, str(number))) for number in range(count)]
        for sshd in _boards[count]:
            cleanup.callback(sshd.stop)
        blocks = (
            sshd.config.read_text().replace("Host *", f"Host b{number}")
            for number, sshd in enumerate(_boards[count])
        )
        Path(f"hosts-{count}").write_text("".join(blocks))
        command("deploy", "letters", "--dry-run", *_boards[count][0].options)  # fetches wheels
    return "--ssh-config", f"hosts-{count}", *(f"--host=b{number}" for number in range(count))


def roll_back(count):
    for plan in ("default", "plain16"):
        command("deploy", "letters", "--plan", plan, *hosts(count))
    return command("rollback", *hosts(count))


def select(classes, models, boards=1):
    results = (f"--results={w.costs(classes, models, board)}" for board in range(boards))
    return command("select", w.bundle(classes, models), *results, "--estimate", *out())


def bundle(classes, models):
    return command("bundle", *w.matchers(classes, models), "--data", w.textures(classes), *out())


QUICK = ("--model", "plain8", "--epochs", 4)
ONE_ROW = ("--plan", "plain8", "--backend", "tflite", "--precision", "int8")
LOADED = "predictor = Predictor.load()"
ROWS = {
    # name: the usual size, what it counts, and the job of a size
    "--help": (1, "", lambda n: command("--help")),
    "completion": (1, "", lambda n: command("completion", "bash")),
    "doctor": (1, "", lambda n: command("doctor")),
    "predict": (300, "images", lambda n: command("predict", w.letters(n))),
    "predict a PNG": (2, "megapixels", lambda n: command("predict", w.page(n))),
    "predict --top 5": (
        *(100, "classes"),
        lambda n: command("predict", w.letters(300), "--top", 5, "--bundle", w.bundle(n, 3)),
    ),
    "read": (30, "words", lambda n: command("read", w.words(n))),
    "read --lexicon": (
        *(10_000, "entries"),
        lambda n: command("read", w.words(30), "--lexicon", w.lexicon(n)),
    ),
    "eval": (300, "images", lambda n: command("eval", w.letters(n))),
    "eval --bundle": (
        *(100, "classes"),
        lambda n: command("eval", w.textures(n), "--split=all", "--bundle", w.bundle(n, 3)),
    ),
    "eval of words": (30, "words", lambda n: command("eval", w.words(n))),
    "data, folders": (300, "images", lambda n: command("data", w.letters(n))),
    "data, zip": (300, "images", lambda n: command("data", w.zipped(n))),
    "data, paths": (300, "rows", lambda n: command("data", w.path_table(n))),
    "data, pixels": (2000, "rows", lambda n: command("data", w.pixel_table(n))),
    "data, classes": (100, "classes", lambda n: command("data", w.textures(n))),
    "train": (300, "images", lambda n: command("train", w.letters(n), *QUICK, *out())),
    "train, classes": (
        10,
        "classes",
        lambda n: command("train", w.textures(n, 80), *QUICK, *out()),
    ),
    "export": (1, "models", lambda n: command("export", w.run(n), *out())),
    "bundle": (3, "models", lambda n: bundle(100, n)),
    "bundle, classes": (100, "classes", lambda n: bundle(n, 3)),
    "bench": (3, "models", lambda n: command("bench", w.bundle(100, n))),
    "bench --data": (
        *(300, "images"),
        lambda n: command("bench", *ONE_ROW, "--data", w.letters(n)),
    ),
    "select": (3, "models", lambda n: select(100, n)),
    "select, classes": (100, "classes", lambda n: select(n, 3)),
    "select, boards": (2, "results", lambda n: select(100, 3, n)),
    "run": (300, "images", lambda n: command("run", w.letters(n), *QUICK, *out())),
    "tune": (2, "trials", lambda n: command("tune", w.letters(400), *QUICK, "--trials", n, *out())),
    "study": (2, "models", lambda n: command("study", w.recipe(n), *out())),
    "report": (
        *(2, "results"),
        lambda n: command("report", *(w.results(26, b) for b in range(n)), *out(".html")),
    ),
    "compare": (26, "rows", lambda n: command("compare", w.results(n, 0), w.results(n, 1))),
    "deploy": (1, "hosts", lambda n: command("deploy", "letters", *hosts(n))),
    "status": (1, "hosts", lambda n: command("status", *hosts(n))),
    "rollback": (1, "hosts", roll_back),
    "doctor --host": (1, "hosts", lambda n: command("doctor", *hosts(n))),
    "bench --host": (
        1,
        "hosts",
        lambda n: command("bench", "letters", "--plan=default", *hosts(n)),
    ),
    "Predictor.load": (
        *(100, "classes"),
        lambda n: python("", f"Predictor.load('{w.bundle(n, 3)}')"),
    ),
    "Predictor.predict": (
        *(300, "images"),
        lambda n: python(f"{LOADED}; {files_of(w.letters(n))}", "[*map(predictor.predict, files)]"),
    ),
    "predict_many": (
        *(300, "images"),
        lambda n: python(f"{LOADED}; {files_of(w.letters(n))}", "predictor.predict_many(files)"),
    ),
    "image_files": (1000, "images", lambda n: python("", files_of(w.textures(n // 10)))),
    "Reader": (10_000, "entries", lambda n: python("", f"Reader('{w.lexicon(n)}')")),
    "Reader.read": (
        *(30, "words"),
        lambda n: python(f"r = Reader(); {files_of(w.words(n))}", "[*map(r.read, files)]"),
    ),
    "serve: POST": (300, "requests", lambda n: http([("/predict", b, {}) for b in jpegs(n)])),
    "serve: a form": (25, "files", lambda n: http(one_form(n))),
    "serve: /": (300, "requests", lambda n: http([("/", None, {})] * n)),
    "serve: /health": (300, "requests", lambda n: http([("/health", None, {})] * n)),
    "serve: /metrics": (300, "requests", lambda n: http([("/metrics", None, {})] * n)),
}
assert {re.match(r"[\w-]+", name)[0] for name in ROWS} >= set(COMMANDS)

announce()
costs, lines = {}, []
with (
    tempfile.TemporaryDirectory() as folder,
    contextlib.chdir(folder),
    contextlib.ExitStack() as cleanup,
):
    for name, (size, unit, job) in ROWS.items():
        if name.startswith(tuple(sys.argv[1:] or [""])):
            print(name, file=sys.stderr)
            costs[name] = both = [job(size), *([job(10 * size)] if unit else [])]
            seconds, peaks = ([*(figure(each[field]) for each in both), ""][:2] for field in (0, 1))
            silence = f"{max(each.silence_s for each in both):.1f}"
            lines.append((f"{name} ", f"{size:,} {unit}" * bool(unit), *seconds, *peaks, silence))
headers = ("Entry point", "Usual size", "Seconds", "x10", "Peak MB", "x10", "Silent s")
print_table("At the usual size, and at ten times it", headers, lines, text_columns=2)
for what, field in (("time", 0), ("memory", 1)):
    growth, name = max((both[-1][field] / both[0][field], n) for n, both in costs.items())
    verdict(f"the steepest growth in {what}, of {name}", growth, "x", at_most=11)
silence, name = max((each.silence_s, name) for name, both in costs.items() for each in both)
verdict(f"the longest with no sign of life, in {name}", silence, " s", at_most=2)
