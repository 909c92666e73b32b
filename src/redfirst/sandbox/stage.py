"""A private copy of a project, on which one variant after another is tried."""

import io
import os
import shutil
import subprocess
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from redfirst.core.proof.hunks import Variant
from redfirst.sandbox.processes import Yard
from redfirst.sandbox.trees import CACHES, Unusable, copy_folder

# Far too large to copy, and not the project's own, so the copy links to it.
LINKED = "node_modules"
GIT_STATE = ("HEAD", "index", "packed-refs", "shallow")
FIRST_MOMENT = 1_000_000_000


class Stage(ABC):
    """It has a temporary folder beside it, and undoes what a test run did to either."""

    def __init__(self, yard: Yard, name: str = "tree") -> None:
        self.yard, self.home = yard, yard.folder
        self.root, self.temporary = self.home / "run" / name, self.home / "run" / ("t" if name == "tmp" else "tmp")
        self._moments: dict[tuple[Path, int], int] = {}
        self.temporary.mkdir(parents=True)
        self._fill(None)
        self.mark()

    @abstractmethod
    def _fill(self, only: Collection[str] | None) -> None:
        """Put these files and folders in place as they were at first, or all."""

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path
    ) -> "subprocess.Popen[bytes]":
        return self.yard.start(command, folder, variables, log, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def end(self, process: "subprocess.Popen[bytes]") -> int:
        return self.yard.end(process)

    def close(self) -> None:
        self.yard.close()

    def show(self, variant: Variant) -> None:
        """Undo whatever the last trial did, and put this variant in place."""
        self.restore()
        for name, text in variant.items():
            path = self.root / name
            if not path.parent.resolve().is_relative_to(self.root):
                raise Unusable(f"{name} lies outside the project, so it cannot be undone")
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
            self.make_distinct(path)

    def make_distinct(self, path: Path) -> None:
        """Cached bytecode is matched by size and whole second, which two variants of a file can share."""
        moment = self._moments.setdefault((path, hash(path.read_bytes())), FIRST_MOMENT + len(self._moments))
        os.utime(path, (moment, moment))

    def mark(self) -> None:
        """Take the present state as the one to return to."""
        self._state = self._scan()

    def changed(self) -> list[Path]:
        """The project's files that were added, edited or removed since the mark."""
        paths = {Path(path) for path, stamp in self._scan().items() ^ self._state.items() if stamp}
        return sorted(path for path in paths if path.is_relative_to(self.root))

    @contextmanager
    def borrowed(self, name: str) -> Iterator[Path]:
        """A file to overwrite for a while. Putting it back this way is far quicker than `restore`."""
        path = self.root / name
        data, status = path.read_bytes(), path.stat()
        try:
            yield path
        finally:
            with suppress(OSError):  # If the tests removed its folder, the archive brings it back.
                path.write_bytes(data)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def restore(self) -> None:
        now = self._scan()
        if now == self._state:
            return
        damaged = {path for path, stamp in now.items() ^ self._state.items()}
        for path in sorted(damaged & now.keys()):
            if now[path] is None:
                shutil.rmtree(path, ignore_errors=True)
            else:
                Path(path).unlink(missing_ok=True)
        self.temporary.mkdir(parents=True, exist_ok=True)
        if lost := damaged & self._state.keys():
            self._fill(lost)
            self.mark()

    def _scan(self) -> dict[str, tuple[int, int] | None]:
        """The size and time of each file, and None for each folder."""
        found: dict[str, tuple[int, int] | None] = {}
        folders = [str(self.root.parent)]
        for folder in folders:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        found[entry.path] = status.st_size, status.st_mtime_ns
                    elif entry.name not in CACHES:
                        found[entry.path] = None
                        folders.append(entry.path)
        return found


class Packed(Stage):
    """A project that was packed, perhaps on another machine."""

    def __init__(self, archive: bytes) -> None:
        self._archive = archive
        super().__init__(Yard())

    def _fill(self, only: Collection[str] | None) -> None:
        with tarfile.open(fileobj=io.BytesIO(self._archive)) as archive:
            members = [member for member in archive if only is None or str(self.root / member.name) in only]
            archive.extractall(self.root, members, filter="tar")


class Copy(Stage):
    """The working tree, with what was built in it."""

    def __init__(self, yard: Yard, source: Path, without: Collection[Path]) -> None:
        self._source = source
        self._without = {*without, source / LINKED}
        super().__init__(yard, source.name or "tree")

    def _fill(self, only: Collection[str] | None) -> None:
        if only is None:
            copy_folder(self._source, self.root, self._without, built=True, is_wanted=lambda: not self.yard.is_stopped)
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
