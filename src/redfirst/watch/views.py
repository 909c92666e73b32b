"""How the loop shows itself: as text for a person, or as JSON lines for a program."""

import json
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

from redfirst.core.model.details import Details
from redfirst.core.model.findings import LikelyCause
from redfirst.core.model.suite import FAILED
from redfirst.report import terminal
from redfirst.report.text import counted, printable
from redfirst.watch.stages import Stage
from redfirst.watch.watched_run import WatchedRun

KEYS = "a all, f failures, p prove, o output, Enter affected, q quit"
NOTICE = "redfirst: "
MAX_FAILURES = 5
MAX_TRACE_LINES = 20
MAX_OUTPUT_LINES = 25
RED, GREEN, YELLOW, FAINT = "1;31", "1;32", "1;33", "2"


class View(Protocol):
    def ready(self) -> None: ...
    def asked(self, why: str) -> None:
        """A run is about to begin."""

    def started(self, tests: int) -> None: ...
    def failure(self, test: str, message: str, trace: str, is_new: bool) -> None: ...
    def stage(self, stage: Stage) -> None: ...
    def finished(self, run: WatchedRun, output: str) -> None: ...
    def sweeping(self) -> None:
        """A process of the sweep is about to begin."""

    def swept(self, run: WatchedRun) -> None: ...
    def text(self, lines: Iterable[str]) -> None:
        """Notices, proofs, and output that was asked for."""


class TextView:
    def __init__(self, has_keys: bool) -> None:
        self._has_keys = has_keys
        self._has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._asked = 0.0
        self._failures: Counter[bool] = Counter()
        """The new and the known are counted apart, so that known failures cannot crowd out a new one."""

    def ready(self) -> None:
        self._line(f"watching for saves: {KEYS}" if self._has_keys else "watching for saves", FAINT)

    def asked(self, why: str) -> None:
        self._asked, self._failures = time.monotonic(), Counter()
        self._line(f"\n{time.strftime('%H:%M:%S')}  {printable(why)}")

    def started(self, tests: int) -> None:
        """The run's own headline says how many."""

    def failure(self, test: str, message: str, trace: str, is_new: bool) -> None:
        is_first = not self._failures[True] and (is_new or not self._failures[False])
        self._failures[is_new] += 1
        if self._failures[is_new] <= MAX_FAILURES:
            self._line(f"{'FAILED' if is_new else 'still failing'} after {self._elapsed()}  {printable(test)}", RED)
        elif self._failures[is_new] == MAX_FAILURES + 1:
            self._line(f"more tests {'fail' if is_new else 'still fail'}; the summary will count them", RED)
        if is_first:
            self.text(f"    {line}" for line in _last_lines(trace or message, MAX_TRACE_LINES))

    def stage(self, stage: Stage) -> None:
        self._line(f"{_stage_line(stage)} ({self._elapsed()})", RED if stage.failed else GREEN)

    def sweeping(self) -> None:
        self._asked, self._failures = time.monotonic(), Counter()

    def swept(self, run: WatchedRun) -> None:
        if run.run and run.failed and run.has_result:
            self.text(terminal.summary(run.run, shutil.get_terminal_size().columns, run.details))
        if run.trouble:
            self._line(f"the sweep is INCOMPLETE: {run.trouble}", YELLOW)
        else:
            tests = f"the {counted(run.tests or 0, 'test')} that had been left out, while you were idle"
            self._line(_stage_line(Stage(tests, _failed(run), run.skipped)), RED if _failed(run) else GREEN)

    def finished(self, run: WatchedRun, output: str) -> None:
        if run.is_cancelled:
            self._line("cancelled", YELLOW)
            return
        if run.trouble and not (run.failed and run.has_result):
            told = "\n".join(line for line in output.splitlines() if not line.startswith(NOTICE))
            self.text(f"    {line}" for line in _last_lines(told, MAX_OUTPUT_LINES))
        if run.run and run.has_result and (run.run.causes or not run.trouble):
            # The headline has counted the tests left out, and the next line says what went wrong.
            lines = terminal.summary(replace(run.run, skipped=0), shutil.get_terminal_size().columns, run.details)
            self.text(line for line in lines if line != NOTICE + run.trouble)
        if run.trouble:
            self._line(f"INCOMPLETE after {self._elapsed()}: {run.trouble}", YELLOW)
        elif _failed(run) and run.state == "failed":
            self._line(f"{_failed(run)} of {counted(_ran(run), 'test')} failed in {self._elapsed()}", RED)
        else:
            ran = f"ran {counted(_ran(run), 'test')} in {self._elapsed()}, and none failed"
            self._line(ran if _ran(run) else "no test to run", GREEN if run.state == "passed" else YELLOW)

    def text(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._line(printable(line.expandtabs(4)))

    def _elapsed(self) -> str:
        return f"{time.monotonic() - self._asked:.1f} s"

    def _line(self, text: str, colour: str = "") -> None:
        print(f"\x1b[{colour}m{text}\x1b[0m" if colour and self._has_colour else text, flush=True)


class JsonView:
    """Standard output holds nothing but events. Text goes to standard error."""

    def __init__(self, describe: Callable[[LikelyCause, Details], object]) -> None:
        self._describe = describe

    def ready(self) -> None:
        self._event("ready")

    def asked(self, why: str) -> None:
        """`started` follows when the number of tests is known."""

    def started(self, tests: int) -> None:
        self._event("started", tests=tests)

    def failure(self, test: str, message: str, trace: str, is_new: bool) -> None:
        self._event("failure", test=test, message=message, new=is_new)

    def finished(self, run: WatchedRun, output: str) -> None:
        if run.tests is None:
            if run.is_cancelled:
                return
            self.started(0)
        more: dict[str, object] = {"cancelled": run.is_cancelled}
        if run.trouble:
            more.update(message=run.trouble, output="\n".join(_last_lines(output, MAX_OUTPUT_LINES)))
        self._event("finished", state=run.state, causes=self._causes(run), **more)

    def stage(self, stage: Stage) -> None:
        self.text([_stage_line(stage)])

    def sweeping(self) -> None:
        """A sweep has no `started`."""

    def swept(self, run: WatchedRun) -> None:
        more = {"message": run.trouble} if run.trouble else {}
        self._event("swept", state=run.state, tests=run.tests, causes=self._causes(run), **more)

    def _causes(self, run: WatchedRun) -> list[object]:
        found = run.run.causes if run.run and not run.is_cancelled else []
        return [self._describe(cause, run.details) for cause in found]

    def text(self, lines: Iterable[str]) -> None:
        for line in lines:
            print(printable(line.expandtabs(4)), file=sys.stderr, flush=True)

    def _event(self, name: str, **fields: object) -> None:
        print(json.dumps({"event": name, **fields}), flush=True)


def _stage_line(stage: Stage) -> str:
    line = f"FAILED    {stage.failed} of {stage.tests}" if stage.failed else f"passed    {stage.tests}"
    return f"{line}, with {stage.skipped} skipped" if stage.skipped else line


def _failed(run: WatchedRun) -> int:
    """Without the tests that failed only through the order."""
    return list(run.run.outcomes.values()).count(FAILED) if run.run else len(run.failed)


def _ran(run: WatchedRun) -> int:
    return len(run.run.outcomes) if run.run else run.tests or 0


def _last_lines(text: str, count: int) -> list[str]:
    return text.strip("\n").splitlines()[-count:]
