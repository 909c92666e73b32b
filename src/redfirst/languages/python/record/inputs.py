"""Notices what a process uses besides code: files, folders, paths, variables, modules by name, and other programs."""

from __future__ import annotations

import opcode
import os
import sys
from sys import _getframe

from redfirst.core.model import keys
from redfirst.core.model.signs import CHILD_PROCESS, ENTERED, UNPICKLES
from redfirst.languages.python.digests import is_lasting_variable
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real
from redfirst.languages.python.record.left_files import LeftFiles
from redfirst.languages.python.record.origins import Origin, beyond_import, module_name_of
from redfirst.languages.python.record.patches import RAISED, Patches
from redfirst.languages.python.record.templates import Templates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType
    from typing import Any, Protocol

    from redfirst.languages.python.record.steps import StepRecord, Steps

    class Registered(Protocol):
        base: int

    class Recording(Protocol):
        """What is needed of a `Recorder`."""

        steps: Steps

        @property
        def is_at_work(self) -> bool: ...
        def use(self, key: str, marks: bool = True) -> Registered | None: ...
        def unit_at(self, path: str, line: int) -> str: ...
        def missed_something(self) -> None: ...
        def watch_library(self, module: str, behaviour: str, function: str) -> None: ...


OUTSIDE = ""
# Tests that look for random names would otherwise fill the store.
MAX_PATHS = 5000
MAX_ARGUMENTS = 50
# The nearest is often a helper that imports or opens for another.
NEAREST_MODULES = 2
WRITING = os.O_WRONLY | os.O_RDWR
IMPORT_NAME = opcode.opmap["IMPORT_NAME"]
PATH_MODULES = frozenset(("pathlib", "pathlib._abc", "pathlib._local", "genericpath", "posixpath", "ntpath"))
LISTING = ("os.listdir", "os.scandir")
STARTING = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.spawn")
READING_FROM_C = ("sqlite3.connect", "ctypes.dlopen")
EVENTS = ("open", "import", "os.mkdir", "pickle.find_class", *LISTING, *STARTING, *READING_FROM_C)


