"""Open a bundle, read its files, and decide which of them a plan runs here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgekit.runtime import records
from edgekit.runtime.engines import Backend, installed_backends, usual_package
from edgekit.runtime.errors import BundleError, EngineError
from edgekit.runtime.files import sha256
from edgekit.runtime.manifest import FORMAT, Manifest, Member, Plan, Precision, Variant
from edgekit.runtime.names import unknown

EMBEDDED = Path(__file__).parent.parent / "bundles"
WORDS = EMBEDDED / "words"
READS_WITH = "letters"
"""`read` needs the files in `WORDS`, and this bundle. A release of the one has the other."""
MANIFEST = "manifest.json"
RELEASE = "edgekit-release.json"
"""In a deployed release, this file and `bundle/` lie beside the package."""


@dataclass(frozen=True)
class _Release:
    plan: str
    embedded: str | None = None
    """The bundle's name, if it is an embedded one: a release has no other copy of it."""


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    default_plan: str = "default"

    @classmethod
    def open(cls, bundle: str | os.PathLike[str] | None = None) -> "Bundle":
        """Take a path or an embedded name; with neither, the deployed bundle or else ahcd."""
        if (card := EMBEDDED.parent.parent / RELEASE).exists():
            release = records.read(card, _Release)
            if bundle is None:
                return replace(cls.open(card.parent / "bundle"), default_plan=release.plan)
            if bundle == release.embedded:
                return cls.open(card.parent / "bundle")
        if bundle is None:
            return cls.open(EMBEDDED / "ahcd")
        embedded = embedded_names()
        folder = EMBEDDED / bundle if bundle in embedded else Path(bundle).expanduser()
        if bundle in embedded and Path(bundle, MANIFEST).exists() and Path.cwd() != EMBEDDED:
            raise BundleError(
                f"{bundle} is both an embedded bundle and a folder here: "
                f"write ./{bundle} for the folder, or {folder} for the embedded one"
            )
        if not (folder / MANIFEST).is_file():
            raise BundleError(
                f"{folder} is not a bundle (it has no {MANIFEST}): "
                f"give {' or '.join(['a folder that `edgekit export` wrote', *embedded])}"
            )
        try:
            return cls(folder.absolute(), records.read(folder / MANIFEST, Manifest, FORMAT))
        except records.RecordError as error:
            raise BundleError(str(error)) from None

    def read(self, file: str) -> bytes:
        """A file's content, checked against the manifest."""
        try:
            content = (self.folder / file).read_bytes()
        except OSError as error:
            cause = f"{file}: {error.strerror}"
        else:
            if sha256(content) == self.manifest.files[file]:
                return content
            cause = f"{file} has the wrong checksum"
        raise self.damaged(cause)

    def damaged(self, cause: str) -> BundleError:
        return BundleError(f"bundle {self.folder} is damaged ({cause}): copy or export it again")

    def plan(self, name: str | None = None) -> Plan:
        name = name or self.default_plan
        if name not in self.manifest.plans:
            raise BundleError(unknown("plan", name, self.manifest.plans))
        return self.manifest.plans[name]

    def plan_for(self, device: str, host: str | None) -> str:
        """The plan that was chosen for this board, or for one like it, or else the default."""
        plans = self.manifest.plans
        chosen = {name: plan.chosen_for for name, plan in plans.items() if plan.chosen_for}
        alike = [name for name in chosen if chosen[name].device == device]
        return min(alike, key=lambda name: chosen[name].host != host, default="default")

    def variant(self, member: Member) -> Variant:
        variants = self.manifest.models[member.model].variants
        return next(variant for variant in variants if member.variant in (None, variant.kind))

    def resolve(
        self,
        plan: Plan,
        backend: Backend | None = None,
        precision: Precision | None = None,
        available: Sequence[Backend] | None = None,
    ) -> Plan:
        """Give every member a variant that an available engine runs: its own if possible."""
        available = installed_backends() if available is None else available

        def choose(member: Member) -> Member:
            variants = self.manifest.models[member.model].variants
            wanted = [v for v in variants if backend in (None, v.backend)]
            wanted = [v for v in wanted if precision in (None, v.precision)]
            if not wanted:
                asked = " ".join(filter(None, (backend, precision)))
                kinds = ", ".join(variant.kind for variant in variants)
                raise BundleError(f"{member.model} has no {asked} file: it has {kinds}")
            if not (usable := [v for v in wanted if v.backend in available]):
                package = usual_package(wanted[0].backend)
                raise EngineError(f"no installed engine runs {member.model}: pip install {package}")
            own = [v for v in usable if v.kind == member.variant]
            return Member(member.model, (own or usable)[0].kind)

        stages = (replace(s, members=tuple(map(choose, s.members))) for s in plan.stages)
        return replace(plan, stages=tuple(stages))


def embedded_names() -> list[str]:
    return sorted(path.parent.name for path in EMBEDDED.glob(f"*/{MANIFEST}"))


def usual_bundle(plan: str | None, data: str = "") -> Path | None:
    """What answers when no bundle is named. None stands for the deployed one.

    Otherwise it is letters, but for the papers' plans and their data, which are ahcd's.
    """
    if release_id():
        return None
    letters = EMBEDDED / "letters"
    papers = data == "ahcd" or (plan and plan not in Bundle.open(letters).manifest.plans)
    return EMBEDDED / "ahcd" if papers else letters


def release_id() -> str | None:
    """Of the deployed release that this code is part of."""
    root = EMBEDDED.parent.parent
    return root.name if (root / RELEASE).exists() else None
