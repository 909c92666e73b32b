"""Trouble inside redfirst costs one line of notice, never a test's outcome."""

import os
from collections.abc import Callable
from types import TracebackType

from redfirst.report.text import first_line


class Guard:
    """A context manager that swallows an exception, says so once, and remembers that nothing may be saved."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.tripped = False
        self._notify = notify

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or os.environ.get("REDFIRST_DEBUG"):
            return False
        if not self.tripped:
            self.tripped = True
            cause = first_line(f"{type(error).__name__}: {error}")
            self._notify(f"switched off for this run after {cause}; REDFIRST_DEBUG=1 shows the traceback")
        return True
