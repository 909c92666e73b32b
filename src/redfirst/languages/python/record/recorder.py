"""What both recorders share: numbering the blocks of loaded files, and of other inputs.

A recorder numbers blocks for its own process. The plugin's `MessageHandler` turns those numbers into the store's ids.
"""

from __future__ import annotations

import _thread
import sys
from sys import _getframe

from redfirst.core.model import keys
from redfirst.core.model.signs import INCOMPLETE
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import UNREADABLE, WHOLE_FILE, Outline, source_digest
from redfirst.languages.python.digests import input_digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read
from redfirst.languages.python.record import inputs, wrappers
from redfirst.languages.python.record.steps import StepRecord, Steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType, FrameType, FunctionType
    from typing import Any, TypeVar

    Result = TypeVar("Result")

MAX_BLOCKS = 1 << 22
# The functions from which Python's loader and pytest's run a module.
IMPORTING = ("_call_with_frames_removed", "exec_module")


class Loaded:
    """A version of a file whose blocks are numbered from `base`. Other inputs have no outline and one block."""

    def __init__(self, path: str, digest: str, base: int, outline: Outline | None) -> None:
        self.path = path
        self.digest = digest
        self.base = base
        self.outline = outline
        self.size = outline.size if outline else 1


class Sink:
    """Takes hits as `sink.hits[block] = 1`. Probed code holds it as a constant, and so needs no global."""

    __slots__ = ("fills", "hits", "results")

    def __init__(self) -> None:
        self.hits: Any = {}
        self.fills: dict[int, Any] = {}
        """By block, what probed code enters as it begins to fill a cache."""
        self.results: Any = {}
        """A cached function returns its result through this, as the default of `get`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A function pickled by value must also run where redfirst is not installed.
        idle = sys.modules["collections"].defaultdict(sys.modules["contextlib"].nullcontext)
        return type, ("Sink", (), {"hits": {}, "fills": idle, "results": {}})


class AtEnd:
    """Kept among a frame's variables, it calls back when the frame ends. Python has no event for an import's end."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def __del__(self) -> None:
        self._callback()


