"""What the user allows a plan to cost, and how they write it."""

import math
import re
from dataclasses import dataclass

from edgekit.runtime.errors import EdgekitError

_MILLISECONDS = {"us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ms": 1.0, "s": 1e3}
_MEGABYTES = {
    "kb": 1e-3,
    "mb": 1.0,
    "gb": 1e3,
    "kib": 0.001024,
    "mib": 1.048576,
    "gib": 1073.741824,
}


@dataclass(frozen=True)
class Budget:
    worst_ms: float = math.inf
    mean_ms: float = math.inf
    peak_mb: float = math.inf
    accuracy: float = 0.0

    @classmethod
    def parse(
        cls, latency: str | None, mean_latency: str | None, memory: str | None, accuracy: str | None
    ) -> "Budget":
        return cls(
            _amount("--max-latency", latency, _MILLISECONDS, "200us or 1.5ms"),
            _amount("--max-mean-latency", mean_latency, _MILLISECONDS, "50us or 1.5ms"),
            _amount("--max-memory", memory, _MEGABYTES, "64MB"),
            0.0 if accuracy is None else _share(accuracy),
        )

    @classmethod
    def from_options(cls, text: str) -> "Budget":
        """The inverse of `str`."""
        given = dict(re.findall(r"--(\S+) ([\d.]+[a-zA-Z%]+)(?!\S)", text))
        names = "max-latency", "max-mean-latency", "max-memory", "min-accuracy"
        return cls.parse(*map(given.get, names))

    @property
    def limits_cost(self) -> bool:
        return min(self.worst_ms, self.mean_ms, self.peak_mb) < math.inf

    def __str__(self) -> str:
        limits = {"latency": self.worst_ms, "mean-latency": self.mean_ms, "memory": self.peak_mb}
        options = [
            f"--max-{name} {megabytes(limit) if name == 'memory' else duration(limit)}"
            for name, limit in limits.items()
            if limit < math.inf
        ]
        options += [f"--min-accuracy {100 * self.accuracy:g}%"] if self.accuracy else []
        return " ".join(options)


def duration(milliseconds: float) -> str:
    return f"{1e3 * milliseconds:g}us" if milliseconds < 1 else f"{milliseconds:g}ms"


def megabytes(amount: float) -> str:
    return f"{amount:g}MB"


def _amount(option: str, text: str | None, units: dict[str, float], example: str) -> float:
    if text is None:
        return math.inf
    written = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\S*)\s*", text.lower())
    if not written or written[2] not in units or not 0 < float(written[1]) < math.inf:
        raise EdgekitError(f"{option} can't read {text!r}: give a number and a unit, as {example}")
    return float(written[1]) * units[written[2]]


def _share(text: str) -> float:
    """`98%`, `98` and `0.98` are the same."""
    share = _amount("--min-accuracy", text, {"%": 0.01, "": 1.0}, "98%")
    share = share / 100 if share > 1 and "%" not in text else share
    if share > 1:
        raise EdgekitError(f"--min-accuracy {text} is over 100%: give a share such as 98%")
    return round(share, 9)
