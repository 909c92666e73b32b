"""One line of progress for long work, shown only on a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from redfirst.core.progress import Progress, silent

QUIET_SECONDS = 0.5
SECONDS_PER_FRAME = 0.1
BAR = 24


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Quick work shows nothing, and the line is wiped at the end."""
    due = time.monotonic() + QUIET_SECONDS
    width = 0

    def show(task: str, done: int, total: int) -> None:
        nonlocal due, width
        if time.monotonic() >= due:
            due = time.monotonic() + SECONDS_PER_FRAME
            share = min(done / total, 1) if total else 0
            line = f"{task} [{'#' * round(share * BAR):.<{BAR}}] {share:.0%}" if total else f"{task}..."
            print(f"\r{line:<{width}}", end="", file=sys.stderr, flush=True)
            width = len(line)

    try:
        yield show if sys.stderr.isatty() else silent
    finally:
        if width:
            print(f"\r{'':<{width}}\r", end="", file=sys.stderr, flush=True)
