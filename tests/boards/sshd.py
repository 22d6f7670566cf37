"""A real sshd on loopback, with throw-away keys. Its logins run a script that a test can change."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
PLAIN_LOGIN = 'exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"'


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Sshd:
    """Every host name in its `config` leads here. `hosts` adds settings for some of them."""

    def __init__(self, folder):
        self.folder, self.port, self.config = folder, free_port(), folder / "config"
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        (folder / "authorized_keys").write_text(make_key(folder / "key"))
        (folder / "known_hosts").write_text(
            f"[127.0.0.1]:{self.port} {make_key(folder / 'host_key')}"
        )
        (folder / "bin").mkdir()
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
        self.hosts("")
        self.login()
        (folder / "sshd_config").write_text(
            f"""ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/authorized_keys
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            SetEnv HOME={self.home}
            ForceCommand exec /bin/sh {folder}/login
            """
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        command = [SSHD, "-D", "-E", folder / "log", "-f", folder / "sshd_config"]
        self.process = subprocess.Popen(command)
        while "Server listening" not in self._log():
            assert self.process.poll() is None, self._log()
            time.sleep(0.01)

    @property
    def options(self):
        return "--host", "board", "--ssh-config", self.config

    @property
    def logins(self):
        return self._log().count("Accepted publickey")

    def hosts(self, blocks):
        self.config.write_text(
            f"""{blocks}
            Host *
            HostName 127.0.0.1
            Port {self.port}
            User {getpass.getuser()}
            IdentityFile {self.folder}/key
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {self.folder}/known_hosts
            GlobalKnownHostsFile /dev/null
            KexAlgorithms curve25519-sha256
            BatchMode yes
            """
        )

    def login(self, script=PLAIN_LOGIN):
        (self.folder / "login").write_text(f'PATH="{self.folder}/bin:$PATH"\n{script}\n')

    def run(self, *command, **options):
        ssh = ["ssh", "-F", self.config, "board", shlex.join(map(str, command))]
        return subprocess.run(ssh, capture_output=True, text=True, **options)

    def sessions(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        for process in [*self.sessions(), self.process]:
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue
        self.process.wait()

    def _log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""
