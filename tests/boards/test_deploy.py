import hashlib
import json
import shutil
import subprocess

import numpy as np
from support import ROOT, edgekit, edgekit_json, edit_json, letter, refusal
from written import joined

from edgekit.remote.agent.home import KEPT_RELEASES


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_deploy_status_and_rollback_over_one_login_each(board):
    second = board.deploy("plain32")
    assert (second["previous"], second["release"]) == (board.first, board.current)
    assert (second["files_sent"], board.sshd.logins, board.answer()) == (1, 1, "ب")
    status = edgekit_json("status", *board.options)
    assert (status["current"], status["releases"]) == (board.current, [board.first, board.current])
    assert "plain32" in edgekit("status", *board.options).stdout
    assert edgekit_json("rollback", *board.options)["release"] == board.first == board.current
    assert "no earlier release" in refusal("rollback", *board.options)
    edgekit("rollback", "--to", second["release"], *board.options)
    assert (board.current, board.answer()) == (second["release"], "ب")


def test_a_release_that_was_rolled_back_from_is_not_returned_to(board):
    board.deploy("plain32")
    edgekit("rollback", *board.options)
    board.deploy("ensemble-all")
    assert edgekit_json("rollback", *board.options)["release"] == board.first


def test_an_unchanged_deploy_and_dry_runs_touch_nothing(board):
    before = listing(board.folder)
    again = board.deploy("plain16")
    assert (again["outcome"], again["bytes_sent"], again["round_trips"]) == ("unchanged", 0, 4)
    assert board.deploy("plain32", "--dry-run")["files_sent"] == 1
    fresh = edgekit_json("deploy", board.bundle, *board.sshd.options, "--dry-run")
    assert fresh["bytes_sent"] > 10**7
    assert listing(board.folder) == before
    assert not (board.sshd.home / ".edgekit").exists()


def test_a_damaged_release_is_replaced_and_never_rolled_back_to(board):
    model = board.folder / "current/bundle/models/plain16.int8.tflite"
    model.write_bytes(model.read_bytes()[::-1])
    assert (board.deploy("plain16")["outcome"], board.answer()) == ("deployed", "ب")
    assert "damaged" in refusal("rollback", *board.options)


def test_an_environment_with_a_file_cut_short_is_made_again(board):
    (file,) = board.folder.glob("envs/*/numpy/version.py")
    file.unlink()  # it is linked to other tests' copies
    file.touch()
    assert (board.deploy("plain16")["outcome"], board.answer()) == ("deployed", "ب")


def test_a_bundle_that_fails_its_probes_is_not_switched_to(board, own_bundle):
    wrong = (own_bundle / "probes/0.png").read_bytes()
    (own_bundle / "probes/1.png").write_bytes(wrong)
    digest = {"probes/1.png": hashlib.sha256(wrong).hexdigest()}
    edit_json(own_bundle / "manifest.json", lambda manifest: manifest["files"].update(digest))
    assert "fails its probes" in refusal("deploy", own_bundle, *board.options)
    assert [path.name for path in (board.folder / "releases").iterdir()] == [board.current]
    one_row = ("--plan", "plain16", "--backend", "tflite", "--precision", "int8")
    assert "answers the probe" in refusal("bench", own_bundle, *one_row, *board.options)
    assert (board.answer(), board.deploy("plain32")["outcome"]) == ("ب", "deployed")


