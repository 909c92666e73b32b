"""The parent's side of recording in child processes."""

import marshal
import mmap
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from itertools import compress

from redfirst.core.model.signs import UNWATCHED
from redfirst.languages.python.real import Real, read, write
from redfirst.languages.python.record.child import CHILD_FLAG, FAILED, SETUP, VARIABLE, follow_forks
from redfirst.languages.python.record.recorder import Recorder

HOOK = "redfirst-children.pth"
FALLBACK = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


class Children:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._folder = tempfile.mkdtemp(prefix="redfirst-")
        self._owner = Real.getpid()
        self._active = True
        self.is_paused = False
        """Forks are meanwhile our own, and no test's."""
        self.ran: set[str] = set()
        """The modules that children have run since this was last cleared."""
        setup = recorder.project.root, recorder.project.paths, recorder.project.own, recorder.cache.spare_folder
        write(os.path.join(self._folder, SETUP), marshal.dumps(setup))
        # Each new child sets this byte, which is far cheaper to read after every test than the folder.
        with Real.FileIO(os.path.join(self._folder, CHILD_FLAG), "w+") as flag:
            flag.truncate(1)
            self._flag = mmap.mmap(flag.fileno(), 1)
        variables = {VARIABLE: self._folder}
        if not _hook_runs():
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [FALLBACK, os.environ.get("PYTHONPATH")]))
        self._outer = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        follow_forks(recorder, self._folder, lambda: self._active and not self.is_paused)

    def collect(self) -> None:
        """Add what children have run since the last call to the recorder's hits."""
        if not self._active or not self._flag[0] or Real.getpid() != self._owner:
            return
        self._flag[0] = 0
        try:
            for name in Real.listdir(self._folder):
                if name.endswith(".files"):
                    self._collect(name.removesuffix(".files"))
                elif name == FAILED:
                    Real.unlink(f"{self._folder}{Real.separator}{name}")
                    self._recorder.missed_something()
        except OSError:
            self._recorder.missed_something()

    def _collect(self, name: str) -> None:
        stem = f"{self._folder}{Real.separator}{name}"
        has_ended = _has_ended(int(name.partition("-")[0]), f"{stem}.hits")
        if not has_ended:
            self._flag[0] = 1
        self._read(stem)
        if has_ended:
            Real.unlink(f"{stem}.files")
            Real.unlink(f"{stem}.hits")

    def close(self) -> None:
        if self._active and Real.getpid() == self._owner:
            self._active = False
            for name, value in self._outer.items():
                os.environ.pop(name, None)
                if value is not None:
                    os.environ[name] = value
            self._flag.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _read(self, stem: str) -> None:
        recorder = self._recorder
        entries = [
            line.split(" ", 3) for line in read(f"{stem}.files").decode(errors="surrogateescape").split("\0")[:-1]
        ]
        with Real.FileIO(f"{stem}.hits", "r+") as hits:
            marks = hits.read(max((int(base) + int(size) for base, size, _, _ in entries), default=0))
            hits.seek(0)
            hits.write(bytes(len(marks)))
        for base, size, digest, path in entries:
            own = marks[int(base) : int(base) + int(size)]
            if 1 in own:
                file = recorder.latest(path) or recorder.load(path, recorder.project.filename(path))
                if file and file.outline:
                    self.ran.add(path)
                    recorder.use(UNWATCHED)
                if file and (file.digest == digest or not file.outline):
                    recorder.mark(compress(range(file.base, file.base + file.size), own))
                elif file:  # The module was saved between the two readings.
                    recorder.missed_something()


def _hook_runs() -> bool:
    """Whether a new interpreter runs our .pth file. By PEP 829, Python 3.18 will ignore the code in such files.

    The PEP's .start files can hold no condition, so one would slow down every start of Python in the environment.
    """
    if sys.version_info < (3, 18):
        for folder in sys.path:
            if folder.endswith("-packages"):
                with suppress(OSError):
                    return read(os.path.join(folder, HOOK)).startswith(b"import ")
    return False


def _has_ended(process: int, hits: str) -> bool:
    if Real.is_posix:
        try:
            Real.signal(process, 0)
        except OSError:
            return True
        return False
    # On Windows, signal 0 is Ctrl-C. But there a file cannot be renamed while a process has it open.
    try:
        Real.replace(hits, hits)
    except PermissionError:
        return False
    return True
