"""What is known of one version of a module, in a form that is quick to cache and load.

This module and the recorders also load in the tests' child processes, so they import little.
"""

from __future__ import annotations

import marshal
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

WHOLE_FILE = "<module>"

# Raise this whenever the analysis or the probes change, so that no stale entry or stored outline is used.
ANALYSIS = 21

Lines = dict[int, tuple[int, ...]]
Starts = dict[tuple[int, str], tuple[int, Lines, Lines]]
"""For each code object, by first line and name: its first block, the blocks that each line opens,
and if it can be suspended, the blocks that each line lies in."""
Fills = dict[int, tuple[int, tuple[str, ...], bool, bool, int, str]]
"""For each block at which a function may begin to fill a cache: the function's first block, the names under which
the result may be kept, whether its place outlasts a test, whether Python's own cache keeps it, the number of decorators
if only those might, and its receiver."""

# What parsing or compiling raises for a file that Python itself would refuse, or that is nested too deeply.
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


class Outline:
    """Blocks are numbered from 0 within the file, unit after unit. Block 0 is the unnamed top-level code."""

    def __init__(
        self,
        size: int,
        entries: dict[int, int],
        fills: Fills,
        computing: set[int],
        units: dict[str, tuple[int, int]],
        starts: bytes,
        spans: bytes,
        rows: bytes,
    ) -> None:
        self.size = size
        self.fills = fills
        self.computing = computing
        """The blocks of the units that list attributes or compute their names."""
        self.units = units
        """By name, the first block and the version of each unit."""
        self.entries = entries
        """The unit's entry for each block that can run without it, as in a closure or a generator."""
        self.packed_starts = starts
        self.packed_spans = spans
        self.packed_rows = rows
        self._by_line: dict[int, str] = {}
        self._starts: Starts = {}

    def fields(self) -> tuple[object, ...]:
        return (
            self.size,
            self.entries,
            self.fills,
            self.computing,
            self.units,
            self.packed_starts,
            self.packed_spans,
            self.packed_rows,
        )

    def which(self, code: CodeType) -> object:
        """Tells a function from others of its name in its unit, or is None if it has no block.

        A lambda of a definition changes with that definition.
        """
        if not self._starts:
            self._starts = marshal.loads(self.packed_starts)
        first, version = self.units[self.unit_at(code.co_firstlineno)]
        if code.co_name != "<lambda>":
            start = self._starts.get((code.co_firstlineno, code.co_name))
            return start[0] == first if start else None
        columns = [column for _, _, column, end in code.co_positions() if column and end][:1]
        return columns, "<locals>" in code.co_qualname or version

    def unit_at(self, line: int) -> str:
        if not self._by_line:
            spans: list[tuple[int, int, str]] = marshal.loads(self.packed_spans)
            self._by_line = {number: name for start, stop, name in reversed(spans) for number in range(start, stop)}
        return self._by_line.get(line, WHOLE_FILE)


def source_digest(source: bytes) -> str:
    return f"{ANALYSIS}:{digest(source)}"


def digest(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}{zlib.adler32(content):08x}{len(content):x}"