class InputWatcher:
    def __init__(self, project: Project, recorder: Recording) -> None:
        self.readers: dict[tuple[str, str], None] = {}
        """Pairs of an input and a unit that used it."""
        self.written: dict[str, None] = {}
        self.opened: set[str] = set()
        """The files that Python has opened in this process, for whatever reason, since this was last cleared."""
        self.left_files = LeftFiles()
        self.has_started_program = False
        self.test = ""
        """The name of the running test's function."""
        self._project = project
        self._recorder = recorder
        self._paths: set[str] = set()
        self._listing_variables: object = None
        self._read_by_libraries: set[tuple[str, object]] = set()
        self._patches = Patches(recorder.missed_something)
        self._templates = Templates(self._patches, self._rendered)

    def start(self) -> None:
        watch = self._patches.watch
        for name in ("stat", "lstat", "access"):
            plain, stand_in = getattr(os, name), watch(os, name, self._looked_for)
            for supported in (
                os.supports_fd,
                os.supports_dir_fd,
                os.supports_follow_symlinks,
                os.supports_effective_ids,
            ):
                supported.update([stand_in] * (plain in supported))
        watch(os._Environ, "__getitem__", self._read_variable)
        watch(os._Environ, "__iter__", self._listed_variables)
        # This is the one function that each call of `import_module` passes, even for a module that is loaded.
        watch(sys.modules["_frozen_importlib"], "_sanity_check", self._asked_for_module)
        if "linecache" in sys.modules:
            watch(sys.modules["linecache"], "getlines", self._read_lines)
        sys.meta_path.append(self)
        for module in list(sys.modules.values()):
            if path := self._path_of_module(module):
                self.readers[path, OUTSIDE] = None
                self._recorder.steps.record("loader", path).is_for_all = True

    def stop(self) -> None:
        self._patches.undo()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def pause(self, is_paused: bool) -> None:
        if is_paused != self._recorder.steps.is_paused:
            self._recorder.steps.is_paused = is_paused
            self._patches.switch(not is_paused)

    def audited(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if self._recorder.steps.is_paused and (event in LISTING or (event == "open" and not arguments[2] & WRITING)):
            return
        if event == "open":
            self._opened(_text(arguments[0]), arguments[2], frame)
        elif event == "os.mkdir":
            self._made(_text(arguments[0]))
        elif event == "pickle.find_class":
            if path := self._path_of_module(sys.modules.get(arguments[0])):
                self._recorder.use(UNPICKLES.key(f"{path} {arguments[1].partition('.')[0]}"))
        elif event == "import":
            # Only an extension module comes with its file. We cannot see which tests run its code.
            if arguments[1] and (path := self._project.path_of(arguments[1])):
                self.used_by_all(path)
        elif event in LISTING:
            if path := self._project.place_of(_text("." if arguments[0] is None else arguments[0]) or "/"):
                self._note(f"{path}/", Origin(frame, self._project))
        elif event in READING_FROM_C:
            self._opened(_text(arguments[0]), 0, frame)
            if event == "sqlite3.connect":
                self._opened(_text(arguments[0]), os.O_RDWR, frame)
            elif (origin := Origin(frame, self._project)).own and not origin.libraries:
                self._recorder.use(CHILD_PROCESS)  # Like a program, native code may look for files unseen.
        elif not self._recorder.is_at_work:
            self._started(arguments, event == "subprocess.Popen", frame)

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this is asked only for modules that do not exist."""
        try:
            for folder in sys.path if path is None else path:
                if stem := self._project.place_of(f"{folder or '.'}/{fullname.rpartition('.')[2]}"):
                    origin = Origin(beyond_import(_getframe(1)), self._project)
                    # Libraries try many optional imports, of which none is the project's.
                    if path is not None or not origin.libraries:
                        for missing in (f"{stem}.py", stem):
                            if not self._project.has(missing):
                                self._note_path(missing, origin)
        except Exception:
            self._recorder.missed_something()

    def module_started(self, path: str, frame: FrameType) -> None:
        """Note who loads a module, unless it is an import statement or the runner collecting tests."""
        importer = beyond_import(frame)
        if importer is None or importer.f_code.co_code[importer.f_lasti] == IMPORT_NAME:
            return
        if module_name_of(importer) == "_pytest.config":
            self.readers[path, OUTSIDE] = None
        elif not (origin := Origin(importer, self._project)).is_runner:
            self.readers[path, OUTSIDE] = None
            self._note_readers(path, origin)
            if origin.libraries:
                self._note_users(self._recorder.steps.record("loader", path), origin)

    def used_by_all(self, key: str) -> None:
        if file := self._recorder.use(key):
            self._recorder.steps.record("start-up").ran.add(file.base)

    def _asked_for_module(self, arguments: tuple[Any, ...], _: object, __: object, frame: FrameType) -> None:
        if path := self._path_of_module(sys.modules.get(arguments[0])):
            self.module_started(path, frame)

    def _path_of_module(self, module: object) -> str | None:
        filename = vars(module).get("__file__") if type(module) is type(sys) else None
        return self._project.path_of(filename) if isinstance(filename, str) else None

    def _started(self, arguments: tuple[Any, ...], has_folder: bool, frame: FrameType) -> None:
        origin = Origin(frame, self._project)
        if not (origin.own or self._recorder.steps.is_testing):
            return
        self.has_started_program = True
        listed = [word for given in arguments[:2] for word in (given if isinstance(given, list | tuple) else [given])]
        words = [part for given in listed for part in _text(given).split()][:MAX_ARGUMENTS]
        folder = _text(arguments[2]) if has_folder and arguments[2] else "."
        if self._project.place_of(folder) or any(self._project.root in word for word in words[2:]):
            self._recorder.use(CHILD_PROCESS)
        if words[:1] != [sys.executable] and not (has_folder and arguments[3] is not None):
            self._recorder.use(keys.ALL_VARIABLES)
        for word in words:
            if path := self._project.path_of(word if word.startswith("/") else f"{folder}/{word}"):
                self._note(keys.EXISTS.key(path) if path.endswith(".py") else path, origin, may_be_kept=False)

    def _looked_for(
        self, arguments: tuple[Any, ...], options: dict[str, Any], result: object, frame: FrameType
    ) -> None:
        asked = "stat"
        while frame.f_globals.get("__name__") in PATH_MODULES and frame.f_back:
            asked, frame = frame.f_code.co_name, frame.f_back
        if options.get("dir_fd") is not None or module_name_of(frame).startswith(
            "_pytest."
        ):  # It makes most of the calls.
            return
        filename, exists = _text(arguments[0] if arguments else options["path"]), result is not RAISED
        if result is False or result is True:  # It asked for a right.
            asked, exists = "access", Real.access(filename, os.F_OK)
        path = self._project.place_of(filename) if filename and not (exists and filename.endswith(".py")) else None
        # Where the answer differs from the scan's, a test has made or removed the path.
        if path and path != "." and exists == self._project.has(path):
            self._note_path(path, origin := Origin(frame, self._project))
            if exists and asked in ("stat", "getsize") and origin.own is frame and self._project.path_of(filename):
                self._note(path, origin)  # Its size is known.

    def _read_variable(self, arguments: tuple[Any, ...], _: object, __: object, frame: FrameType) -> None:
        reader = _beyond_mappings(frame)
        place, name = (object.__hash__(reader.f_code), reader.f_lasti), _text(arguments[1])
        if place != self._listing_variables and (name, place) not in self._read_by_libraries:
            origin = Origin(reader, self._project) if is_lasting_variable(name) else None
            if origin and origin.libraries:  # A library may keep what it has read.
                self._read_by_libraries.add((name, place))
                self.used_by_all(keys.VARIABLE.key(name))
            elif origin:
                self._note(keys.VARIABLE.key(name), origin)

    def _listed_variables(self, _: object, __: object, ___: object, frame: FrameType) -> None:
        reader = _beyond_mappings(frame)
        self._listing_variables = object.__hash__(reader.f_code), reader.f_lasti
        origin = Origin(reader, self._project)
        if origin.own or self._recorder.steps.is_testing:
            self._note(keys.ALL_VARIABLES, origin, may_be_kept=False)

    def _read_lines(self, arguments: tuple[Any, ...], _: object, __: object, frame: FrameType) -> None:
        if arguments and type(arguments[0]) is str and (path := self._project.path_of(arguments[0])):
            self._note(keys.TEXT.key(path) if path.endswith(".py") else path, Origin(frame, self._project), False)

    def _rendered(self, filename: str) -> None:
        if path := self._project.path_of(filename) if filename else None:
            self._recorder.use(path)

    def _opened(self, filename: str, flags: int, frame: FrameType) -> None:
        if not filename:
            return
        project = self._project
        if filename.endswith(".pyc"):
            self.opened.add(project.path_of(source_of(filename)) or "")
            return
        path = project.path_of(filename)
        if self._recorder.steps.is_testing and not self._recorder.is_at_work:
            self._note_left_file(filename, flags, frame)
        if path is None:
            if flags & WRITING:
                self._made(filename)
            elif (missing := project.place_of(filename)) and not project.has(missing):
                self._note_path(missing, Origin(frame, project))
            return
        self.opened.add(path)
        key = keys.TEXT.key(path) if path.endswith(".py") else path
        if self._recorder.is_at_work:
            return
        if flags & WRITING:
            # The event comes before the opening, so this is the content from before any test wrote to it.
            if key == path and key not in self.written:
                self._recorder.use(key, False)
            self.written[key] = None
            return
        origin = Origin(frame, project)
        if origin.is_runner and key == path and self._recorder.steps.loading == "collection":
            self._recorder.use(key)
        elif origin.libraries:
            is_covered = self._templates.cover(module_name_of(origin.libraries[0]))
            self._note(key, origin, not is_covered and key == path and not self._is_asked_for(path, origin))
        else:
            self._note(key, origin)

    def _note_left_file(self, filename: str, flags: int, frame: FrameType) -> None:
        """A database or a log, which is opened without being emptied, would tie all tests to each other."""
        if flags & os.O_TRUNC or (not flags & WRITING and filename in self.left_files):
            origin = Origin(frame, self._project)
            if origin.own and not origin.libraries:
                (self.left_files.note_writing if flags & WRITING else self.left_files.note_reading)(filename)

    def _made(self, filename: str) -> None:
        if filename and (path := self._project.place_of(filename)) and not self._project.has(path):
            self.written[keys.EXISTS.key(path)] = None

    def _is_asked_for(self, path: str, origin: Origin) -> bool:
        """Whether the file is named after the test, or the project gave its very path to the library."""
        if self.test and path.rpartition("/")[2].startswith((f"{self.test}.", f"{self.test}[")):
            return True
        given = list(origin.libraries[-1].f_locals.values()) if origin.own and self._recorder.steps.is_testing else []
        names = (value for value in given if type(value) is str or type(value).__module__ in PATH_MODULES)
        return any(self._project.path_of(_text(name)) == path for name in names if _text(name).endswith(path[-4:]))

    def _note_path(self, path: str, origin: Origin) -> None:
        if path in self._paths or len(self._paths) < MAX_PATHS:
            if self._note(keys.EXISTS.key(path), origin):
                self._paths.add(path)
        elif origin.concerns_tests:
            self._recorder.use(CHILD_PROCESS)  # Such a test is affected by every file that comes or goes.

    def _note(self, key: str, origin: Origin, may_be_kept: bool = True) -> bool:
        file = self._recorder.use(key) if origin.concerns_tests else None
        if file:
            self._note_readers(key, origin)
            if may_be_kept and origin.libraries:
                record = self._recorder.steps.record("kept", key)
                record.ran.add(file.base)
                self._note_users(record, origin)
        return file is not None

    def _note_readers(self, key: str, origin: Origin) -> None:
        if origin.libraries:
            self.readers[key, OUTSIDE] = None
        if origin.own and (path := self._project.path_of(origin.own.f_code.co_filename)):
            unit = self._recorder.unit_at(path, origin.own.f_lineno)
            self.readers.update({(key, unit): None} if unit else {})

    def _note_users(self, record: StepRecord, origin: Origin) -> None:
        """What was read may be kept by the nearest modules of the library, or by any function on the way to those."""
        record.is_for_all |= not self._recorder.steps.is_testing
        # A descriptor keeps its result in the object that it serves, whose code is on the stack too.
        frames = [frame for frame in origin.libraries if frame.f_code.co_name != "__get__" and not record.is_for_all]
        nearest = list(dict.fromkeys(map(module_name_of, frames)))[:NEAREST_MODULES]
        for frame in frames:
            module = module_name_of(frame)
            function = "" if module in nearest else frame.f_code.co_qualname
            name = ENTERED.key(f"{module} {function}".strip())
            if behaviour := self._recorder.use(name):
                record.users.add(behaviour.base)
                self._recorder.watch_library(module, name, function)


def source_of(bytecode: str) -> str:
    folder, _, name = bytecode.replace("\\", "/").rpartition("/")
    return f"{folder.removesuffix('/__pycache__')}/{name.partition('.')[0]}.py"


def imported_name(loader: FrameType | None) -> str:
    """The name of the module that the import machinery is running in this frame."""
    while loader and loader.f_code.co_name != "exec_module":
        loader = loader.f_back
    return str(getattr(loader.f_locals.get("module"), "__name__", "")) if loader else ""


def _beyond_mappings(frame: FrameType) -> FrameType:
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
        frame = frame.f_back
    return frame


def _text(name: Any) -> str:
    """A file's name as text. A descriptor has none."""
    name = name.__fspath__() if hasattr(name, "__fspath__") else name
    return name if isinstance(name, str) else name.decode(errors="surrogateescape") if isinstance(name, bytes) else ""
