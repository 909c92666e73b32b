"""A copy of the working tree, on which one variant after another is tried."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from redfirst.core.proof.hunks import Variant
from redfirst.core.proof.trials import TrialsEnded
from redfirst.sandbox.janitor import end_tree
from redfirst.sandbox.trees import Restorable, copy_folder

# Far too large to copy, and not the project's own, so the copy links to it.
LINKED = "node_modules"
GIT_STATE = ("HEAD", "index", "packed-refs", "shallow")
FIRST_MOMENT = 1_000_000_000
GRACE_SECONDS = 0.2
OWN_GROUP: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}


class Copy(Restorable):
    """The `Stage` that runners are given."""

    def __init__(self, source: Path, home: Path, without: Collection[Path], announce: Callable[[str], None]) -> None:
        """`announce` tells the janitor of each process."""
        self._source = source
        self._without = {*without, source / LINKED}
        self._announce = announce
        self._moments: dict[tuple[str, bytes], int] = {}
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._is_closed = False
        super().__init__(home, source.name or "tree")

    def show(self, variant: Variant) -> None:
        """Undo whatever the last trial did, and put this variant in place."""
        self.restore()
        for name, text in variant.items():
            path = self.root / name
            if not path.parent.resolve().is_relative_to(self.root):
                raise TrialsEnded(f"{name} lies outside the project, so it cannot be undone")
            mode = path.stat().st_mode if path.is_file() else None
            path.unlink(missing_ok=True)
            if text is None:
                with suppress(OSError):
                    os.removedirs(path.parent)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            if mode is not None:
                path.chmod(mode)
            # Cached bytecode is matched by size and whole second, which two variants can share.
            moment = self._moments.setdefault((name, text), FIRST_MOMENT + len(self._moments))
            os.utime(path, (moment, moment))

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path
    ) -> "subprocess.Popen[bytes]":
        with self._lock, log.open("ab") as errors:
            if self._is_closed:
                raise TrialsEnded("the sandbox was closed")
            pipe = subprocess.PIPE
            process: subprocess.Popen[bytes] = subprocess.Popen(
                command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=errors, **OWN_GROUP
            )
            self._processes.add(process)
            self._announce(f"+{process.pid}")
        return process

    def end(self, process: "subprocess.Popen[bytes]") -> int:
        with self._lock:
            if process in self._processes:
                self._processes.remove(process)
                assert process.stdin
                with suppress(OSError, subprocess.TimeoutExpired):
                    process.stdin.close()  # It may have a fork of its own to end.
                    process.wait(GRACE_SECONDS)
                end_tree(process.pid)
                self._announce(f"-{process.pid}")
        return process.wait()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in list(self._processes):
            self.end(process)

    def _fill(self, only: Collection[str] | None) -> None:
        if only is None:
            copy_folder(self._source, self.root, self._without, built=True)
            if (self._source / LINKED).is_dir():
                with suppress(OSError):
                    (self.root / LINKED).symlink_to(self._source / LINKED, target_is_directory=True)
            self._lend_history()
        for path in sorted(map(Path, only or ())):
            original = self._source / path.relative_to(self.root) if path.is_relative_to(self.root) else None
            if original is None or original.is_dir():
                path.mkdir(parents=True, exist_ok=True)
            elif original.is_file():
                shutil.copy2(original, path)
                path.chmod(path.stat().st_mode | 0o200)

    def _lend_history(self) -> None:
        """Some tests ask git for a version. They get a repository that reads the real one's objects."""
        real, lent = self._source / ".git", self.home / "git"
        if (real / "objects").is_dir() and (real / "refs").is_dir():
            shutil.copytree(real / "refs", lent / "refs")
            for name in (name for name in GIT_STATE if (real / name).is_file()):
                shutil.copyfile(real / name, lent / name)
            (lent / "objects/info").mkdir(parents=True)
            (lent / "objects/info/alternates").write_bytes(os.fsencode(real / "objects") + b"\n")
            (self.root / ".git").write_bytes(b"gitdir: " + os.fsencode(lent) + b"\n")
