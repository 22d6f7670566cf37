"""Write a bundle whole, or not at all."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edgekit.runtime import records
from edgekit.runtime.bundle import MANIFEST, Bundle
from edgekit.runtime.errors import BundleError
from edgekit.runtime.files import replacing, sha256
from edgekit.runtime.listing import is_system_name
from edgekit.runtime.manifest import FORMAT, DataCard, Manifest, Member, Model, Plan, Stage


def check_target(out: Path, force: bool) -> None:
    """Refuse an `out` whose replacement would lose something. Call this before any long work."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / MANIFEST).is_file():
        raise BundleError(f"{out} exists and is not a bundle: choose another --out")
    if not force:
        raise BundleError(f"{out} already holds a bundle: add --force to replace it")
    own = {MANIFEST, *Bundle.open(out.absolute()).manifest.files}
    for path in out.rglob("*"):
        file = path.relative_to(out).as_posix()
        if not path.is_dir() and file not in own and not is_system_name(path.name):
            raise BundleError(f"{out} also holds {file}: move it away, or choose another --out")


def write_bundle(
    out: Path,
    labels: tuple[str, ...],
    data: DataCard,
    models: dict[str, Model],
    targets: str,
    probes: tuple[str, ...],
    files: dict[str, bytes],
    plans: Callable[[Bundle], dict[str, Plan]],
) -> Bundle:
    """`plans` is given the bundle with its files in place, so it can read recorded answers."""
    checksums = {file: sha256(content) for file, content in sorted(files.items())}
    first = {"default": Plan((Stage((Member(next(iter(models))),)),))}
    manifest = Manifest(FORMAT, labels, data, models, first, targets, probes, checksums)
    with replacing(out) as draft:
        for file, content in files.items():
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).write_bytes(content)
        manifest = replace(manifest, plans=plans(Bundle(draft, manifest)))
        records.write(draft / MANIFEST, manifest)
    return Bundle(out.absolute(), manifest)
