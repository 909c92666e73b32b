"""A private copy of a project, on which one variant after another is tried."""

import io
import os
import shutil
import sys
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from redfirst import git, tree
from redfirst.core.proof.hunks import Variant
from redfirst.errors import Unusable
from redfirst.worker.copying import Copier, entries_of
from redfirst.worker.inside.links import make_own
from redfirst.worker.launcher import Launcher, cannot_start
from redfirst.worker.turns import Turn

KEEPER = Path(__file__).with_name("keeper.py")
FIRST_MOMENT = 1_000_000_000
# These would lead a trial to the user's repository, to a recording, or to the summary of a CI job.
UNWANTED_VARIABLES = (*git.REPOSITORY_VARIABLES, "REDFIRST_CHILDREN", "GITHUB_STEP_SUMMARY")

State = dict[str, tuple[int, int, int] | str | None]
"""The size, time and mode of each file, the target of each link, and None for each folder."""


class Sandbox(ABC):
    """It has a temporary folder beside the copy, and undoes what a trial did to either."""

    def __init__(self, launcher: Launcher, real_top: Path, real_root: Path) -> None:
        """The copy is of `real_top`, which is the project's root or the top of the repository around that."""
        self.launcher, self.home = launcher, launcher.folder
        self.real_top, self.real_root = real_top, real_root
        self.top = self.home / "run" / (real_top.name or "tree")
        self.root = self.top / real_root.relative_to(real_top)
        self.temporary = self.top.with_name("t" if self.top.name == "tmp" else "tmp")
        self.turn = Turn(str(real_root))
        self._linked: Sequence[str] = ()
        self._moments: dict[tuple[Path, int], int] = {}
        self.temporary.mkdir(parents=True)
        self._fill(None)
        self.mark()

    @abstractmethod
    def _fill(self, only: Collection[str] | None) -> None:
        """Put these files in place as they were at first, or everything."""

    def confined(self, command: Sequence[str]) -> list[str]:
        """The command as a trial runs it: on Linux under a keeper, with the working tree read-only."""
        if not shutil.which(command[0]):
            raise cannot_start(command, "there is no such program")
        if sys.platform != "linux":
            return list(command)
        # A launcher such as `uv run` locks the environment.
        writable = [self.home, *filter(tree.is_environment, self._linked)]
        outside = [path for path in self._linked if not Path(path).is_relative_to(self.real_top)]
        rules = [*(f"rw:{path}" for path in writable), *(f"ro:{path}" for path in [self.real_top, *outside])]
        return [sys.executable, "-E", "-S", "-B", str(KEEPER), *rules, "--", *command]

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in given.items() if name not in UNWANTED_VARIABLES}
        return kept | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.temporary))

    def take_turn(self) -> float:
        """Wait until no other trial uses a socket or a database server, and return for how many seconds."""
        return self.turn.take(lambda: not self.launcher.is_stopped)

    def close(self) -> None:
        self.launcher.close()
        self.turn.give_back()

    def show(self, variant: Variant, executable: Collection[str] = ()) -> None:
        """Undo whatever the last trial did, and put this variant in place."""
        self.restore()
        for name, text in variant.items():
            path = Path(os.path.normpath(self.root / name))
            if path.is_relative_to(self.top):
                make_own(str(self.top), str(path.parent))
            if not path.parent.resolve().is_relative_to(self.top):
                raise Unusable(f"{name} lies outside the project, so it cannot be undone")
            mode = path.stat().st_mode if path.is_file() else 0o755 if name in executable else None
            path.unlink(missing_ok=True)
            if text is None:
                shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)
                with suppress(OSError):
                    os.removedirs(path.parent)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            if mode is not None:
                path.chmod(mode)
            self.make_distinct(path)

    def own_all(self, folder: Path) -> None:
        """Make sure that nothing in a folder is only linked to, so that redfirst may change what is there."""
        if folder.is_relative_to(self.top):
            make_own(str(self.top), str(folder))
            for entry in tree.walk(folder, lambda entry: not os.path.islink(entry)):
                if entry.is_symlink():
                    make_own(str(self.top), entry.path)

    def make_distinct(self, path: Path) -> None:
        """Cached bytecode is matched by size and whole second, which two variants of a file can share."""
        moment = self._moments.setdefault((path, hash(path.read_bytes())), FIRST_MOMENT + len(self._moments))
        os.utime(path, (moment, moment))

    def mark(self) -> None:
        """Take the present state as the one to return to."""
        self._state = self.state()

    def changed(self) -> list[Path]:
        """The project's files that were added, edited or removed since the mark."""
        paths = {Path(path) for path, stamp in self.state().items() ^ self._state.items() if stamp}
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
        if lost := self.remove_additions(self._state):
            for path in sorted(lost):
                if (stamp := self._state[path]) is None:
                    os.makedirs(path, exist_ok=True)
                elif isinstance(stamp, str):
                    os.symlink(stamp, path)
            self._fill({path for path in lost if isinstance(self._state[path], tuple)})
            self.mark()

    def remove_additions(self, state: State) -> set[str]:
        """Remove all that differs from an earlier state, and return the paths of that state that are now missing."""
        now = self.state()
        damaged = {path for path, _ in now.items() ^ state.items()}
        for path in sorted(damaged & now.keys()):
            if now[path] is None:
                shutil.rmtree(path, ignore_errors=True)
            else:
                Path(path).unlink(missing_ok=True)
        return damaged & state.keys()

    def state(self) -> State:
        found: State = {}
        for entry in entries_of(self.top.parent):
            if entry.is_symlink():
                found[entry.path] = os.readlink(entry)
            elif entry.is_dir():
                found[entry.path] = None
            else:
                status = entry.stat()
                found[entry.path] = status.st_size, status.st_mtime_ns, status.st_mode
        return found


