"""edgekit: benchmark small image classifiers on edge devices, choose an ensemble, deploy it."""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime reads this when it is imported, and otherwise uploads usage data and a device id.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from edgekit.runtime.errors import BundleError, EdgekitError, EngineError, ImageError

if TYPE_CHECKING:
    from edgekit.runtime.listing import image_files
    from edgekit.runtime.predictor import Prediction, Predictor
    from edgekit.words.reader import Reader, Reading

__version__ = "0.4.0"
__all__ = [
    "BundleError",
    "EdgekitError",
    "EngineError",
    "ImageError",
    "Prediction",
    "Predictor",
    "Reader",
    "Reading",
    "image_files",
]
_MODULES = {
    "Prediction": "runtime.predictor",
    "Predictor": "runtime.predictor",
    "Reader": "words.reader",
    "Reading": "words.reader",
    "image_files": "runtime.listing",
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `edgekit --help` doesn't wait for numpy.
    if module := _MODULES.get(name):
        return getattr(importlib.import_module(f"edgekit.{module}"), name)
    raise AttributeError(f"module 'edgekit' has no attribute {name!r}")
