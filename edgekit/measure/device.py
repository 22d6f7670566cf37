"""What this machine is. Nothing here identifies it: no serial number, no host name."""

import os
import platform
import re
import struct
import sys
import time
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from edgekit.measure.results import Device
from edgekit.runtime.engines import BACKENDS, installed_package

IDENTITY_FILES = ("proc/cpuinfo", "proc/device-tree/model", "sys/devices/system/cpu/modalias")
_ARM_PARTS = {"0xd03": "Cortex-A53", "0xd08": "Cortex-A72", "0xd0b": "Cortex-A76"}
_BUSY_WINDOW_S = 0.2


def describe(root: Path = Path("/")) -> Device:
    machine = platform.machine()
    name, emulated = identify({file: read_text(root / file) for file in IDENTITY_FILES}, machine)
    packages = filter(None, map(installed_package, BACKENDS))
    release = re.search(r'PRETTY_NAME="(.*)"', read_text(root / "etc/os-release"))
    return Device(
        name=name,
        machine=machine,
        # A 32-bit system on a 64-bit kernel also says aarch64.
        bits=8 * struct.calcsize("P"),
        cores=usable_cores(),
        memory_mb=round(memory_bytes() / 1e6),
        system=release[1] if release else platform.platform(terse=True),
        python=platform.python_version(),
        engines={package: _version(package) for package in packages},
        emulated=emulated,
        governor=read_text(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
    )


def identify(texts: Mapping[str, str], machine: str) -> tuple[str, bool]:
    """From the `IDENTITY_FILES`: the board's or processor's name, and whether it is emulated."""
    cpuinfo, board, kernel = (texts.get(file, "").strip("\0\n ") for file in IDENTITY_FILES)
    fields = dict(re.findall(r"^(CPU part|model name)\s*: (.+)$", cpuinfo, re.MULTILINE))
    processor = _ARM_PARTS.get(fields.get("CPU part", "")) or fields.get("model name") or machine
    # An emulator can fake `uname` and cpuinfo, but the kernel still says what it runs on.
    if kernel.startswith("cpu:type:x86") and machine.startswith(("arm", "aarch")):
        return f"emulated {processor}", True
    # A board's revisions have the same processor.
    return re.sub(r" Rev [\d.]+$", "", board) or processor, False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def busy_share() -> float:
    if sys.platform != "linux":
        import psutil

        return psutil.cpu_percent(interval=_BUSY_WINDOW_S) / 100
    idle_before, all_before = _ticks()
    time.sleep(_BUSY_WINDOW_S)
    idle, total = _ticks()
    return round(1 - (idle - idle_before) / (total - all_before), 2) if total > all_before else 0.0


def read_text(path: Path) -> str:
    """Empty if this system has no such file."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _ticks() -> tuple[int, int]:
    # Linux does without psutil, which has no wheel for a 32-bit Pi.
    ticks = [int(count) for count in read_text(Path("/proc/stat")).split()[1:9]]
    return sum(ticks[3:5]), sum(ticks)


def memory_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # its module came from another distribution
        return "unknown"
