"""Make environments and releases out of uploaded files."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

from edgekit.remote.agent.trees import file_sha256
from edgekit.remote.agent.wire import RefusalError

_LAUNCHER = """#!/bin/sh
script=$(PATH="$PATH:/usr/bin:/bin" readlink -f "$0")
exec "${script%/*}/python" -P -m edgekit "$@"
"""
# Resolved at start-up, so that a running program stays on its release when `current` moves.
_PATHS = (
    "import os, sys; release = os.path.realpath(sys.prefix); sys.path += "
    "[release, os.path.normpath(os.path.join(release, '..', '..', 'envs', {env!r}))]\n"
)


def python() -> str:
    return os.path.realpath(sys.executable)


def unpack_wheel(wheel: Path, env: Path) -> None:
    with zipfile.ZipFile(wheel) as zipped:
        for member in zipped.infolist():
            top, *rest = member.filename.split("/")
            if top.endswith(".data"):
                if len(rest) < 2 or rest[0] not in ("purelib", "platlib") or member.is_dir():
                    continue  # scripts and headers
                member.filename = "/".join(rest[1:])
            zipped.extract(member, env)


def lay_out(release: Path, sums: dict[str, str], uploads: Path, env: str) -> None:
    """A release is a virtual environment that also sees the system's packages, after its own."""
    for file, digest in sums.items():
        (release / file).parent.mkdir(parents=True, exist_ok=True)
        # A copy, not a link: harm to one release must not reach the one to roll back to.
        shutil.copyfile(uploads / digest, release / file)
        if file_sha256(release / file) != digest:
            raise RefusalError(f"{file} changed on the board's disk: check its card, and try again")
    packages = release / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"
    packages.mkdir(parents=True)
    (packages / "edgekit.pth").write_text(_PATHS.format(env=env))
    settings = f"home = {Path(python()).parent}\ninclude-system-site-packages = true\n"
    (release / "pyvenv.cfg").write_text(settings)
    (release / "bin").mkdir()
    (release / "bin/python").symlink_to(python())
    (release / "bin/edgekit").write_text(_LAUNCHER)
    (release / "bin/edgekit").chmod(0o755)
