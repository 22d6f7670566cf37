"""`deploy --service`, under a real `systemd --user`."""

import getpass
import socket
import sys
from pathlib import Path

from manager import eventually
from serving import Served
from sshd import PLAIN_LOGIN, free_port
from support import edgekit, edgekit_json, refusal


def test_the_service_follows_the_releases_and_outlives_a_crash_and_a_reboot(board, manager):
    served = Served(port := free_port())

    def release():
        return served.ask("/health")[1]["release"]

    done = edgekit("deploy", board.bundle, "--service", "--port", port, *board.options)
    first = board.current
    assert f"sudo loginctl enable-linger {getpass.getuser()}" in done.stderr
    assert f"ssh -N -L {port}:127.0.0.1:{port} board" in done.stderr
    assert (release(), board.sshd.sessions()) == (first, [])
    assert served.ask("/predict", (board.bundle / "probes/1.png").read_bytes())[1]["label"] == "ب"
    assert "<canvas" in served.ask("/")[1]

    (server,) = manager.servers()
    server.kill()
    eventually(lambda: server not in manager.servers() and release() == first)
    manager.cut_power()
    assert edgekit_json("status", *board.options)["service"] == {"port": port, "answers": False}
    manager.boot()
    eventually(lambda: release() == first)

    assert board.deploy("plain32")["release"] == release() != first
    (server,) = manager.servers()
    assert (board.deploy("plain32")["outcome"], manager.servers()) == ("unchanged", [server])
    assert edgekit_json("rollback", *board.options)["release"] == release() == first

    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ("--plan", "ensemble-all", "--port", taken.getsockname()[1], *board.options)
        assert f"{first} is current again" in refusal("deploy", board.bundle, *options)
    assert board.current == release() == first

    board.deploy("plain16", "--no-service")
    assert (manager.servers(), list(board.sshd.home.rglob("edgekit*.service"))) == ([], [])


def test_without_systemd_it_says_so_and_changes_nothing(board, tmp_path):
    nowhere = f"export XDG_RUNTIME_DIR={tmp_path} DBUS_SESSION_BUS_ADDRESS=unix:path={tmp_path}/bus"
    board.sshd.login(f"{nowhere}\n{PLAIN_LOGIN}")
    assert "needs systemd" in refusal("deploy", board.bundle, "--service", *board.options)
    assert board.current == board.first


def test_the_unit_for_an_install_on_the_board_serves(manager):
    home, served = manager.sshd.home, Served(port := free_port())
    (home / "edgekit-env").symlink_to(sys.prefix)
    text = (Path(__file__).parents[2] / "deploy/raspberrypi/edgekit-local.service").read_text()
    (unit := home / "edgekit-local.service").write_text(text.replace("8000", str(port)))
    manager.control("enable", "--now", unit)
    assert eventually(lambda: served.ask("/health"))[1]["bundle"] == "letters"
