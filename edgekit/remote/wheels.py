"""Download a board's wheels on the host, once. The board needs no pip and no internet."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from edgekit.remote.facts import Facts
from edgekit.remote.transport import RemoteError
from edgekit.runtime.engines import BACKENDS, engine
from edgekit.runtime.errors import last_line
from edgekit.runtime.extras import DISTRIBUTION
from edgekit.runtime.files import cache_folder, replacing, sha256
from edgekit.runtime.progress import Progress

_ENGINES = {package for backend in BACKENDS for package in engine(backend).packages}
_HOST_ONLY = {"pip"}
_downloading = threading.Lock()


class _NoWheelError(RemoteError):
    pass


def requirements(facts: Facts, extras: Sequence[str] = ()) -> dict[str, str]:
    """edgekit's own, as they apply to that board. An extra is one of edgekit's, or a package."""
    try:
        own = metadata.distribution(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise RemoteError(
            "this edgekit can't provision a board: use one that pip installed"
        ) from None
    provided = own.metadata.get_all("Provides-Extra") or []
    board = {
        "sys_platform": "linux",
        "platform_machine": facts.architecture,
        "python_version": facts.python_minor,
    }
    wanted: dict[str, str] = {}
    for line in [*(own.requires or ()), *(extra for extra in extras if extra not in provided)]:
        try:
            each = Requirement(line)
        except InvalidRequirement:
            raise RemoteError(f"{line!r} is not a package: write it as pip takes it") from None
        marker, each.marker = each.marker, None
        if not marker or any(marker.evaluate(board | {"extra": e}) for e in ("", *extras)):
            wanted[canonicalize_name(each.name)] = str(each)
    # The system's compiled packages, such as picamera2's, work only with its own numpy's series.
    usual = "1" if facts.python_minor == "3.11" else "2"
    if facts.packages.get("numpy", usual).startswith("1"):
        wanted["numpy"] += ",<2"
    unwanted = _HOST_ONLY | ({"numpy", "pillow"} if facts.bits == 32 else set())
    return {name: line for name, line in wanted.items() if name not in unwanted}


def wheels_for(facts: Facts, extras: Sequence[str], progress: Progress) -> list[Path]:
    wanted = requirements(facts, extras)
    # An engine lists what its converters and tools need. Running a model needs numpy alone.
    engines = [["--no-deps", line] for name, line in wanted.items() if name in _ENGINES]
    libraries = [line for name, line in wanted.items() if name not in _ENGINES]
    with _downloading:
        found = _download(facts, libraries, progress)
        missing = []
        for each in engines:
            try:
                found += _download(facts, each, progress)
            except _NoWheelError as error:
                missing.append(error)
    if len(missing) == len(engines):
        raise missing[0]
    return found


def _download(facts: Facts, wanted: list[str], progress: Progress) -> list[Path]:
    target = ["--python-version", facts.python_minor, "--implementation", "cp"]
    target += [word for platform in facts.platforms for word in ("--platform", platform)]
    folder = cache_folder() / "wheels" / sha256(" ".join(target + wanted).encode())[:16]
    if not any(folder.glob("*.whl")):
        task = f"download wheels for {facts.architecture}"
        progress(task, 0, 1, wanted[-1])
        with replacing(folder) as draft:
            pip = [sys.executable, "-P", "-m", "pip", "download", "--only-binary", ":all:"]
            quiet = ["--quiet", "--disable-pip-version-check", "--no-input", "--retries", "2"]
            command = [*pip, *quiet, "--dest", str(draft), *target, *wanted]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise _failure(facts, done.stderr)
        progress(task, 1, 1, "")
    return sorted(folder.glob("*.whl"))


def _failure(facts: Facts, stderr: str) -> RemoteError:
    said = last_line(stderr).removeprefix("ERROR: ")
    if "No matching distribution" in said and "Retrying" not in stderr:
        board = f"Python {facts.python_minor} and glibc {facts.glibc} on {facts.architecture}"
        return _NoWheelError(f"there is no wheel for {board} ({said}): check the name and the OS")
    return RemoteError(
        f"pip can't download the board's wheels ({said}): this computer needs the internet once"
    )
