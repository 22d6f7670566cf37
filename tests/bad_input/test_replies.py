"""A board that answers nonsense. It is a program here that plays a list of replies."""

import json
import shutil
import sys
from contextlib import closing

import pytest
from capped import Capped
from hypothesis import given
from hypothesis import strategies as st
from mutations import mutated
from test_mutated import RESULTS, STORED, examples

BOARD = r"""
import os, re, sys
mark = str(int(re.search(r"print\((\d+)", sys.argv[1])[1]) + 1)
for line in ["", '{"ready": true}', *open("replies")]:
    print(mark + line.strip(), flush=True)
os.close(1)
sys.stdin.buffer.read()
"""
IN_PLACE_OF_SSH = f"""
from edgekit.remote import board, transport, wheels
transport.Ssh.command = lambda self, program: [{sys.executable!r}, "-S", "-c", {BOARD!r}, program]
board.wheels_for = lambda facts, *_: wheels.requirements(facts) and facts.platforms and []
"""
FACTS = {"system": "linux", "machine": "aarch64", "bits": 64, "cores": 4, "python": "3.11.2"}
FACTS |= {"interpreter": "/usr/bin/python3", "glibc": "2.36", "packages": {"numpy": "1.24"}}
FACTS |= {"folder": "/home/pi/.edgekit", "writable": True, "free_bytes": 10**9}
FACTS |= {"texts": {"proc/cpuinfo": "CPU part : 0xd08"}, "service_port": 8000}
RELEASE = dict.fromkeys(("id", "bundle", "plan", "created", "edgekit"), "a")
OFFER = {"result": {"missing": [], "current": "a", "unchanged": False}}
SERVICE = {"port": 8000, "answers": True}
DIALOGUES = {
    ("status",): [{"result": {"current": "a", "releases": [RELEASE], "service": SERVICE}}],
    ("rollback",): [{"result": {"release": "a", "previous": "b"}}],
    ("deploy", str(STORED / "bundle")): [
        *(OFFER, {"progress": ["install", 0, 2]}),
        *({"result": "b"}, {"result": "lingering is off"}),
    ],
    ("doctor",): [OFFER, {"event": {"topic": "a", "state": "ok", "detail": "b"}}, {"result": None}],
    ("bench", str(STORED / "bundle"), "--out", "target/results.json"): [
        OFFER,
        {"event": {"done": 0, "total": 1, "next": "a", "started": RESULTS | {"rows": []}}},
        {"event": {"done": 1, "total": 1, "next": "", "row": RESULTS["rows"][0]}},
        {"result": None},
    ],
}


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    with closing(Capped(tmp_path_factory.mktemp("replies"))) as command:

        def play(arguments, replies):
            shutil.rmtree(command.folder / "target", ignore_errors=True)
            (command.folder / "replies").write_text("\n".join(map(json.dumps, replies)))
            return command(*arguments, "--host", "board", before=IN_PLACE_OF_SSH)

        yield play


@pytest.mark.parametrize("arguments", DIALOGUES, ids=lambda arguments: arguments[0])
def test_sound_replies_are_taken(talk, arguments):
    assert "board" in talk(arguments, [{"result": FACTS}, *DIALOGUES[arguments]]).stdout


@examples(100)
@given(st.sampled_from(list(DIALOGUES)), st.booleans(), st.data())
def test_mutated_replies(talk, arguments, of_facts, data):
    facts, replies = {"result": FACTS}, DIALOGUES[arguments]
    if of_facts:
        replies = [data.draw(mutated(facts)), *replies]
    else:
        replies = [facts, *data.draw(mutated(replies))]
    assert all(error.startswith("edgekit: board: ") for error in talk(arguments, replies).errors)
