"""edgekit's folder on a board, and the order of its releases.

current -> releases/ID      switched in one rename
releases/ID/                code, bundle and launchers
envs/ID/                    unpacked wheels, shared by releases
.edgekit-state/             the lock, the history, uploads by checksum, and drafts
"""

import contextlib
import fcntl
import json
import os
import shutil
import time
from pathlib import Path

from edgekit.remote.agent import trees
from edgekit.remote.agent.trees import Tree
from edgekit.remote.agent.wire import SILENCE_S, RefusalError

KEPT_RELEASES = 5
# Long enough for the holder to notice that its host is gone.
_LOCK_WAIT_S = SILENCE_S + 15


class Home:
    def __init__(self, folder: str) -> None:
        self.root = Path(folder).expanduser().resolve()
        self.releases, self.envs = self.root / "releases", self.root / "envs"
        self.state = self.root / ".edgekit-state"
        self.uploads = self.state / "uploads"

    def lock(self) -> None:
        """Hold the folder until this process ends, however it ends: the kernel then lets go."""
        self.uploads.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.state / "lock", os.O_RDWR | os.O_CREAT)
        deadline = time.monotonic() + _LOCK_WAIT_S
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise RefusalError(
                        f"another deploy or bench is using {self.root}: try again when it ends"
                    ) from None
                time.sleep(0.1)
        self.clear_drafts()

    def draft(self, name: str) -> Path:
        """As deep as a release, so that its relative paths hold before and after it moves."""
        return self.state / f"draft-{name}"

    def clear_drafts(self) -> None:
        for draft in self.state.glob("draft-*"):
            shutil.rmtree(draft) if draft.is_dir() and not draft.is_symlink() else draft.unlink()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.nearest_folder()).free

    def nearest_folder(self) -> Path:
        return next(path for path in (self.root, *self.root.parents) if path.exists())

    def current(self) -> str | None:
        link = self.root / "current"
        if not os.path.lexists(link):
            return None
        target = link.readlink() if link.is_symlink() else link
        known = (self.root / target / trees.RECORD).exists() or target.name in self._read("history")
        if target.parent != Path("releases") or not known:
            raise RefusalError(f"{link} is not edgekit's: move it away, or choose another --dir")
        return target.name

    def history(self) -> list[Tree]:
        """Releases, oldest first. Those after the current one were rolled back from."""
        found = {tree.path.name: tree for tree in trees.find(self.releases)}
        # The switch comes before the history is written, and a crash can fall between them.
        names = dict.fromkeys([*self._read("history"), self.current() or ""])
        return [found[name] for name in names if name in found]

    def switch(self, release: Tree) -> None:
        link = self.draft("link")
        link.symlink_to(release.path.relative_to(self.root))
        link.replace(self.root / "current")
        trees.flush(self.root)

    def advance(self, release: Tree) -> None:
        """Make `release` current, with the one that it replaces as the one to roll back to."""
        names, current = [tree.path.name for tree in self.history()], self.current()
        names = names[: names.index(current) + 1] if current in names else names
        self._write("history", names)
        self.switch(release)
        names = [*(name for name in names if name != release.path.name), release.path.name]
        with contextlib.suppress(OSError):  # it is deployed, and the next deploy tidies up
            self._write("history", names[-KEPT_RELEASES:])
            self.prune()

    def remember_bench(self, needs: list[str]) -> None:
        """Keep the last bench's environment and uploads, as the next one is likely to match."""
        self._write("bench", needs)
        self.prune()

    def prune(self) -> None:
        kept = self.history()
        needed = set(self._read("bench"))
        for release in kept:
            needed |= {release.record["env"], *release.record["sums"].values()}
        for release in list(trees.find(self.releases)):
            if release not in kept:
                release.remove()
        for env in list(trees.find(self.envs)):
            if env.path.name not in needed:
                env.remove()
        for upload in self.uploads.iterdir():
            if upload.name not in needed and trees.is_sha256(upload.name):
                upload.unlink()

    def _read(self, name: str) -> list[str]:
        try:
            return list(json.loads((self.state / f"{name}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            # With no history, every release is kept. Their names sort by date.
            return [t.path.name for t in trees.find(self.releases)] if name == "history" else []

    def _write(self, name: str, names: list[str]) -> None:
        draft = self.draft(name)
        draft.write_text(json.dumps(names))
        trees.flush(draft)
        draft.replace(self.state / f"{name}.json")
        trees.flush(self.state)
