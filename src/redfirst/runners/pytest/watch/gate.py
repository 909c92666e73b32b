"""Where the warm process waits. It forks for each run or, where that is unsafe, becomes the run itself."""

import gc
import importlib
import linecache
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, NoReturn

from redfirst.engine.workspace import read_ahead
from redfirst.runners.pytest.commands import CONFIGURATION
from redfirst.runners.pytest.watch.preload import INSTALLED, Preloader, loaded_files
from redfirst.runners.pytest.watch.recipe import FRESH
from redfirst.runners.standby.packages import installed
from redfirst.runners.standby.pipe import Pipe, Request


class Gate:
    def __init__(self) -> None:
        self.pipe = Pipe()
        self.preloader = Preloader()
        self.environment = dict(os.environ)
        """As it was before any project code ran."""
        self.configuration: set[str] = set()
        """The files of configuration that pytest has read, whatever their names."""
        self.is_fresh = bool(os.environ.pop(FRESH, ""))
        self._packages = [folder for folder in sys.path if folder.endswith(INSTALLED) and os.path.isdir(folder)]
        self._installed = installed(self._packages)
        self._files: dict[str, str] = {}
        self._stamps: dict[str, tuple[int, int, float] | None] = {}
        self._note_loaded()
        self.pipe.send("remember", packages=self._packages)

    def wait(self) -> Request:
        """Returns in the process that is to run the tests."""
        for kind, fields in self.pipe.messages():
            if kind == "warm":
                self._warm(fields["memory"])
                continue
            request = Request(**fields)
            if not request.is_first and (why := self._outdated(request.changed)):
                self.restart(why)
            if not self._can_fork() or self._fork():
                self._begin(request)
                return request
        os._exit(0)

    def restart(self, why: str = "", **memory: object) -> NoReturn:
        self.pipe.send("remember", **memory)
        self.pipe.send("restart", why=why)
        os._exit(0)

    def _warm(self, memory: Mapping[str, Any]) -> None:
        refused = memory.get("refused", [])
        unfit = [] if self.is_fresh else self.preloader.load(memory.get("modules", ()), refused)
        if unfit := [*unfit, *self.preloader.misled(memory.get("variables", ()))]:
            self.restart(refused=[*refused, *unfit])
        self.environment = dict(os.environ)
        self._note_loaded()
        if "store" in memory:
            read_ahead(Path(memory["store"]))
        gc.freeze()  # Otherwise each run's collections would walk, and so copy, all that is loaded.

    def _note_loaded(self) -> None:
        self._files = loaded_files()
        for filename in set(self._files.values()) - self._stamps.keys():
            stamp = _stamp(filename)
            is_settled = not stamp or not self.pipe.started < stamp[2] <= time.time()
            self._stamps[filename] = stamp if is_settled else None  # We may have read it before it was written.

    def _outdated(self, changed: Iterable[str]) -> str:
        for path in map(Path, changed):
            if path.name in CONFIGURATION or str(path) in self.configuration:
                return f"{path.name} changed"
            name = path.parent if path.name == "__init__.py" else path.with_suffix("")
            if path.suffix == ".py" and name.name in self._files and not name.with_name("__init__.py").exists():
                return f"{path.name} may hide the installed {name.name}"
        if installed(self._packages) != self._installed:
            return "installed packages changed"
        return next((f"{name} changed" for name, stamp in self._stamps.items() if _stamp(name) != stamp), "")

    def _can_fork(self) -> bool:
        """On macOS, system libraries crash in a fork. Anywhere, a fork has none of the parent's threads."""
        is_alone = threading.active_count() == 1 and not self.preloader.holds_resource
        return hasattr(os, "fork") and sys.platform != "darwin" and is_alone and not self.is_fresh

    def _fork(self) -> bool:
        """True in the child. The parent returns when the child has ended."""
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of native threads too, and numpy's do survive a fork.
            child = os.fork()
        if not child:
            os.setpgid(0, 0)
            return True
        self.pipe.send("ended", status=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        return False

    def _begin(self, request: Request) -> None:
        self.pipe.stop_listening()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
        self.pipe.send("began", pid=os.getpid())
        importlib.invalidate_caches()
        linecache.clearcache()
        for path in request.changed:
            if path.endswith(".py"):
                _drop_bytecode(path)


def _stamp(filename: str) -> tuple[int, int, float] | None:
    """Without the time of the last status change, which moves whenever uv links the file into another environment."""
    try:
        found = os.stat(filename)
    except OSError:  # It lies in an archive, or it was uninstalled.
        return None
    return found.st_ino, found.st_size, found.st_mtime


def _drop_bytecode(path: str) -> None:
    """Python and pytest take bytecode to be valid after an edit that keeps the size and falls in the same second."""
    folder, prefix = Path(cache_from_source(path)).parent, f"{Path(path).stem}."
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix) and name.endswith(".pyc"):
                os.unlink(folder / name)
