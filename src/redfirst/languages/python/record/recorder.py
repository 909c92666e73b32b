"""What both recorders share: numbering the blocks of loaded files, and of other inputs.

A recorder numbers blocks for its own process. The plugin's `MessageHandler` turns those numbers into the store's ids.
"""

from __future__ import annotations

import _thread
import sys

from redfirst.languages.python import keys
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import UNREADABLE, Outline, source_digest
from redfirst.languages.python.digests import input_digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read
from redfirst.languages.python.record import inputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType, FrameType, FunctionType
    from typing import Any

MAX_BLOCKS = 1 << 22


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

    __slots__ = ("hits",)

    def __init__(self) -> None:
        self.hits: Any = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A function pickled by value must also run where redfirst is not installed.
        return type, ("Sink", (), {"hits": {}})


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
        self.inputs = inputs.InputWatcher(project, self.use, self._unit_at)
        self.readers = self.inputs.readers
        self.written = self.inputs.written
        self.unreadable: set[str] = set()
        self.sink = Sink()
        self.on_load: Callable[[Loaded], None] = lambda file: None
        self.ran_at_import: list[int] | None = None
        """Once this is a list, it gets the hits of each import of a project module, besides the harvest."""
        self._import: object = None
        """Stands for the outermost import that is under way."""
        self._taken: tuple[int, ...] = ()
        self._latest: dict[str, Loaded] = {}
        self._entries: dict[int, int] = {}
        self._size = 0
        self._lock = _thread.RLock()
        self._inside: set[int] = set()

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
        self._end_import(self._import)
        taken, self._taken = self._taken, ()
        return taken + self._take()

    def begin_import(self, code: CodeType, caller: FrameType) -> None:
        """What a module computes as a test imports it stays for later tests, which do not run that code."""
        is_import = caller.f_code.co_name == "_call_with_frames_removed"
        if is_import and self._import is None and self.project.path_of(code.co_filename):
            self._taken += self._take()
            token = self._import = object()
            caller.f_locals["redfirst"] = AtEnd(lambda: self._end_import(token))

    def _end_import(self, token: object) -> None:
        if token is not None and token is self._import and self.ran_at_import is not None:
            self._import = None
            hits = self._take()
            self.ran_at_import += hits
            self._taken += hits

    def _take(self) -> tuple[int, ...]:
        hits = self.sink.hits
        if type(hits) is not dict:
            return ()  # A fork that runs tests: its parent reads the marks.
        self.sink.hits = {}
        for block in self._entries.keys() & hits.keys():
            hits[self._entries[block]] = 1
        return tuple(hits)

    def divert(self, marks: memoryview) -> None:
        """From now on set `marks[block]`, where a parent process reads it."""
        self.sink.hits = marks
        self.ran_at_import = self._import = None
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
            self.unreadable.add(path)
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

    def executed(self, code: CodeType) -> None:
        """A module's code is about to run."""

    def inspected(self, function: FunctionType, reader: FrameType) -> None:
        """Someone is about to read a function's code."""

    def use(self, key: str, marks: bool = True) -> bool:
        """Register an input that is not code, and credit it to the running test. Returns whether it could be read."""
        if _thread.get_ident() in self._inside:
            return False
        file = self._latest.get(key) or (None if key in self.written else self.load(key, ""))
        if file and marks:
            self.mark((file.base,))
        return file is not None

    def _unit_at(self, path: str, line: int) -> str:
        file = self._latest.get(path)
        return f"{path}::{file.outline.unit_at(line)}" if file and file.outline else ""


# An audit hook cannot be removed, so there is one for all the recorders of a process.
_audited: list[Recorder] = []
_hooked: list[bool] = []
EVENTS = {"exec", *inputs.EVENTS}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in EVENTS and (event != "object.__getattr__" or arguments[1] == "__code__"):
        for recorder in _audited:
            try:
                if event == "exec":
                    if recorder.ran_at_import is not None:
                        recorder.begin_import(arguments[0], sys._getframe(1))
                    recorder.executed(arguments[0])
                    recorder.inputs.module_started(arguments[0], sys._getframe(1))
                elif event in inputs.EVENTS:
                    recorder.inputs.audited(event, arguments, sys._getframe(1))
                else:
                    recorder.inspected(arguments[0], sys._getframe(1))
            except Exception:  # It would surface in the test that opened the file.
                continue
