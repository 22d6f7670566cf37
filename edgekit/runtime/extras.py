"""edgekit's optional parts, and the command that adds one to this very installation."""

import importlib.util
import json
import shlex

from edgekit.runtime.errors import EdgekitError

DISTRIBUTION = "edgekit-pi"
MODULES = {
    "report": ("matplotlib", "jinja2"),
    "serve": ("starlette", "uvicorn", "prometheus_client", "python_multipart"),
    "train": (
        *("torch", "torchvision", "onnx", "filelock", "timm", "optuna", "distributed"),
        *("scipy", "skimage"),
    ),
}


def install_command(extra: str) -> str:
    """From where pip took edgekit. By its name alone, pip would ask the package index."""
    from importlib import metadata
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    try:
        origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f"pip install '.[{extra}]' in edgekit's folder"
    url, vcs = urlparse(origin["url"]), origin.get("vcs_info")
    if url.scheme == "file" and not vcs:
        editable = "-e " * origin.get("dir_info", {}).get("editable", False)
        return f"pip install {editable}{shlex.quote(f'{url2pathname(url.path)}[{extra}]')}"
    # pip 23, which Python 3.11 comes with, refuses an address with no host.
    address = url._replace(netloc=url.netloc or "localhost").geturl()
    source = f"{vcs['vcs']}+{address}@{vcs['commit_id']}" if vcs else address
    return f"pip install {shlex.quote(f'{DISTRIBUTION}[{extra}] @ {source}')}"


def remedy_for(module: str | None) -> str | None:
    extra = next((extra for extra, modules in MODULES.items() if module in modules), None)
    return extra and f"this needs {module}: run {install_command(extra)}"


def require(extra: str) -> None:
    """Say now what is missing, and not after the data has been fetched and read."""
    if not importlib.util.find_spec(module := MODULES[extra][0]):
        raise EdgekitError(remedy_for(module))
