"""The recorder for Python 3.12 and later, on sys.monitoring.

One tool sees each code object start once, to find the project's. A second records only in those.
"""

from __future__ import annotations

import marshal
import sys

from redfirst.python.cache import Cache
from redfirst.python.outline import WHOLE_FILE, Starts
from redfirst.python.project import Project
from redfirst.python.recorder import Recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType
    from typing import Any

monitoring: Any = getattr(sys, "monitoring", None)

# 0, 1 and 2 belong to debuggers, coverage and cProfile, and Hypothesis takes 3 when it can.
TOOLS = (4, 5, 3)

# Switching an event off makes it free for the rest of a test, but switching it on again costs
# about as much as a hundred events. So a test's first events leave everything switched on.
PATIENCE = 1500


class Monitor(Recorder):
    def __init__(self, project: Project, cache: Cache) -> None:
        super().__init__(project, cache)
        self._finder, self._tool = self.free_tools()[:2]
        self._starts: dict[int, Starts] = {}
        # By address, since equal code objects may be different ones. The entry keeps the object alive.
        self._armed: dict[int, tuple[tuple[int], tuple[int], dict[int, tuple[int, ...]], CodeType, int]] = {}
        self._spent: set[int] = set()

    @staticmethod
    def free_tools() -> list[int]:
        return [tool for tool in TOOLS if monitoring.get_tool(tool) is None]

    def start(self) -> None:
        super().start()
        monitoring.use_tool_id(self._finder, "redfirst finder")
        monitoring.use_tool_id(self._tool, "redfirst")
        self._listen()
        monitoring.register_callback(self._finder, monitoring.events.PY_START, self._found)
        monitoring.set_events(self._finder, monitoring.events.PY_START)

    def stop(self) -> None:
        if monitoring.get_tool(self._tool) == "redfirst" and self._finder >= 0:
            super().stop()
            monitoring.set_events(self._finder, 0)
            for *_, code, _ in list(self._armed.values()):
                monitoring.set_local_events(self._tool, code, 0)
            monitoring.free_tool_id(self._finder)
            monitoring.free_tool_id(self._tool)
            self._finder = -1
            self._spent.clear()

    def harvest(self) -> set[int]:
        self._rearm()
        return super().harvest()

    def divert(self, marks: memoryview) -> None:
        super().divert(marks)
        self._listen()
        self._rearm()

    def _rearm(self) -> None:
        set_events, tool, spent = monitoring.set_local_events, self._tool, self._spent
        while spent:
            *_, code, events = self._armed[spent.pop()]
            set_events(tool, code, 0)
            set_events(tool, code, events)
        self._renew()

    def _listen(self) -> None:
        # These run for every event, so all that they need is local. id() would raise an audit event.
        armed, mark, spend, address, disable = (
            self._armed,
            self.mark,
            self._spent.add,
            object.__hash__,
            monitoring.DISABLE,
        )
        patience = PATIENCE

        def renew() -> None:
            nonlocal patience
            patience = PATIENCE

        def started(code: CodeType, offset: int) -> object:
            nonlocal patience
            mark(armed[address(code)][0])
            if patience:
                patience -= 1
                return None
            spend(address(code))
            return disable

        def resumed(code: CodeType, offset: int) -> object:
            mark(armed[address(code)][1])
            spend(address(code))
            return disable

        def line(code: CodeType, number: int) -> object:
            nonlocal patience
            blocks: Iterable[int] | None = armed[address(code)][2].get(number)
            if blocks:
                mark(blocks)
                if patience:
                    patience -= 1
                    return None
                spend(address(code))
            return disable

        self._renew = renew
        events = monitoring.events
        for event, callback in ((events.PY_START, started), (events.PY_RESUME, resumed), (events.LINE, line)):
            monitoring.register_callback(self._tool, event, callback)

    def _found(self, code: CodeType, offset: int) -> object:
        try:
            if code.co_filename.endswith(".py") and (path := self.project.path_of(code.co_filename)):
                self._arm(path, code)
        except Exception:  # It would surface in the code that was starting.
            self.unreadable.add(code.co_filename)
        return monitoring.DISABLE

    def _arm(self, path: str, code: CodeType) -> None:
        is_module = code.co_name == WHOLE_FILE
        file = None if is_module else self.latest(path)
        if file is None and path not in self.unreadable:
            file = self.load(path, code.co_filename)
        if file is None or file.outline is None:
            return
        base = file.base
        if is_module:
            self.mark((base,))
            return
        if base not in self._starts:
            self._starts[base] = marshal.loads(file.outline.packed_starts)
        start = self._starts[base].get((code.co_firstlineno, code.co_name))
        if start:
            first, resumed, lines = start
            events = monitoring.events.PY_START | (monitoring.events.PY_RESUME if resumed >= 0 else 0)
            events |= monitoring.events.LINE if lines and self.blocks else 0
            opened = {number: tuple(base + block for block in blocks) for number, blocks in lines.items()}
            self._armed[object.__hash__(code)] = (base + first,), (base + resumed,), opened, code, events
            self.mark((base + first,))
            monitoring.set_local_events(self._tool, code, events)
