"""This process's memory, in MB of 10^6 bytes."""

import re
import sys
from pathlib import Path


def resident_mb() -> float:
    if sys.platform == "linux":
        return _status("VmRSS")
    import psutil

    return psutil.Process().memory_info().rss / 1e6


def peak_mb() -> float:
    if sys.platform == "linux":
        # Not `ru_maxrss`: on Linux it starts from the parent's peak.
        return _status("VmHWM")
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _status(key: str) -> float:
    (kibibytes,) = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
