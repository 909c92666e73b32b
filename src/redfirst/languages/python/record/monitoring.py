"""The recorder for Python 3.12 and later, on sys.monitoring.

One tool sees each code object start once, to find the project's. A second records only in those.
"""

from __future__ import annotations

import marshal
import opcode
import sys
from sys import _getframe

from redfirst.core.model.signs import DESCRIBES, FINDS_SUBCLASSES, LISTS
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import WHOLE_FILE, Lines, Starts
from redfirst.languages.python.digests import input_digest
from redfirst.languages.python.project import OWN_FOLDER, Project
from redfirst.languages.python.record.origins import RUNNER, Origin, module_name_of
from redfirst.languages.python.record.recorder import Recorder
from redfirst.languages.python.record.reflection import Subjects, reads_descriptions
from redfirst.languages.python.record.templates import ENGINES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType, FrameType
    from typing import Any

    from redfirst.languages.python.record.steps import StepRecord

monitoring: Any = getattr(sys, "monitoring", None)

# 0, 1 and 2 belong to debuggers, coverage and cProfile, and Hypothesis takes 3 when it can.
TOOLS = (4, 5, 3)

# Switching an event off makes it free for the rest of a test, but switching it on again costs
# as much as dozens of events. So a test's first events leave everything switched on.
EVENTS_BEFORE_DISABLE = 1500
# A call counts as several events. Endless recursion then disables its events long before the stack overflows,
# so the RecursionError is raised in the project's code and not in a callback.
MAX_CALLS = 250
EVENTS_PER_CALL = EVENTS_BEFORE_DISABLE // MAX_CALLS

IS_FUNCTION = 1  # CO_OPTIMIZED, which the body of a class lacks.
RESUME = opcode.opmap["RESUME"]
BUILT_IN_FUNCTION, BUILT_IN_METHOD = type(dir), type(str.join)
BY_COMPUTED_NAME = frozenset(map(object.__hash__, (getattr, hasattr, setattr, dir, vars)))


class WatchedCode:
    """A code object, the events that we want of it, and the blocks that they mean."""

    __slots__ = ("calls", "code", "events", "fills", "first", "lines", "on_start", "resumed")

    def __init__(self, code: CodeType, base: int, first: int, leaders: Lines, statements: Lines) -> None:
        events = monitoring.events
        self.code = code
        self.events = events.PY_START | (events.PY_RESUME if statements else 0) | (events.LINE if leaders else 0)
        self.first: tuple[int, ...] = (base + first,)
        self.fills: dict[int, StepRecord] = {}
        """By the line at which each begins."""
        self.on_start: Callable[[FrameType], bool] | None = None
        """Does what is rarely needed, and says whether the event must stay on."""
        self.calls = 0
        self.lines: Lines = {}
        self.resumed: Lines = {}
        """By offset, the blocks in which a generator comes back."""
        wanted = set(leaders.values())
        for start, end, line in code.co_lines() if leaders or statements else ():
            # Of a statement's lines, the first in the bytecode is the first to run, and the rest tell nothing new.
            if line in leaders and leaders[line] in wanted:
                wanted.remove(leaders[line])
                self.lines[line] = tuple([base + block for block in leaders[line]])
            if line in statements:
                blocks = tuple([base + block for block in statements[line]])
                self.resumed.update((at, blocks) for at in range(start, end, 2) if code.co_code[at] == RESUME)


