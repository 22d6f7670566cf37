"""What a board is, as far as choosing wheels and plans goes."""

import re
from dataclasses import dataclass

from edgekit.measure.device import identify
from edgekit.measure.results import device_title
from edgekit.remote.transport import RemoteError

_OLDEST_MANYLINUX = 17
_FLASH_64 = "flash the 64-bit Raspberry Pi OS"


@dataclass(frozen=True)
class Facts:
    system: str
    machine: str
    bits: int
    cores: int
    python: str
    interpreter: str
    glibc: str | None
    packages: dict[str, str]
    """The versions of the operating system's own numpy and Pillow."""
    folder: str
    writable: bool
    free_bytes: int
    texts: dict[str, str]
    service_port: int | None = None

    def __post_init__(self) -> None:
        for version in (self.python, self.glibc or "2.17"):
            if not re.match(r"\d\.\d{1,3}(\.|$)", version, re.ASCII):
                raise ValueError(f"{version[:20]!r} is no version")

    @property
    def title(self) -> str:
        return device_title(identify(self.texts, self.machine)[0], self.cores, self.bits)

    @property
    def python_minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @property
    def architecture(self) -> str:
        """As wheels name it. A 32-bit system on a 64-bit kernel calls itself aarch64."""
        if self.bits == 32 and self.machine in ("aarch64", "armv8l"):
            return "armv7l"
        return self.machine

    @property
    def platforms(self) -> list[str]:
        newest = int((self.glibc or "2.17").split(".")[1])
        tags = [f"manylinux_2_{minor}" for minor in range(newest, _OLDEST_MANYLINUX - 1, -1)]
        return [f"{tag}_{self.architecture}" for tag in (*tags, "manylinux2014")]

    def check_supported(self) -> None:
        """Refuse, before anything is sent, a board that no engine can run on."""
        if self.system != "linux" or not self.glibc:
            raise RemoteError(f"the engines need Linux with glibc: {_FLASH_64}, or Debian")
        if (self.architecture, self.bits) not in (("x86_64", 64), ("aarch64", 64), ("armv7l", 32)):
            raise RemoteError(
                f"no engine is built for {self.bits}-bit {self.machine}: "
                "use a Pi 3, 4, 5 or Zero 2 W, or an x86-64 machine"
            )
        if self.bits == 32 and self.python_minor != "3.11":
            raise RemoteError(
                f"no engine is built for 32-bit Python {self.python_minor}: "
                f"{_FLASH_64}, or 32-bit Bookworm"
            )
        if self.bits == 32 and not {"numpy", "pillow"} <= self.packages.keys():
            raise RemoteError(
                "a 32-bit system needs its own numpy and Pillow: "
                "run `sudo apt install python3-numpy python3-pil` there"
            )
        if not self.writable:
            raise RemoteError(f"this login can't write to {self.folder}: choose another --dir")
