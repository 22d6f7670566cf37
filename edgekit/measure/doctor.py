"""Find out what works on this machine, and what to do about the rest."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgekit.measure import device
from edgekit.measure.health import Sensors
from edgekit.measure.results import Device
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.engines import BACKENDS, Backend, installed_package, usual_package
from edgekit.runtime.errors import last_line
from edgekit.runtime.extras import install_command

_TRIAL = """
import pathlib, sys
from edgekit.runtime.engines import engine
session = engine(sys.argv[1])(pathlib.Path(sys.argv[2]), 1)
session.bind([each.allocate([size or 1 for size in each.shape]) for each in session.inputs])()
"""
_TRIAL_LIMIT_S = 120


@dataclass(frozen=True)
class Finding:
    topic: str
    state: Literal["ok", "note", "fault"]
    detail: str
    remedy: str = ""


def trial_models() -> dict[Backend, Path]:
    """The default bundle's smallest file for each engine."""
    bundle = Bundle.open()
    variants = [v for model in bundle.manifest.models.values() for v in model.variants]
    files = [(variant.backend, bundle.folder / variant.file) for variant in variants]
    return dict(sorted(files, key=lambda pair: -pair[1].stat().st_size))


def examine(models: Mapping[Backend, Path]) -> Iterator[Finding]:
    here = device.describe()
    title = here.title
    yield Finding("device", "ok", f"{title}, {here.memory_mb:,.0f} MB")
    yield Finding("system", "ok", f"{here.system}, Python {here.python}")
    if here.emulated:
        yield Finding("timing", "note", "this is an emulator", "measure on a real board")
    for backend in BACKENDS:
        yield _engine(here, backend, models.get(backend))
    if not here.engines:
        yield Finding("engines", "fault", "none is installed", "install one of the above")
    if "Raspberry" in device.read_text(Path("/proc/device-tree/model")) or shutil.which("vcgencmd"):
        yield _throttling()


def host_tools() -> Iterator[Finding]:
    if shutil.which("ssh"):
        yield Finding("ssh", "ok", "boards can be reached with --host")
    else:
        yield Finding("ssh", "note", "--host won't work", "install the OpenSSH client")
    if all(map(importlib.util.find_spec, ("torch", "torchvision", "onnx"))):
        yield Finding("training", "ok", "PyTorch is installed")
    else:
        detail = "train, export and run won't work here"
        yield Finding("training", "note", detail, install_command("train"))


def _engine(here: Device, backend: Backend, model: Path | None) -> Finding:
    """In a child process: some engines import well, and then die on their first model."""
    if not (package := installed_package(backend)):
        remedy = f"pip install {usual_package(backend)}"
        if here.bits == 32:
            remedy = "use the 64-bit OS" if backend == "onnx" else "pip install tflite-runtime"
        return Finding(backend, "note", "not installed", remedy)
    named = f"{package} {here.engines[package]}"
    if model is None:
        return Finding(backend, "note", f"{named} is untried: the bundle has no {backend} file")
    try:
        command = [sys.executable, "-P", "-c", _TRIAL, backend, str(model)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_TRIAL_LIMIT_S)
    except subprocess.TimeoutExpired:
        return Finding(backend, "fault", f"{named} hangs", f"pip install --upgrade {package}")
    if not done.returncode:
        return Finding(backend, "ok", f"{named} runs a model")
    said = last_line(done.stderr).split(": ", 1)[-1]
    cause = f"signal {-done.returncode}" if done.returncode < 0 else said
    upgrade = "'numpy<2'" if package == "tflite-runtime" else f"--upgrade {package}"
    return Finding(backend, "fault", f"{named} fails ({cause})", f"pip install {upgrade}")


def _throttling() -> Finding:
    reading = Sensors().read()
    heat = "" if reading.temperature_c is None else f", at {reading.temperature_c:.0f} °C"
    if reading.throttled is None:
        remedy = "run `sudo usermod -aG video $USER`, and log in again"
        return Finding("throttling", "note", f"unknown, as vcgencmd doesn't answer{heat}", remedy)
    if reading.throttled:
        remedy = "use the official power supply, and a heat sink or fan"
        return Finding("throttling", "fault", f"the board is throttled now{heat}", remedy)
    return Finding("throttling", "ok", f"none now{heat}")