class Monitor(Recorder):
    def __init__(self, project: Project, cache: Cache) -> None:
        super().__init__(project, cache)
        self._finder, self._tool = self.free_tools()[:2]
        self._starts: dict[int, Starts] = {}
        # By address, since equal code objects may be different ones. The entry keeps the object alive.
        self._watched: dict[int, WatchedCode] = {}
        self._disabled: set[WatchedCode] = set()
        self._log: list[int] = []
        self._library_code: dict[str, list[CodeType]] = {}
        """By module, all that has run."""
        self._library_behaviours: dict[str, dict[str, str]] = {}
        self._subjects = Subjects(project)

    @staticmethod
    def free_tools() -> list[int]:
        return [tool for tool in TOOLS if monitoring.get_tool(tool) is None]

    def start(self) -> None:
        super().start()
        monitoring.use_tool_id(self._finder, "redfirst finder")
        monitoring.use_tool_id(self._tool, "redfirst")
        self._listen(self._log.extend)
        monitoring.register_callback(self._finder, monitoring.events.PY_START, self._found)
        monitoring.register_callback(self._finder, monitoring.events.PY_UNWIND, self._left)
        monitoring.register_callback(self._tool, monitoring.events.PY_RETURN, self._returned)
        monitoring.register_callback(self._tool, monitoring.events.CALL, self._calling)
        monitoring.set_events(self._finder, monitoring.events.PY_START | monitoring.events.PY_UNWIND)

    def stop(self) -> None:
        if monitoring.get_tool(self._tool) == "redfirst" and self._finder >= 0:
            super().stop()
            monitoring.set_events(self._finder, 0)
            for watched in list(self._watched.values()):
                monitoring.set_local_events(self._tool, watched.code, 0)
            monitoring.free_tool_id(self._finder)
            monitoring.free_tool_id(self._tool)
            self._finder = -1
            self._disabled.clear()
            self._starts.clear()

    def _take(self) -> set[int]:
        self._enable_again()
        logged = self._log[:]
        del self._log[: len(logged)]  # Another thread may be adding to it.
        hits = self._with_entries(set(logged))
        return hits | super()._take() if self.sink.hits else hits

    def divert(self, marks: memoryview) -> None:
        super().divert(marks)
        self._log.clear()
        for watched in list(self._watched.values()):
            watched.fills = {}
        self._listen(self.mark)
        monitoring.register_callback(self._tool, monitoring.events.PY_START, self._started_in_child)
        self._enable_again()

    def _enable_again(self) -> None:
        set_events, tool, disabled = monitoring.set_local_events, self._tool, self._disabled
        while disabled:
            watched = disabled.pop()
            set_events(tool, watched.code, 0)
            set_events(tool, watched.code, watched.events)
        self._renew()

    def _listen(self, note: Callable[[Iterable[int]], None]) -> None:
        # These run for every event, so all that they need is local. id() would raise an audit event.
        by_address, note_disabled, address, disable = (
            self._watched,
            self._disabled.add,
            object.__hash__,
            monitoring.DISABLE,
        )
        events_left = EVENTS_BEFORE_DISABLE
        begin_fill = self.steps.begin_fill
        latest = WatchedCode(self._listen.__code__, 0, 0, {}, {})

        def renew() -> None:
            nonlocal events_left
            events_left = EVENTS_BEFORE_DISABLE

        def started(code: CodeType, offset: int) -> object:
            nonlocal events_left, latest
            watched = latest = by_address[address(code)]
            stays_on = watched.on_start and watched.on_start(_getframe(1))
            note(watched.first)
            if stays_on:
                return None
            if events_left > 0:
                events_left -= EVENTS_PER_CALL
                return None
            note_disabled(watched)
            return disable

        def resumed(code: CodeType, offset: int) -> object:
            nonlocal events_left, latest
            watched = latest = by_address[address(code)]
            note(watched.resumed.get(offset, ()))
            if events_left > 0:
                events_left -= EVENTS_PER_CALL
                return None
            note_disabled(watched)
            return disable

        def line(code: CodeType, number: int) -> object:
            nonlocal events_left, latest
            watched = latest
            if watched.code is not code:
                watched = latest = by_address[address(code)]
            if blocks := watched.lines.get(number):
                is_filling = number in watched.fills and begin_fill(watched.fills[number], _getframe(1))
                note(blocks)
                if is_filling:
                    return None
                if events_left > 0:
                    events_left -= 1
                    return None
                note_disabled(watched)
            return disable

        self._renew = renew
        events = monitoring.events
        for event, callback in ((events.PY_START, started), (events.PY_RESUME, resumed), (events.LINE, line)):
            monitoring.register_callback(self._tool, event, callback)

    def _returned(self, code: CodeType, offset: int, value: object) -> object:
        if self.steps.filling:
            self.steps.note_result(frame := _getframe(1), value)
            self.steps.end_fill(frame)
            return None
        self._disabled.add(self._watched[object.__hash__(code)])
        return monitoring.DISABLE

    def _left(self, code: CodeType, offset: int, error: BaseException) -> None:
        if self.steps.filling:
            self.steps.end_fill(_getframe(1))

    def _started_in_child(self, code: CodeType, offset: int) -> object:
        """A child may serve many tests, and its parent clears the marks after each one.

        So if this function's mark is clear, a new test has begun, and the events must be switched on again.
        """
        watched = self._watched[object.__hash__(code)]
        if not watched.first:
            return monitoring.DISABLE
        if not self.sink.hits[watched.first[0]]:
            watched.calls = 0
            self._enable_again()
            self.mark(watched.first)
            if self.is_broken:
                self.missed_something()
        watched.calls += 1
        if watched.calls < MAX_CALLS:
            return None
        self._disabled.add(watched)
        return monitoring.DISABLE

    def _found(self, code: CodeType, offset: int) -> object:
        try:
            if code.co_filename.endswith(".py") and (path := self.project.path_of(code.co_filename)):
                self._watch(path, code, _getframe(1))
            elif code.co_flags & IS_FUNCTION and not code.co_filename.startswith(("<", OWN_FOLDER)):
                self._found_in_library(code, _getframe(1))
        except Exception:  # It would surface in the code that was starting.
            self.lost_track()
        return monitoring.DISABLE

    def _found_in_library(self, code: CodeType, frame: FrameType) -> None:
        module = module_name_of(frame)
        if module.startswith(RUNNER) or self.is_diverted:
            return
        self._library_code.setdefault(module, []).append(code)
        for behaviour, function in self._library_behaviours.get(module, {}).items():
            if function in ("", code.co_qualname):
                self.mark(self._watch_part(code, behaviour).first)
        if reads_descriptions(code, module):
            self._watch_part(code, "").on_start = self._describing
            self._describing(frame)
        # What a template engine looks up stands in the templates.
        if ("dir" in code.co_names or "__subclasses__" in code.co_names) and not module.startswith(ENGINES):
            watched = self._watch_part(code, "")
            watched.events |= monitoring.events.CALL
            monitoring.set_local_events(self._tool, code, watched.events)

    def _describing(self, frame: FrameType) -> bool:
        if self.steps.is_paused:
            return False
        try:
            if self.steps.is_testing and Origin(frame, self.project).concerns_tests:
                self.mark([self._block_of(DESCRIBES.key(name)) for name in self._subjects.given_to(frame)])
        except Exception:
            self.missed_something()
        return True

    def _calling(self, code: CodeType, offset: int, function: Any, first: Any) -> object:
        is_listing = object.__hash__(function) in BY_COMPUTED_NAME
        is_built_in = type(function) is BUILT_IN_FUNCTION or type(function) is BUILT_IN_METHOD
        if not is_listing and not (is_built_in and function.__name__ == "__subclasses__"):
            return monitoring.DISABLE
        if self.steps.is_paused:
            self._disabled.add(self._watched[object.__hash__(code)])
            return monitoring.DISABLE
        try:
            if is_listing and self.steps.is_testing and not self.is_diverted:
                self.mark([self._block_of(LISTS.key(name)) for name in self._subjects.of(first)])
            elif not is_listing and any(
                map(self._subjects.of, type.__subclasses__(getattr(function, "__self__", first)))
            ):
                self.mark([self._block_of(FINDS_SUBCLASSES)])
        except Exception:
            self.missed_something()
        return None

    def watch_library(self, module: str, behaviour: str, function: str = "") -> None:
        if behaviour not in (behaviours := self._library_behaviours.setdefault(module, {})):
            behaviours[behaviour] = function
            for code in [code for code in self._library_code.get(module, ()) if function in ("", code.co_qualname)]:
                self._disabled.add(self._watch_part(code, behaviour))

    def _watch_part(self, code: CodeType, behaviour: str) -> WatchedCode:
        if (watched := self._watched.get(object.__hash__(code))) is None:
            watched = self._watched[object.__hash__(code)] = WatchedCode(code, 0, 0, {}, {})
            watched.first = ()
            monitoring.set_local_events(self._tool, code, watched.events)
        watched.first += (self._block_of(behaviour),) if behaviour else ()
        return watched

    def _block_of(self, behaviour: str) -> int:
        return (self.latest(behaviour) or self.register(behaviour, input_digest(self.project, behaviour), None)).base

    def _watch(self, path: str, code: CodeType, frame: FrameType) -> None:
        is_module = code.co_name == WHOLE_FILE
        file = (None if is_module else self.latest(path)) or self.load(path, code.co_filename)
        if file is None or file.outline is None:
            return
        base = file.base
        if is_module:
            self.mark((base,))
            return
        if not code.co_flags & IS_FUNCTION:
            return
        if base not in self._starts:
            self._starts[base] = marshal.loads(file.outline.packed_starts)
        if start := self._starts[base].get((code.co_firstlineno, code.co_name)):
            first, leaders, statements = start
            fills = file.outline.fills
            has_fills = code.co_name != "<lambda>" and any(fill[0] == first for fill in fills.values())
            watched = WatchedCode(code, base, first, leaders if self.blocks or has_fills else {}, statements)
            self._watched[object.__hash__(code)] = watched
            watched.events |= monitoring.events.CALL if first in file.outline.computing else 0
            if has_fills and not self.is_diverted:
                watched.events |= monitoring.events.PY_RETURN
                for line, blocks in watched.lines.items():
                    watched.fills.update((line, self.fill_at(file, b - base)) for b in blocks if b - base in fills)
                if first in fills:
                    record = self.fill_at(file, first)
                    watched.on_start = lambda frame: self.steps.begin_fill(record, frame)
                    watched.on_start(frame)
            self.mark(watched.first)
            monitoring.set_local_events(self._tool, code, watched.events)