class Packed(Sandbox):
    """A project that was packed, perhaps on another machine. `origin` is the user's tree, which stays as it is."""

    def __init__(self, archive: bytes, origin: Path) -> None:
        self._archive = archive
        super().__init__(Launcher(), origin, origin)

    def _fill(self, only: Collection[str] | None) -> None:
        with tarfile.open(fileobj=io.BytesIO(self._archive)) as archive:
            members = [member for member in archive if only is None or str(self.root / member.name) in only]
            archive.extractall(self.root, members, filter="tar")


class Copy(Sandbox):
    """The working tree, with what was built in it, and with a repository that reads the real one's objects."""

    def __init__(self, launcher: Launcher, root: Path, is_left_out: Callable[[os.DirEntry[str]], bool]) -> None:
        self._is_left_out = is_left_out
        top = git.top_of(root)
        # A repository of a home folder, or one that ignores the project, is not the project's.
        is_apart = top != root and (top in (None, Path.home()) or git.output(root, "check-ignore", ".") is not None)
        super().__init__(launcher, root if is_apart or not top else top, root)

    def _fill(self, only: Collection[str] | None) -> None:
        if only is None:
            self._copy()
        for path in map(Path, only or ()):
            if path.is_relative_to(self.top) and (original := self.real_top / path.relative_to(self.top)).is_file():
                shutil.copy2(original, path)

    def _copy(self) -> None:
        def is_left_out(entry: os.DirEntry[str]) -> bool:
            if self.launcher.is_stopped:
                raise Unusable("the sandbox was closed")
            return self._is_left_out(entry)

        way = [self.real_root, *self.real_root.parents]
        beside = [path for folder in way[1:] if folder.is_relative_to(self.real_top) for path in folder.iterdir()]
        ignored = [self.real_top / path for path in git.ignored_below(self.real_top)]
        copier = Copier(self.real_top, self.top, is_left_out)
        copier.copy({str(path) for path in [*beside, *ignored] if path not in way})
        self._linked = copier.linked
        if (self.real_top / ".git").exists():
            with suppress(OSError):  # Only tests that ask git would notice.
                git.lend(self.real_top, self.top, self.home / "git")
