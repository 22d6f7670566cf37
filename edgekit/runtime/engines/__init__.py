"""Each module here is an engine: a `Session` called `Engine`. Its name is its files' suffix."""

import importlib
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from edgekit.runtime.errors import EngineError, briefly

if TYPE_CHECKING:  # `edgekit --help` lists the engines, and must not wait for numpy
    from edgekit.runtime.session import Session

Backend: TypeAlias = str

BACKENDS = tuple(sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py")))


def engine(backend: Backend) -> type["Session"]:
    found: type[Session] = importlib.import_module(f"{__name__}.{backend}").Engine
    return found


def backend_of(path: Path) -> Backend | None:
    """The engine that runs a model file of this name."""
    return suffix if (suffix := path.suffix.lower()[1:]) in BACKENDS else None


def usual_package(backend: Backend) -> str:
    return next(iter(engine(backend).packages))


def installed_package(backend: Backend) -> str | None:
    """The distribution that provides this engine here, found without importing it."""
    for package, module in engine(backend).packages.items():
        if importlib.util.find_spec(module.partition(".")[0]):
            return package
    return None


def installed_backends() -> list[Backend]:
    return [backend for backend in BACKENDS if installed_package(backend)]


def import_engine(backend: Backend) -> ModuleType:
    if (package := installed_package(backend)) is None:
        raise EngineError(f"no {backend} engine is installed: pip install {usual_package(backend)}")
    try:
        return importlib.import_module(engine(backend).packages[package])
    except (ImportError, OSError) as error:
        raise EngineError(f"{package} doesn't load ({briefly(error)}): reinstall it") from None
