"""What the host can do with one board."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from edgekit import __version__
from edgekit.measure.bench import Event
from edgekit.measure.device import IDENTITY_FILES
from edgekit.measure.doctor import Finding, trial_models
from edgekit.measure.jobs import Request, Target
from edgekit.remote.facts import Facts
from edgekit.remote.link import GARBLED, Link
from edgekit.remote.parcel import Content, Parcel, bundle_files
from edgekit.remote.transport import RemoteError, Transport
from edgekit.remote.wheels import wheels_for
from edgekit.runtime import records
from edgekit.runtime.bundle import EMBEDDED, READS_WITH, RELEASE, WORDS, Bundle
from edgekit.runtime.engines import engine
from edgekit.runtime.progress import LOGGING_IN, Progress, silent

T = TypeVar("T")

DEFAULT_FOLDER = "~/.edgekit"


@dataclass(frozen=True)
class Release:
    id: str
    bundle: str
    plan: str
    created: str
    edgekit: str


@dataclass(frozen=True)
class Serving:
    port: int
    answers: bool
    """Whether the current release does."""


@dataclass(frozen=True)
class Status:
    current: str | None
    releases: tuple[Release, ...]
    """Oldest first."""
    service: Serving | None = None


@dataclass(frozen=True)
class Change:
    outcome: Literal["deployed", "unchanged", "rolled back", "dry run"]
    release: str | None
    previous: str | None
    plan: str | None = None
    files_sent: int = 0
    bytes_sent: int = 0
    """In a dry run, what would be sent."""
    round_trips: int = 0
    port: int | None = None
    lacking: str | None = None
    """What the service on that port needs, to outlive a logout and a reboot."""


@dataclass(frozen=True)
class _Offer:
    missing: tuple[str, ...]
    current: str | None
    unchanged: bool


@dataclass(frozen=True)
class _Moved:
    release: str
    previous: str | None


@contextmanager
def connect(
    transport: Transport, folder: str | None = None, progress: Progress = silent
) -> Iterator["Board"]:
    def named(task: str, done: int, total: int, detail: str) -> None:
        progress(f"{transport.host}: {task}" if transport.host else task, done, total, detail)

    progress(LOGGING_IN, 0, 1, "")
    try:
        link = Link(transport, named)
    finally:
        progress(LOGGING_IN, 1, 1, "")
    try:
        yield Board(link, transport.host, folder or DEFAULT_FOLDER, named)
    finally:
        link.close()


class Board:
    def __init__(self, link: Link, host: str | None, folder: str, progress: Progress) -> None:
        self._link, self.host, self._progress = link, host, progress
        self.facts = _decode(Facts, link.call("facts", folder=folder, files=IDENTITY_FILES))

    def status(self) -> Status:
        return _decode(Status, self._link.call("status"))

    def deploy(
        self,
        bundle: Bundle,
        plan: str | None,
        extras: Sequence[str] = (),
        dry_run: bool = False,
        port: int | None = None,
    ) -> Change:
        """With `port`, it is served there. With none, a service that the board has is removed."""
        extras = [*extras, "serve"] if port else extras
        plan = plan or bundle.plan_for(self.facts.title, self.host)
        embedded = {"embedded": bundle.folder.name} if bundle.folder.parent == EMBEDDED else {}
        card = json.dumps({"plan": plan} | embedded).encode()
        files = bundle_files(bundle, "bundle") | {RELEASE: card}
        if embedded.get("embedded") == READS_WITH:
            files |= {f"edgekit/bundles/words/{file.name}": file for file in WORDS.iterdir()}
        parcel, offer = self._offer(files, extras, dry_run, service=bool(port))
        size = sum(parcel.sizes[digest] for digest in offer.missing)
        change = Change("dry run", None, offer.current, plan, len(offer.missing), size)
        if offer.unchanged:
            change = replace(change, outcome="unchanged", release=offer.current)
        elif not dry_run:
            self._upload(parcel, offer)
            now = datetime.now(UTC)  # the host's: a Pi has no clock of its own
            about = {"bundle": bundle.folder.name, "plan": plan, "edgekit": __version__}
            about["created"] = now.isoformat(timespec="seconds")
            name = f"{now:%Y%m%d-%H%M%S}-{parcel.digest[:6]}"
            release = _decode(str, self._link.call("deploy", name=name, about=about, port=port))
            change = replace(change, outcome="deployed", release=release)
        if not dry_run and (port or self.facts.service_port):
            lacking = self._link.call("service", port=port)
            change = replace(change, lacking=None if lacking is None else _decode(str, lacking))
        return replace(change, port=port, round_trips=self._link.round_trips)

    def rollback(self, to: str | None = None, dry_run: bool = False) -> Change:
        moved = _decode(_Moved, self._link.call("rollback", to=to, dry_run=dry_run))
        change = Change("dry run" if dry_run else "rolled back", moved.release, moved.previous)
        return replace(change, round_trips=self._link.round_trips)

    def bench(self, request: Request) -> Iterator[Event]:
        files: dict[str, Content] = {}
        targets = [_pack(t, f"targets/{index}", files) for index, t in enumerate(request.targets)]
        for reply in self._run(files, "bench", replace(request, targets=tuple(targets))):
            event = _decode(Event, reply)
            if started := event.started:
                device = replace(started.device, host=self.host)
                event = replace(event, started=replace(started, device=device))
            yield event

    def doctor(self) -> Iterator[Finding]:
        models = trial_models()
        files = {f"trial.{backend}": path for backend, path in models.items()}
        for reply in self._run(files, "doctor", {b: f"trial.{b}" for b in models}):
            yield _decode(Finding, reply)

    def _run(self, files: Mapping[str, Content], task: str, request: object) -> Iterator[Any]:
        self._upload(*self._offer(files))
        return self._link.stream("run", task=task, request=records.encode(request))

    def _offer(
        self,
        files: Mapping[str, Content],
        extras: Sequence[str] = (),
        dry_run: bool = False,
        service: bool = False,
    ) -> tuple[Parcel, _Offer]:
        self.facts.check_supported()
        parcel = Parcel(self.facts, wheels_for(self.facts, extras, self._progress), files)
        offer = _decode(
            _Offer,
            self._link.call("offer", parcel=parcel.listing, dry_run=dry_run, service=service),
        )
        if not set(offer.missing) <= parcel.sizes.keys():
            raise RemoteError(GARBLED)
        return parcel, offer

    def _upload(self, parcel: Parcel, offer: _Offer) -> None:
        sent, total = 0, sum(parcel.sizes[digest] for digest in offer.missing)
        for digest in offer.missing:
            for chunk, last in parcel.chunks(digest):
                self._link.send("upload", chunk, digest=digest, last=last)
                sent += len(chunk)
                self._progress("upload", sent, total, f"{sent / 1e6:.0f} of {total / 1e6:.0f} MB")


def _pack(target: Target, under: str, files: dict[str, Content]) -> Target:
    """Add a target's files to `files`, and return it as the board will see it."""
    path = Path(target.path)
    if target.file_backend:
        beside = engine(target.file_backend).weight_files(path)
        files |= {f"{under}/{name}": path.parent / name for name in (path.name, *beside)}
        return Target(target.name, f"{under}/{path.name}")
    files |= bundle_files(Bundle.open(path), under)
    if not target.images:
        return Target(target.name, under)
    files |= {f"{under}-images/{file.name}": file for file in Path(target.images).iterdir()}
    return Target(target.name, under, f"{under}-images")


def _decode(kind: type[T], reply: object) -> T:
    try:
        return records.decode(kind, reply)
    except records.RecordError as error:
        raise RemoteError(f"its reply was garbled ({error}): try again") from None
