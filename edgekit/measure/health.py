"""A Raspberry Pi's temperature, clock, throttling and power, read while a row is measured."""

import re
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from edgekit.measure.device import read_text
from edgekit.measure.results import Reading

PERIOD_S = 0.25
COOL_C = 70
# Under-voltage, capped, throttled and the soft temperature limit, now. Bits 16 to 19 say the
# same of any time since boot, which tells nothing about this run.
_NOW_BITS = 0xF
_RAIL = re.compile(r"(\w+)_([AV]) (?:current|volt)\(\d+\)=([\d.]+)")


class Sensors:
    """Whatever this machine has. What can't be read is None, never a clean bill of health."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root, self._vcgencmd = root, shutil.which("vcgencmd")
        self.has_power = self._power_w() is not None

    def read(self) -> Reading:
        now = time.monotonic()
        flags = re.fullmatch(r"throttled=(0x[\da-fA-F]+)", self._ask("get_throttled"))
        clock = re.fullmatch(r"frequency\(\d+\)=(\d+)", self._ask("measure_clock", "arm"))
        return Reading(
            now,
            self._temperature_c(),
            int(clock[1]) / 1e6 if clock else None,
            bool(int(flags[1], 16) & _NOW_BITS) if flags else self._under_voltage() or None,
            self._power_w() if self.has_power else None,
        )

    @contextmanager
    def watching(self) -> Iterator[list[Reading]]:
        """Yield a list that fills with readings until the block ends."""
        readings: list[Reading] = []
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(PERIOD_S):
                readings.append(self.read())

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield readings
        finally:
            stop.set()
            thread.join()
        readings.append(self.read())

    def idle_w(self, seconds: float = 3) -> float | None:
        if not self.has_power:
            return None
        with self.watching() as readings:
            time.sleep(seconds)
        return _mean_power(readings)

    def cool_down(self, limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        while time.monotonic() < deadline:
            reading = self.read()
            # A cool board that is still throttled lacks power, and waiting won't help.
            if (reading.temperature_c or 0) < COOL_C:
                return
            time.sleep(1)

    def _ask(self, *arguments: str) -> str:
        """`vcgencmd` prints its errors to stdout, so callers match the whole expected reply."""
        if not self._vcgencmd:
            return ""
        try:
            command = [self._vcgencmd, *arguments]
            return subprocess.run(command, capture_output=True, text=True, timeout=2).stdout.strip()
        except (OSError, subprocess.TimeoutExpired):
            return ""

    def _temperature_c(self) -> float | None:
        if (zone := read_text(self._root / "sys/class/thermal/thermal_zone0/temp")).isdigit():
            return int(zone) / 1000
        asked = re.fullmatch(r"temp=([\d.]+)'C", self._ask("measure_temp"))
        return float(asked[1]) if asked else None

    def _under_voltage(self) -> bool:
        """The kernel shows only this cause of throttling, so its silence proves nothing."""
        return any(
            read_text(monitor / "name") == "rpi_volt"
            and read_text(monitor / "in0_lcrit_alarm") == "1"
            for monitor in self._root.glob("sys/class/hwmon/hwmon*")
        )

    def _power_w(self) -> float | None:
        """The sum over the Pi 5's rails. It leaves out what is fed straight from 5 V."""
        rails = {(n, unit): float(v) for n, unit, v in _RAIL.findall(self._ask("pmic_read_adc"))}
        watts = [a * rails.get((name, "V"), 0) for (name, unit), a in rails.items() if unit == "A"]
        return round(sum(watts), 4) if watts else None


def verdict(readings: Sequence[Reading]) -> Literal["clean", "throttled", "unknown"]:
    flags = {reading.throttled for reading in readings}
    return "throttled" if True in flags else "clean" if flags == {False} else "unknown"


def energy_mj(
    readings: Sequence[Reading], windows: Sequence[Sequence[float]], idle_w: float, image_ms: float
) -> float | None:
    """Energy for one image above idle, from the readings taken while images were being timed."""
    busy_w = _mean_power([r for r in readings if any(a <= r.seconds <= b for a, b in windows)])
    return None if busy_w is None else round(max(0, busy_w - idle_w) * image_ms, 6)


def _mean_power(readings: Sequence[Reading]) -> float | None:
    watts = [reading.power_w for reading in readings if reading.power_w is not None]
    return statistics.fmean(watts) if watts else None
