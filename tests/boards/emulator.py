"""A stand-in for a Raspberry Pi: a real Debian ARM system under QEMU, entered without root."""

import shlex
import shutil
import subprocess
from pathlib import Path

PROGRAMS = ("mmdebstrap", "qemu-aarch64-static", "qemu-arm-static", "unshare")
_QEMU = {"arm64": "aarch64", "armhf": "arm"}
_BASE = "python3,python3-venv,libstdc++6,libc-bin,dash,coreutils,base-files"
_PARTS = {"cortex-a53": "0xd03", "cortex-a72": "0xd08", "cortex-a76": "0xd0b"}
_FEATURES = "fp asimd evtstrm crc32 cpuid"
_PI_5_FEATURES = "fp asimd evtstrm atomics fphp asimdhp crc32 cpuid asimdrdm lrcpc dcpop asimddp"
_32_BIT_FEATURES = (
    "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt lpae evtstrm crc32"
)


def missing_programs():
    return [program for program in PROGRAMS if not shutil.which(program)]


def make_root(root, architecture, suite, packages=()):
    include = ",".join([_BASE, *packages])
    options = ["--variant=extract", f"--arch={architecture}", "--skip=check/qemu", "--quiet"]
    subprocess.run(["mmdebstrap", *options, f"--include={include}", suite, root], check=True)
    # Extracting runs no package scripts, so make the links that they would.
    for name in ("bin", "lib"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for library in root.glob("usr/lib/*/*/lib*.so.3"):
        if library.parent.name in ("blas", "lapack"):
            (library.parent.parent / library.name).symlink_to(
                f"{library.parent.name}/{library.name}"
            )
    (root / "home/pi").mkdir(parents=True)
    return root


def login_script(root, architecture, cpu):
    """Shell text that runs `$SSH_ORIGINAL_COMMAND` inside `root`, on an emulated `cpu`."""
    features = _PI_5_FEATURES if cpu == "cortex-a76" else _FEATURES
    if architecture == "armhf":
        features, model = _32_BIT_FEATURES, "max"
    else:
        model = cpu
    # Both engines crash if they find the host's x86 cpuinfo.
    cpuinfo = root.parent / f"{root.name}-{cpu}.cpuinfo"
    cpuinfo.write_text(
        "".join(
            f"processor\t: {number}\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
            f"CPU architecture: {7 if architecture == 'armhf' else 8}\nCPU variant\t: 0x0\n"
            f"CPU part\t: {_PARTS[cpu]}\nCPU revision\t: 3\n\n"
            for number in range(len(list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*"))))
        )
        + "Serial\t\t: 10000000deadbeef\n"
    )
    inside = f"""set -e
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-{_QEMU[architecture]}.conf > /proc/sys/fs/binfmt_misc/register
    for folder in proc dev sys; do mount --rbind /$folder {root}/$folder; done
    mount --bind {cpuinfo} {root}/proc/cpuinfo
    exec env -i HOME=/home/pi PATH=/usr/bin:/bin LANG=C.UTF-8 QEMU_CPU={model} \\
        /usr/sbin/chroot {root} /bin/sh -c "cd; $SSH_ORIGINAL_COMMAND"
    """
    return f"exec unshare -Urm /bin/sh -c {shlex.quote(inside)}"
