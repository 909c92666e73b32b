"""Notices what a process uses besides code: files, folders, paths that it looks for, and other programs."""

from __future__ import annotations

import opcode
import os
import sys

from redfirst.languages.python import keys
from redfirst.languages.python.analysis.outline import WHOLE_FILE
from redfirst.languages.python.project import OWN_FOLDER, Project
from redfirst.languages.python.real import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import CodeType, FrameType
    from typing import Any

OUTSIDE = ""
CHILD_PROCESS = keys.HABIT + "child process"
# Tests that look for random names would otherwise fill the store.
MAX_PATHS = 5000
MAX_ARGUMENTS = 50
WRITING = os.O_WRONLY | os.O_RDWR
NOT_DATA = (".pyc", ".so", ".pyd")
IMPORT_NAME = opcode.opmap["IMPORT_NAME"]
RUNNER = ("_pytest", "pluggy", "xdist", "execnet")
# These read source and search the import path for their own ends.
MACHINERY = ("importlib._", "importlib.meta", "importlib_meta", "zipimport", "linecache", "inspect", "coverage.")
PATH_MODULES = frozenset(("pathlib", "pathlib._abc", "pathlib._local", "genericpath", "posixpath", "ntpath"))
LISTING = ("os.listdir", "os.scandir")
STARTING = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.spawn")
READING_FROM_C = ("sqlite3.connect", "ctypes.dlopen")
EVENTS = ("open", *LISTING, *STARTING, *READING_FROM_C)


