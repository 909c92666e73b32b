"""Progress on standard error: one changing line on a terminal, and a line now and then in a log."""

import sys
from time import monotonic

from redfirst.report.text import printable

SECONDS_BETWEEN_LOG_LINES = 20


def say(message: str) -> None:
    print(f"redfirst: {printable(message)}", file=sys.stderr, flush=True)


class ProgressLog:
    def __init__(self, title: str, total: int, kept: int) -> None:
        self._title, self._total, self._kept = title, total, kept
        self._done = kept
        self._started = self._shown = monotonic()
        self._terminal = sys.stderr.isatty()

    def __enter__(self) -> "ProgressLog":
        self._show(f" ({self._kept} kept from an earlier run)" if self._kept else "")
        return self

    def advance(self) -> None:
        self._done += 1
        if monotonic() - self._shown > (0.1 if self._terminal else SECONDS_BETWEEN_LOG_LINES):
            pace = (monotonic() - self._started) / (self._done - self._kept)
            self._show(f", about {pace * (self._total - self._done):.0f} s left")

    def __exit__(self, *_: object) -> None:
        self._show(f" in {monotonic() - self._started:.1f} s")
        if self._terminal:
            print(file=sys.stderr)

    def _show(self, remark: str) -> None:
        self._shown = monotonic()
        line = f"redfirst: {printable(self._title)}: {self._done} of {self._total}{remark}"
        sys.stderr.write(f"\r{line}\x1b[K" if self._terminal else f"{line}\n")
        sys.stderr.flush()
