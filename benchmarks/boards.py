"""Deploy times over a real sshd on loopback, and a bench's memory on an emulated board."""

import contextlib
import sys
import tempfile
import threading
from pathlib import Path

import psutil
from harness import announce, edgekit, verdict

sys.path.append(str(Path(__file__).parent.parent / "tests/boards"))
import emulator
from sshd import Sshd


def deploy(sshd, bundle, what, at_most=None):
    change, seconds = edgekit("deploy", bundle, *sshd.options)
    what = f"{what} ({change['bytes_sent'] / 1e6:.1f} MB, {change['round_trips']} round trips)"
    verdict(what, seconds, " s", at_most=at_most) if at_most else print(
        f"       {what}: {seconds:.1f} s"
    )


def peak_while(sshd, work):
    """The most that the board's processes held together, in MB: in all, and less QEMU's x86 code.

    QEMU keeps its translations in the only mapping that is both writable and executable.
    """
    peaks, done = [(0, 0)], threading.Event()

    def watch():
        while not done.wait(0.1):
            with contextlib.suppress(psutil.Error):
                maps = [m for each in sshd.sessions() for m in each.memory_maps(grouped=False)]
                own = (m.pss for m in maps if not m.perms.startswith("rwx"))
                peaks.append((sum(m.pss for m in maps), sum(own)))

    threading.Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return [max(each) / 1e6 for each in zip(*peaks, strict=True)]


announce()
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    edgekit("train", "generated", "--epochs", 4, "--out", folder / "run")
    edgekit("export", folder / "run", "--out", folder / "other")
    sshd = Sshd(folder / "sshd")
    try:
        edgekit("deploy", "ahcd", "--dry-run", *sshd.options)  # fetches the wheels
        deploy(sshd, folder / "other", "a first deploy")
        deploy(sshd, "ahcd", "a model-only update", at_most=10)
        deploy(sshd, "ahcd", "an unchanged deploy", at_most=3)
        fresh = ("--dir", folder / "fresh")
        peak, _ = peak_while(sshd, lambda: edgekit("bench", *fresh, *sshd.options))
        verdict("provisioning and a bare bench, on x86", peak, " MB", at_most=300)
        root = emulator.make_root(folder / "pi", "arm64", "bookworm")
        sshd.login(emulator.login_script(root, "arm64", "cortex-a53"))
        rows = ("--plan", "ensemble-4", "--precision", "int8", "--timeout", 600)
        whole, own = peak_while(sshd, lambda: edgekit("bench", *rows, *sshd.options))
        what = f"the same for ensemble-4 on arm64 ({whole:.0f} MB with QEMU's translated code)"
        verdict(what, own, " MB", at_most=300)
    finally:
        sshd.stop()
