"""Which of the project's files are opened while a test's program lives, or once a test has loaded native code."""

import os
from collections.abc import Iterator
from pathlib import Path

from redfirst import tree
from redfirst.inotify import UNWATCHED_FOLDERS, Kernel


class Programs:
    def __init__(self, root: Path) -> None:
        self.opened: dict[int, set[str] | None] = {}
        """By the probe of each program. None where the system could not tell."""
        self.native: set[int] = set()
        self._root = root
        self._living: set[int] = set()
        self._kernel: Kernel | None = None

    def begin(self, probe: int, is_native: bool) -> bool:
        """The JVM waits for this to return."""
        if not self.opened:
            self._kernel = Kernel.started(self._folders())
        self.drain()
        self.opened[probe] = set() if self._kernel else None
        self._living.add(probe)
        self.native.update([probe] * is_native)
        return True

    def end(self, probe: int) -> None:
        self.drain()
        self._living.discard(probe)

    def drain(self) -> None:
        """Call it often, as the kernel's queue is short."""
        if self._kernel:
            files = self._kernel.opened()
            for probe in self._living:
                earlier = self.opened[probe]
                if files is None or earlier is None:
                    self.opened[probe] = None
                else:
                    earlier.update(files, self._kernel.listed)
            self._kernel.listed.clear()

    def close(self) -> None:
        self.drain()
        if self._kernel:
            self._kernel.stop()
        self._kernel = None

    def _folders(self) -> Iterator[str]:
        def enters(entry: os.DirEntry[str]) -> bool:
            return entry.name not in UNWATCHED_FOLDERS and not entry.name.startswith(".") and not entry.is_symlink()

        yield str(self._root)
        yield from (entry.path for entry in tree.walk(self._root, enters) if tree.is_folder(entry) and enters(entry))
