import socket
import subprocess

import pytest
from sshd import PLAIN_LOGIN, make_key
from support import edgekit_json, refusal

from edgekit.remote import link
from edgekit.remote.board import connect
from edgekit.remote.transport import RemoteError, Ssh


def test_a_refused_login(sshd):
    (sshd.folder / "authorized_keys").write_text(make_key(sshd.folder / "other"))
    assert "board: it refused the login" in refusal("status", *sshd.options)


def test_an_unknown_host_key_is_not_accepted(sshd):
    (sshd.folder / "known_hosts").write_text("")
    assert "host key is unknown" in refusal("status", *sshd.options)
    assert ((sshd.folder / "known_hosts").read_text(), sshd.logins) == ("", 0)


def test_a_changed_host_key(sshd):
    other = make_key(sshd.folder / "other")
    (sshd.folder / "known_hosts").write_text(f"[127.0.0.1]:{sshd.port} {other}")
    assert "host key has changed" in refusal("status", *sshd.options)


def test_a_closed_port(sshd, closed_port):
    sshd.hosts(f"Port {closed_port}")
    assert "refused the connection" in refusal("status", *sshd.options)


def test_a_dead_host_times_out(sshd, monkeypatch):
    monkeypatch.setattr("edgekit.remote.transport.CONNECT_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        sshd.hosts(f"Port {mute.getsockname()[1]}")
        with pytest.raises(RemoteError, match="doesn't answer"), connect(Ssh("board", sshd.config)):
            pass


def test_a_login_that_hangs_times_out(sshd, monkeypatch):
    monkeypatch.setattr(link, "_LOGIN_S", 1)
    sshd.login("sleep 30")
    with pytest.raises(RemoteError, match="login took over"), connect(Ssh("board", sshd.config)):
        pass


def test_the_users_own_time_outs_win(sshd):
    sshd.hosts("ConnectTimeout 77")
    command = " ".join(Ssh("board", sshd.config).command("pass"))
    assert "ConnectTimeout" not in command
    assert "ServerAliveInterval" in command
    assert "StrictHostKeyChecking" not in command


def test_a_jump_host_works(sshd):
    sshd.hosts("Host board\nProxyJump gate")
    assert edgekit_json("status", *sshd.options)["releases"] == []
    assert sshd.logins == 2


@pytest.mark.parametrize("host", ["-oProxyCommand=touch planted", "-V", "pi@-V", ""])
def test_a_host_name_is_never_an_option(sshd, tmp_path, host):
    error = refusal("status", f"--host={host}", "--ssh-config", sshd.config, cwd=tmp_path)
    assert "not a host name" in error
    assert list(tmp_path.iterdir()) == []


def test_a_chatty_shell_and_a_bare_path_do_no_harm(board):
    chatter = "echo 'Welcome! {\"result\": 1}'; printf '\\377 no newline'; echo warning >&2"
    board.sshd.login(f"{chatter}; PATH={board.sshd.folder}/bin; {PLAIN_LOGIN}")
    assert board.deploy("plain32")["outcome"] == "deployed"
    launcher = [board.folder / "current/bin/edgekit", "--version"]
    assert subprocess.run(launcher, env={"PATH": ""}, capture_output=True).stdout.startswith(
        b"edgekit"
    )


def test_a_board_without_python_is_told_so(sshd):
    sshd.login('exec /bin/sh -c "$(echo "$SSH_ORIGINAL_COMMAND" | sed s/python3/nothing3/g)"')
    assert "no Python 3.11" in refusal("status", *sshd.options)