class InputWatcher:
    def __init__(self, project: Project, use: Callable[[str, bool], bool], unit_at: Callable[[str, int], str]) -> None:
        """`use` registers an input, marks it unless told not to, and tells whether it could. `unit_at` names a unit."""
        self.readers: dict[tuple[str, str], None] = {}
        """Pairs of an input and a unit that used it."""
        self.written: dict[str, None] = {}
        self._project = project
        self._use = use
        self._unit_at = unit_at
        self._paths: set[str] = set()
        self._stat = WatchedStat(os.stat, self.looked_for)

    def start(self) -> None:
        # Python raises no audit event for `stat`, nor for an import that finds nothing.
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if os.stat in supported:
                supported.add(self._stat)
        os.stat = self._stat
        sys.meta_path.append(self)
        for module in list(sys.modules.values()):
            filename = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(filename, str) and (path := self._project.path_of(filename)):
                self.readers[path, OUTSIDE] = None

    def stop(self) -> None:
        self._stat.notice = None
        if os.stat is self._stat:
            os.stat = self._stat.__wrapped__
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def audited(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "open":
            self._opened(_text(arguments[0]), arguments[2], frame)
        elif event in LISTING:
            if path := self._project.place_of(_text("." if arguments[0] is None else arguments[0]) or "/"):
                self._note(f"{path}/", frame)
        elif event in READING_FROM_C:
            self._opened(_text(arguments[0]), 0, frame)
        else:
            self._use(CHILD_PROCESS, True)
            listed = [
                word for given in arguments[:2] for word in (given if isinstance(given, list | tuple) else [given])
            ]
            for word in [part for given in listed for part in _text(given).split()][:MAX_ARGUMENTS]:
                if not word.endswith(".py"):
                    self._opened(word, 0, frame)

    def looked_for(self, name: object, exists: bool, frame: FrameType) -> None:
        while frame.f_globals.get("__name__") in PATH_MODULES and frame.f_back:
            frame = frame.f_back
        if _module(frame).startswith("_pytest."):  # It makes most of these calls, as it collects.
            return
        filename = _text(name)
        path = self._project.place_of(filename) if filename and not (exists and filename.endswith(".py")) else None
        # Where the answer differs from the scan's, a test has made or removed the path.
        if path and path != "." and exists == self._project.has(path):
            self._note_path(path, frame)

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this is asked only for modules that do not exist."""
        try:
            for folder in sys.path if path is None else path:
                if stem := self._project.place_of(f"{folder or '.'}/{fullname.rpartition('.')[2]}"):
                    frame = _importer(sys._getframe(1))
                    # Libraries try many optional imports, of which none is the project's.
                    if frame and (path is not None or self._project.path_of(frame.f_code.co_filename)):
                        for missing in (f"{stem}.py", stem):
                            if not self._project.has(missing):
                                self._note_path(missing, frame)
        except Exception:  # It would replace the ImportError.
            pass

    def module_started(self, code: CodeType, frame: FrameType) -> None:
        """Note who loads a module, unless it is an import statement or the runner collecting tests."""
        if getattr(code, "co_name", "") == WHOLE_FILE and (path := self._project.path_of(code.co_filename)):
            importer = _importer(frame)
            if importer is None or importer.f_code.co_code[importer.f_lasti] == IMPORT_NAME:
                return
            module = _module(importer)
            if module == "_pytest.config":
                self.readers[path, OUTSIDE] = None
            elif not module.startswith(RUNNER):
                self.readers[path, OUTSIDE] = None
                self.readers.update(((path, reader), None) for reader in self._readers(importer) or ())

    def _opened(self, filename: str, flags: int, frame: FrameType) -> None:
        path = self._project.path_of(filename) if filename and not filename.endswith(NOT_DATA) else None
        if path is None or frame.f_globals.get("__name__") == read.__module__:  # The latter is our own reading.
            return
        if path.endswith(".py"):
            caller = frame.f_back if _module(frame).startswith("pathlib") else frame
            caller = caller.f_back if caller and _module(caller).startswith("pathlib") else caller
            if flags & WRITING:
                self.written[keys.TEXT + path] = None
            elif caller and self._project.path_of(caller.f_code.co_filename):
                self._note(keys.TEXT + path, frame)
        elif flags & WRITING:
            # The event comes before the opening, so this is the content from before any test wrote to it.
            if path not in self.written:
                self._use(path, False)
            self.written[path] = None
        elif self._use(path, True):
            self.readers.update(((path, reader), None) for reader in self._readers(frame) or ())

    def _note_path(self, path: str, frame: FrameType) -> None:
        if (path in self._paths or len(self._paths) < MAX_PATHS) and self._note(keys.EXISTS + path, frame):
            self._paths.add(path)

    def _note(self, key: str, frame: FrameType) -> bool:
        readers = self._readers(frame)
        if readers is None or not self._use(key, True):
            return False
        self.readers.update(((key, reader), None) for reader in readers)
        return True

    def _readers(self, frame: FrameType | None) -> list[str] | None:
        """The nearest unit of the project, with OUTSIDE if a library stands between. None if no test is to blame."""
        found: list[str] = []
        while frame:
            module, filename = _module(frame), frame.f_code.co_filename
            if (path := self._project.path_of(filename)) and (unit := self._unit_at(path, frame.f_lineno)):
                return [*found, unit]
            if module.startswith(MACHINERY + RUNNER) or filename.startswith(OWN_FOLDER):
                if not found:
                    return None
                if module.startswith(RUNNER):
                    break
            elif module.partition(".")[0] not in sys.stdlib_module_names or module == "gettext":
                found = [OUTSIDE]
            frame = frame.f_back
        return found


class WatchedStat:
    """Stands in for `os.stat`. Like that, and unlike a function, it does not become a method when a class holds it."""

    def __init__(self, stat: Callable[..., Any], notice: Callable[[object, bool, FrameType], None]) -> None:
        self.__wrapped__ = stat
        self.__name__ = self.__qualname__ = "stat"
        self.notice: Callable[[object, bool, FrameType], None] | None = notice

    def __call__(self, path: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        exists = False
        try:
            found = self.__wrapped__(path, **options)
            exists = True
            return found
        finally:
            if self.notice and options.get("dir_fd") is None:
                try:  # noqa: SIM105
                    self.notice(path, exists, sys._getframe(1))
                except Exception:  # It would surface in the test.
                    pass

    def __reduce__(self) -> tuple[Any, ...]:
        return eval, ("__import__('os').stat",)  # It must unpickle where redfirst is not installed.


def _importer(frame: FrameType | None) -> FrameType | None:
    while frame and _module(frame).startswith(("importlib", "_frozen_importlib", "_pytest.assertion", "runpy")):
        frame = frame.f_back
    return frame


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _text(name: Any) -> str:
    """A file's name as text. A descriptor has none."""
    name = name.__fspath__() if hasattr(name, "__fspath__") else name
    return name if isinstance(name, str) else name.decode(errors="surrogateescape") if isinstance(name, bytes) else ""
