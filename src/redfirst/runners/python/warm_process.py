"""Where the warm process waits. It forks for each run or, where that is unsafe, becomes the run itself."""

import importlib
import linecache
import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from redfirst.engine.workspace import read_ahead
from redfirst.languages.python.record.stale import remove_bytecode
from redfirst.runners.python import auditing
from redfirst.runners.python.hidden import Hidden
from redfirst.runners.python.preload import Preloader, loaded_files
from redfirst.runners.python.randomness import Generators
from redfirst.tree import INSTALLED
from redfirst.worker.inside import messages
from redfirst.worker.inside.forks import SHARED_RESOURCES, ForkServer
from redfirst.worker.inside.messages import Request
from redfirst.worker.inside.pipe import Pipe
from redfirst.worker.recipe import installed, lower_priority


class WarmProcess:
    def __init__(self, configuration_names: Collection[str], generators: Generators) -> None:
        self.pipe = Pipe()
        self.forks = ForkServer(self.pipe, partial(auditing.listen, SHARED_RESOURCES))
        self.hidden: Hidden | None = None
        self._configuration_names = configuration_names
        self._generators = generators
        self._preloader = Preloader()
        self.configuration: set[str] = set()
        """The files of configuration that the runner has read, whatever their names."""
        self._packages = [folder for folder in sys.path if folder.endswith(INSTALLED) and os.path.isdir(folder)]
        self._installed = installed(self._packages)
        self._files: dict[str, str] = {}
        self._stamps: dict[str, tuple[int, int, float] | None] = {}
        self._note_loaded()
        self.pipe.send(messages.Remember({"packages": self._packages}))

    def wait(self) -> Request:
        """Returns in the process that is to run the tests."""
        for request in self.pipe.messages():
            if isinstance(request, messages.Warm):
                self._warm(request.memory)
            if not isinstance(request, Request):
                continue
            if not request.is_first and (why := self._outdated(request.changed)):
                self.restart(why)
            if request.scope == "sweep":
                lower_priority()
            self._generators.before_fork()
            if self.forks.begin(self.forks.can_fork):
                self._begin(request)
                return request
        os._exit(0)

    def wait_loaded(self, on_news: Callable[[], None]) -> Request | None:
        """In a run that was loaded ahead. None if it cannot serve the request that comes."""
        for request in self.pipe.messages():
            if not isinstance(request, Request):
                on_news()
                continue
            _forget_files(request.changed)
            return request if request.scope == "affected" and not self._outdated(request.changed) else None
        return None

    def resume(self) -> None:
        self.pipe.stop_listening()
        self.pipe.send(messages.Resumed())

    def restart(self, why: str = "", **memory: object) -> NoReturn:
        self.pipe.send(messages.Remember(memory))
        self.pipe.send(messages.Restart(why=why))
        os._exit(0)

    def _warm(self, memory: Mapping[str, Any]) -> None:
        refused = memory.get("refused", [])
        with self.forks.loading():
            unfit = [] if self.forks.is_fresh else self._preloader.load(memory.get("modules", ()), refused)
        if unfit:
            self.restart(refused=[*refused, *unfit])
        self._generators.find_those_of_numpy()
        self._note_loaded()
        if "store" in memory:
            read_ahead(Path(memory["store"]))

    def _note_loaded(self) -> None:
        self._files = loaded_files()
        for filename in set(self._files.values()) - self._stamps.keys():
            stamp = _stamp(filename)
            is_settled = not stamp or not self.pipe.started < stamp[2] <= time.time()
            self._stamps[filename] = stamp if is_settled else None  # We may have read it before it was written.

    def _outdated(self, changed: Iterable[str]) -> str:
        for path in map(Path, changed):
            if path.name in self._configuration_names or str(path) in self.configuration:
                return f"{path.name} changed"
            name = path.parent if path.name == "__init__.py" else path.with_suffix("")
            if path.suffix == ".py" and name.name in self._files and not name.with_name("__init__.py").exists():
                return f"{path.name} may hide the installed {name.name}"
        if installed(self._packages) != self._installed:
            return "installed packages changed"
        return next((f"{name} changed" for name, stamp in self._stamps.items() if _stamp(name) != stamp), "")

    def _begin(self, request: Request) -> None:
        def restart_without(modules: list[str]) -> NoReturn:
            self.restart(refused=[*request.memory.get("refused", ()), *modules])

        if request.scope != "ahead":
            self.pipe.stop_listening()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
        self._generators.in_run()
        self.hidden = Hidden(self._preloader.packages, self._preloader.visible, restart_without)
        _forget_files(request.changed)


def _forget_files(changed: Iterable[str]) -> None:
    importlib.invalidate_caches()
    linecache.clearcache()
    for path in changed:
        if path.endswith(".py"):
            remove_bytecode(path)


def _stamp(filename: str) -> tuple[int, int, float] | None:
    """Without the time of the last status change, which moves whenever uv links the file into another environment."""
    try:
        found = os.stat(filename)
    except OSError:  # It lies in an archive, or it was uninstalled.
        return None
    return found.st_ino, found.st_size, found.st_mtime