class Recorder:
    def __init__(self, project: Project, cache: Cache) -> None:
        self.project = project
        self.cache = cache
        self.blocks = True
        """False if only the entries of functions are wanted."""
        self.loaded: list[Loaded] = []
        self.steps = Steps(self._take)
        self.inputs = inputs.InputWatcher(project, self)
        self.readers = self.inputs.readers
        self.written = self.inputs.written
        self.sink = Sink()
        self.on_load: Callable[[Loaded], None] = lambda file: None
        self.on_import: Callable[[dict[str, Any]], None] = lambda namespace: None
        """Called when a module of the project has been imported."""
        self.lazy_imports: dict[str, str] = {}
        """By name, the paths of the modules that tests imported, without those that these imported in turn."""
        self.is_broken = False
        self.is_diverted = False
        self._fills: dict[int, StepRecord] = {}
        self._latest: dict[str, Loaded] = {}
        self._entries: dict[int, int] = {}
        self._size = 0
        self._lock = _thread.RLock()
        self._inside: set[int] = set()
        self._incomplete = self.register(INCOMPLETE, input_digest(project, INCOMPLETE), None).base

    def start(self) -> None:
        self.inputs.start()
        _audited.append(self)
        if not _hooked:
            _hooked.append(True)
            sys.addaudithook(_audit)

    def stop(self) -> None:
        if self in _audited:
            _audited.remove(self)
            self.inputs.stop()

    def mark(self, blocks: Iterable[int]) -> None:
        for block in blocks:
            self.sink.hits[block] = 1

    def harvest(self) -> tuple[int, ...]:
        """The blocks hit since the last harvest."""
        hits = self.steps.harvest()
        return (*hits, self._incomplete) if self.is_broken else hits

    def missed_something(self) -> None:
        """An error of ours must not surface in the test, but its record can no longer be trusted."""
        self.mark((self._incomplete,))

    def lost_track(self) -> None:
        """Some code now runs unwatched, so no later record is complete either."""
        self.is_broken = True
        self.missed_something()

    def module_started(self, code: CodeType, caller: FrameType) -> None:
        """What a module computes as it is imported stays for all later tests, which do not run that code."""
        path = self.project.path_of(code.co_filename) if getattr(code, "co_name", "") == WHOLE_FILE else None
        is_import = caller.f_code.co_name in IMPORTING and not self.is_diverted
        if path and is_import:
            module = sys.modules.get(name := inputs.imported_name(caller))
            if self.steps.is_testing and not self.steps.loading and module is not None:
                self.lazy_imports[name] = path
            end = self.steps.begin_loading("import", path)

            def ended() -> None:
                try:
                    self.on_import(vars(module) if type(module) is type(sys) else {})
                    end()
                except Exception:
                    self.lost_track()

            caller.f_locals["redfirst"] = AtEnd(ended)
        self.executed(code, is_import)
        if path:
            self.inputs.module_started(path, caller)

    def fill_at(self, file: Loaded, block: int) -> StepRecord:
        """The record of the fill that begins at this block of a file."""
        if file.base + block not in self._fills:
            assert file.outline
            first, names, is_lasting, is_cache, decorators, receiver = file.outline.fills[block]
            unit = max((start, name) for name, (start, _) in file.outline.units.items() if start <= first)[1]
            record = self._fills[file.base + block] = self.steps.record("fill", f"{file.path}::{unit}")
            record.users.add(file.base + first)
            record.fillers.add(file.base + block)
            record.receivers.add(receiver)
            record.names.update(names)
            record.is_sampled &= not is_lasting
            record.is_for_all |= is_cache
            if decorators:
                record.check = lambda frame: wrappers.need_no_fill(frame, decorators, self.project)
        return self._fills[file.base + block]

    def watch_library(self, module: str, behaviour: str, function: str = "") -> None:
        """From now on, credit this behaviour to each test that enters that module or just that function of it."""

    def _take(self) -> set[int]:
        marks = self.sink.hits
        if type(marks) is not dict:
            return set()  # A fork that runs tests: its parent reads the marks.
        self.sink.hits = {}
        return self._with_entries(set(marks))

    def _with_entries(self, hits: set[int]) -> set[int]:
        if inner := self._entries.keys() & hits:
            hits.update(map(self._entries.__getitem__, inner))
        return hits

    def divert(self, marks: memoryview) -> None:
        """From now on set `marks[block]`, where a parent process reads it."""
        self.sink.hits = marks
        self.is_diverted = True
        self._lock = _thread.RLock()  # A thread that held it did not survive the fork.

    def register(self, path: str, digest: str, outline: Outline | None) -> Loaded:
        with self._lock:
            file = self._latest.get(path)
            if file is None or file.digest != digest:
                file = Loaded(path, digest, self._size, outline)
                if self._size + file.size > MAX_BLOCKS:
                    raise OverflowError(f"this process has loaded over {MAX_BLOCKS} blocks")
                self._latest[path] = file
                self._size += file.size
                self.loaded.append(file)
                if outline:
                    self._entries.update({file.base + b: file.base + e for b, e in outline.entries.items()})
                self.on_load(file)
            return file

    def latest(self, path: str) -> Loaded | None:
        return self._latest.get(path)

    def load(self, path: str, filename: str) -> Loaded | None:
        """Register a file as it is on disk now."""
        if not self._enter():
            return None
        try:
            if self.project.is_excluded(path):
                return None
            if not keys.is_module(path):
                return self.register(path, input_digest(self.project, path), None)
            source = read(filename)
            return self.register(path, source_digest(source), self.cache.outline(filename, source))
        except UNREADABLE:
            self.lost_track()
        except OSError:
            pass
        finally:
            self._leave()
        return None

    def _enter(self) -> bool:
        """False if this thread is already at work for us: what we open and import is not the tests' doing."""
        was_outside = _thread.get_ident() not in self._inside
        self._inside.add(_thread.get_ident())
        return was_outside

    def _leave(self) -> None:
        self._inside.discard(_thread.get_ident())

    def executed(self, code: CodeType, is_import: bool) -> None:
        """A module's code is about to run."""

    def inspected(self, function: FunctionType, reader: FrameType) -> None:
        """Someone is about to read a function's code."""

    @property
    def is_at_work(self) -> bool:
        return _thread.get_ident() in self._inside

    def aside(self, work: Callable[[], Result]) -> Result:
        """Do some work of ours, which is no input of any test."""
        was_outside = self._enter()
        try:
            return work()
        finally:
            if was_outside:
                self._leave()

    def resume(self) -> None:
        """For a fork that was made by work of ours, and that now imports the project's modules."""
        self._inside.clear()

    def use(self, key: str, marks: bool = True) -> Loaded | None:
        """Register an input that is not code, and credit it to the running test. None if it could not be read."""
        if self.is_at_work:
            return None
        file = self._latest.get(key) or (None if key in self.written else self.load(key, ""))
        if file and marks:
            self.mark((file.base,))
        return file

    def unit_at(self, path: str, line: int) -> str:
        file = self._latest.get(path)
        return f"{path}::{file.outline.unit_at(line)}" if file and file.outline else ""


# An audit hook cannot be removed, so there is one for all the recorders of a process.
_audited: list[Recorder] = []
_hooked: list[bool] = []
EVENTS = {"exec", *inputs.EVENTS}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in EVENTS and (event != "object.__getattr__" or arguments[1] == "__code__"):
        caller = _getframe().f_back or _getframe()  # Python runs a script from no frame.
        for recorder in _audited:
            try:
                if event == "exec":
                    recorder.module_started(arguments[0], caller)
                elif event in inputs.EVENTS:
                    recorder.inputs.audited(event, arguments, caller)
                else:
                    recorder.inspected(arguments[0], caller)
            except Exception:
                recorder.missed_something()
