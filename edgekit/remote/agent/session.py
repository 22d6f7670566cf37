"""One login's work on a board. Each public method of `Session` is a request from the host."""

import contextlib
import errno
import json
import os
import platform
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from edgekit.remote.agent import build, trees
from edgekit.remote.agent.home import Home
from edgekit.remote.agent.service import Service
from edgekit.remote.agent.trees import Tree
from edgekit.remote.agent.wire import RefusalError, Wire

_CHECK_LIMIT_S = 300
_SPARE_BYTES = 20_000_000


class Session:
    def __init__(self, mark: str) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._wire = Wire(mark, self._stop_child)
        self._home = Home(".")
        self._parcel: dict[str, Any] = {}
        self._locked = False

    def serve(self) -> None:
        try:
            self._wire.send(ready=True)
            while True:
                request, content = self._wire.receive()
                if (name := request.pop("do")) == "upload":  # streamed, with no reply
                    self._upload(content, **request)
                else:
                    self._wire.send(result=getattr(self, name)(**request))
        except Exception as error:
            self._stop_child()
            with contextlib.suppress(OSError):
                if self._locked:
                    self._home.clear_drafts()
            self._wire.send(error=self._explain(error))
        os._exit(1)

    def facts(self, folder: str, files: list[str]) -> dict[str, object]:
        """What the host needs to choose wheels. It changes nothing."""
        from importlib import metadata

        self._home = Home(folder)
        system = {}
        for package in ("numpy", "pillow"):
            with contextlib.suppress(metadata.PackageNotFoundError):
                system[package] = metadata.version(package)
        texts = {}
        for file in files:
            with contextlib.suppress(OSError):
                lines = Path("/", file).read_text(errors="replace").splitlines()
                texts[file] = "\n".join(line for line in lines if not line.startswith("Serial"))
        library, version = platform.libc_ver()
        return {
            "system": sys.platform,
            "machine": platform.machine(),
            "bits": 8 * struct.calcsize("P"),
            "cores": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
            "python": platform.python_version(),
            "interpreter": build.python(),
            "glibc": version if library == "glibc" else None,
            "packages": system,
            "folder": str(self._home.root),
            "writable": os.access(self._home.nearest_folder(), os.W_OK),
            "free_bytes": self._home.free_bytes(),
            "texts": texts,
            "service_port": Service(self._home).port(),
        }

    def status(self) -> dict[str, object]:
        releases = [{"id": t.path.name, **t.record["about"]} for t in self._home.history()]
        port = (service := Service(self._home)).port()
        serving = {"port": port, "answers": service.answers(port)} if port else None
        return {"current": self._home.current(), "releases": releases, "service": serving}

    def offer(self, parcel: dict[str, Any], dry_run: bool, service: bool) -> dict[str, object]:
        """Say which of a parcel's files have to be sent."""
        self._parcel, home = parcel, self._home
        if service:
            Service(home).check_possible()
        current = home.current()
        if not dry_run:
            self._lock()
            current = home.current()
        env, release = self._find_env(), self._find_release()
        wanted = set() if release else set(parcel["sums"].values())
        wanted |= set() if env else set(parcel["wheels"])
        missing = [digest for digest in sorted(wanted) if not self._has_upload(digest)]
        unchanged = release is not None and release.path.name == current
        needed = sum(parcel["sizes"][digest] for digest in [*missing, *parcel["sums"].values()])
        needed += _SPARE_BYTES + (0 if env else parcel["unpacked_bytes"])
        if not release and needed > (free := home.free_bytes()):
            raise RefusalError(
                f"{home.root} has {free / 1e6:.0f} MB free and needs {needed / 1e6:.0f} MB: "
                "make room, or choose another --dir"
            )
        return {"missing": missing, "current": current, "unchanged": unchanged}

    def deploy(self, name: str, about: dict[str, str], port: int | None) -> str:
        home, parcel, previous = self._home, self._parcel, self._current()
        if release := self._find_release():
            self._check(release.path)
        else:
            draft, env = self._draft_release()
            self._check(draft)
            record = {"digest": parcel["digest"], "sums": parcel["sums"], "env": env}
            release = trees.seal(draft, home.releases, name, record | {"about": about})
        home.advance(release)
        self._serve(port, previous)
        return release.path.name

    def service(self, port: int | None) -> str | None:
        """See that the current release answers on `port`, or on none. Say what it still lacks."""
        service = Service(self._home)
        if not port or service.port() != port or not service.answers(port):
            self._serve(port, self._current())
        return service.lacking() if port else None

    def run(self, task: str, request: object) -> None:
        """Run a task of `remote.tasks` from the parcel, leaving the releases as they are."""
        draft, env = self._draft_release()
        self._home.remember_bench([env, *self._parcel["sums"].values()])
        self._task(draft, task, request)
        self._home.clear_drafts()

    def rollback(self, to: str | None, dry_run: bool) -> dict[str, str | None]:
        home = self._home
        if not dry_run and home.current():
            self._lock()
        known, current = {tree.path.name: tree for tree in home.history()}, home.current()
        names = list(known)
        earlier = names[: names.index(current)] if current in names else names
        if to is None and not earlier:
            raise RefusalError(f"{home.root} has no earlier release: deploy the bundle you want")
        if (name := to or earlier[-1]) not in known:
            raise RefusalError(f"{home.root} has no release {to}: `edgekit status` lists them")
        if not known[name].is_intact():
            raise RefusalError(f"release {name} is damaged: choose another with --to, or deploy")
        if not dry_run:
            self._check(known[name].path)
            home.switch(known[name])
            self._serve(Service(home).port(), known.get(current or ""))
        return {"release": name, "previous": current}

    def _current(self) -> Tree | None:
        current = self._home.current()
        return next((tree for tree in self._home.history() if tree.path.name == current), None)

    def _serve(self, port: int | None, previous: Tree | None) -> None:
        """If the current release won't answer on `port`, put everything back as it was."""
        service = Service(self._home)
        before = service.port()
        try:
            service.start(port) if port else service.remove()
        except RefusalError as error:
            if previous:
                self._home.switch(previous)
            state = (
                f"{previous.path.name} is current again"
                if previous
                else "it is deployed without one"
            )
            try:
                service.start(before) if before else service.remove()
            except RefusalError:
                state += ", and its service fails too"
            raise RefusalError(f"the service failed, so {state}; {error}") from None

    def _lock(self) -> None:
        if not self._locked:
            self._home.lock()
            self._locked = True

    def _has_upload(self, digest: str) -> bool:
        path = self._home.uploads / digest
        return path.exists() and trees.file_sha256(path) == digest

    def _upload(self, content: bytes, digest: str, last: bool) -> None:
        draft = self._home.draft("upload")
        with draft.open("ab") as file:
            file.write(content)
        if last:
            if trees.file_sha256(draft) != digest:
                raise RefusalError("a file was damaged on its way, and nothing changed: try again")
            draft.replace(self._home.uploads / digest)

    def _find_env(self) -> Tree | None:
        found = trees.find(self._home.envs)
        digest = self._parcel["env_digest"]
        return next((t for t in found if t.record["digest"] == digest and t.is_intact()), None)

    def _find_release(self) -> Tree | None:
        env = self._find_env()
        wanted = self._parcel["digest"], env and env.path.name
        found = (t for t in self._home.history() if (t.record["digest"], t.record["env"]) == wanted)
        return next((tree for tree in found if tree.is_intact()), None)

    def _draft_release(self) -> tuple[Path, str]:
        env, draft = (self._find_env() or self._install()).path.name, self._home.draft("release")
        build.lay_out(draft, self._parcel["sums"], self._home.uploads, env)
        return draft, env

    def _install(self) -> Tree:
        home, parcel = self._home, self._parcel
        draft = home.draft("env")
        for done, digest in enumerate(parcel["wheels"]):
            self._wire.send(progress=["install", done, len(parcel["wheels"])])
            build.unpack_wheel(home.uploads / digest, draft)
        self._wire.send(progress=["install", 1, 1])
        digest = parcel["env_digest"]
        return trees.seal(draft, home.envs, digest[:12], {"digest": digest})

    def _check(self, release: Path) -> None:
        timer = threading.Timer(_CHECK_LIMIT_S, self._stop_child)
        timer.start()
        try:
            self._task(release, "check", None)
        except RefusalError as error:
            raise RefusalError(
                f"the release fails its probes, so nothing changed: {error}"
            ) from None
        finally:
            timer.cancel()

    def _task(self, release: Path, task: str, request: object) -> None:
        command = [str(release / "bin/python"), "-I", "-m", "edgekit.remote.tasks", task]
        pipe = subprocess.PIPE
        with (
            tempfile.TemporaryFile(dir=self._home.state) as errors,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, cwd=release, start_new_session=True
            ) as child,
        ):
            self._child = child
            assert child.stdin
            assert child.stdout
            # Its stdin stays open. If this process is killed, the task sees that and ends too.
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
            for line in child.stdout:
                if line.startswith(b'{"'):
                    self._wire.send(event=json.loads(line))
            status, self._child = child.wait(), None
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status:
            raise RefusalError(said if status > 0 else f"it was stopped by signal {-status}")

    def _stop_child(self) -> None:
        if child := self._child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, RefusalError):
            return str(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"the disk of {self._home.root} is full, and nothing changed: make room"
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename or self._home.root}: {error.strerror.lower()}: check --dir"
        return f"{type(error).__name__} on the board ({error}): try again"