def test_pruning_deletes_only_what_edgekit_made(board, tmp_path):
    first = board.folder / "releases" / board.first
    shutil.copytree(first, board.folder / "releases/my-backup", symlinks=True)
    (tmp_path / "0.png").write_text("mine")
    shutil.rmtree(first / "bundle/probes")
    (first / "bundle/probes").symlink_to(tmp_path)
    mine = [first / "bundle/notes.txt", board.folder / "releases/old/x", board.folder / "envs/e/x"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    plans = ["plain32", "default", "ensemble-all", "ensemble-all-hard", "ensemble-all-weighted"]
    made = [board.deploy(plan)["release"] for plan in plans]
    assert edgekit_json("status", *board.options)["releases"] == made[-KEPT_RELEASES:]
    assert {path.name for path in first.rglob("*")} == {"bundle", "notes.txt", "probes"}
    assert all(path.read_text() == "mine" for path in [*mine, tmp_path / "0.png"])
    assert (board.folder / "releases/my-backup/bin/edgekit").exists()


def test_a_current_that_is_not_edgekits_is_left_alone(sshd, bundle):
    (sshd.home / "current").mkdir()
    assert "is not edgekit's" in refusal("deploy", bundle, *sshd.options, "--dir", "~")
    assert [path.name for path in sshd.home.iterdir()] == ["current"]


def test_the_first_board_goes_alone_and_each_has_an_outcome(board, closed_port):
    board.sshd.hosts(f"Host dead\nPort {closed_port}")
    common = ("deploy", board.bundle, "--plan", "plain32", "--json", *board.options[2:])
    stopped = edgekit(*common, "--host", "dead", "--host", "one", status=1).stdout.splitlines()
    assert "not tried" in json.loads(stopped[1])["error"]
    assert board.sshd.logins == 0
    hosts = [word for host in ("one", "dead", "two") for word in ("--host", host)]
    lines = map(json.loads, edgekit(*common, *hosts, status=1).stdout.splitlines())
    outcomes = [(line["host"], line.get("outcome")) for line in lines]
    assert outcomes == [("one", "deployed"), ("dead", None), ("two", "unchanged")]


def test_with_no_host_the_same_agent_works_here(board):
    assert edgekit_json("deploy", board.bundle, "--dir", board.folder)["previous"] == board.first
    assert edgekit_json("rollback", "--dir", board.folder)["release"] == board.first


def test_a_users_program_gets_the_deployed_plan_and_extra_packages(board):
    board.deploy("ensemble-all", "--with", "starlette")
    code = """import edgekit, starlette
print(len(edgekit.Predictor.load().plan.members), starlette.__file__)"""
    done = subprocess.run(
        [board.folder / "current/bin/python", "-I", "-c", code], capture_output=True
    )
    assert done.stdout.decode().startswith(f"2 {board.folder}/envs/"), done.stderr
    assert len(list((board.folder / "envs").iterdir())) == 2


def test_an_embedded_bundle_keeps_its_name_on_the_board(board):
    edgekit("deploy", "ahcd", "--plan", "plain16", *board.options)
    code = "import edgekit; print(len(edgekit.Predictor.load('ahcd', 'ensemble-4').plan.members))"
    python = board.folder / "current/bin/python"
    assert subprocess.run([python, "-I", "-c", code], capture_output=True).stdout == b"4\n"


def test_the_example_scripts_run_on_a_release(board, tmp_path):
    def run(script, *arguments, **options):
        python, path = board.folder / "current/bin/python", ROOT / "deploy/raspberrypi" / script
        done = subprocess.run([python, path, *arguments], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().splitlines()

    lines = run("classify.py", board.bundle / "probes", "--plan", "ensemble-all")
    assert [line.split("\t")[1] for line in lines] == list("ابتحخدزل")
    dal, lam, blank = 255 - letter("د", 128), 255 - letter("ل", 128), np.full((128, 128), 200, "u1")
    frames = [dal] * 4 + [lam] + [dal] * 3 + [blank] * 3 + [lam] * 3
    assert run("camera.py", "--stdin", input=np.stack(frames).tobytes()) == ["د", "ل"]


def test_a_release_of_letters_reads_words_and_another_says_how_to_get_that(board, tmp_path):
    joined("مدرسة").save(image := tmp_path / "word.png")
    command = [board.folder / "current/bin/edgekit", "read", image]
    assert (
        "edgekit deploy letters" in subprocess.run(command, capture_output=True, text=True).stderr
    )
    edgekit_json("deploy", "letters", *board.options)
    assert json.loads(subprocess.check_output([*command, "--json"]))["text"] == "مدرسة"
