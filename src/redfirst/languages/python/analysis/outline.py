"""What is known of one version of a module, in a form that is quick to cache and load.

This module and the recorders also load in the tests' child processes, so they import little.
"""

from __future__ import annotations

import marshal
import zlib

WHOLE_FILE = "<module>"

# Raise this whenever the analysis or the probes change, so that no stale entry or stored outline is used.
ANALYSIS = 5

Lines = dict[int, tuple[int, ...]]
Starts = dict[tuple[int, str], tuple[int, Lines, Lines]]
"""For each code object, by first line and name: its first block, the blocks that each line opens,
and if it can be suspended, the blocks that each line lies in."""

# What parsing or compiling raises for a file that Python itself would refuse, or that is nested too deeply.
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


class Outline:
    """Blocks are numbered from 0 within the file, unit after unit. Block 0 is the unnamed top-level code."""

    def __init__(self, size: int, entries: dict[int, int], starts: bytes, spans: bytes, rows: bytes) -> None:
        self.size = size
        self.entries = entries
        """The unit's entry for each block that can run without it, as in a closure or a generator."""
        self.packed_starts = starts
        self.packed_spans = spans
        self.packed_rows = rows
        self._units: dict[int, str] = {}

    def fields(self) -> tuple[int, dict[int, int], bytes, bytes, bytes]:
        return self.size, self.entries, self.packed_starts, self.packed_spans, self.packed_rows

    def unit_at(self, line: int) -> str:
        if not self._units:
            spans: list[tuple[int, int, str]] = marshal.loads(self.packed_spans)
            self._units = {number: name for start, stop, name in reversed(spans) for number in range(start, stop)}
        return self._units.get(line, WHOLE_FILE)


def source_digest(source: bytes) -> str:
    return f"{ANALYSIS}:{digest(source)}"


def text_mark(word: str) -> str:
    """How a word of a string stands among a unit's uses. It is a hash, because the store holds no source text."""
    return f"#{zlib.crc32(word.encode(errors='replace')):08x}"


def digest(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}{zlib.adler32(content):08x}{len(content):x}"
