"""Follow one JVM's tests through the agent's events, and settle each test's outcome."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyroaring import BitMap

from redfirst.core.model.suite import Outcome

EXITED = "the JVM ended in the middle of it: System.exit, a crash or a timeout"

Stack = Sequence[tuple[str, str, int]]
"""Class, method and line, innermost first."""


class Thrown(NamedTuple):
    message: str
    stack: Stack = ()
    error: bool = True


@dataclass(slots=True, eq=False)
class Frame:
    """One run of a test, or of a scope around tests: an engine, a suite or a class."""

    name: str
    parent: "Frame | None"
    module: str
    is_test: bool = True
    variant: str = ""
    waiting: dict[str, None] = field(default_factory=dict)
    """The tests of a scope that have not begun."""
    last_test: "Frame | None" = None
    seconds: float | None = None
    hits: BitMap | None = None
    """None if it never ran, or the JVM died before saying. All runs of one test share theirs."""
    skipped: bool = False
    thrown: Thrown | None = None
    fixture: str = ""
    path: tuple["Frame", ...] = ()
    """For a scope, those around it and then itself."""

    def scopes(self) -> tuple["Frame", ...]:
        """Outermost first."""
        return self.parent.path if self.parent else ()


class Events:
    def __init__(self, on_failure: Callable[[Frame], None] = lambda _: None) -> None:
        self.module = ""
        self.tests: list[Frame] = []
        """In the order in which they began."""
        self.scopes: list[Frame] = []
        self.open: dict[int, Frame] = {}
        self.overlapped = False
        self.latest = time.monotonic()
        """When a test or a scope last began or ended."""
        self._on_failure = on_failure
        self._hits: dict[tuple[str, str], BitMap] = {}
        self._handlers: dict[str, Callable[..., None]] = {
            "scope": self._scope,
            "test": self._test,
            "skipped": self._skipped,
            "failure": self._failure,
            "end": self._end,
        }

    def receive(self, operation: str, fields: dict[str, Any]) -> None:
        self.latest = time.monotonic()
        if operation in self._handlers:
            self._handlers[operation](**fields)

    def running(self) -> list[Frame]:
        """The innermost frames that have begun and not ended."""
        parents = {frame.parent for frame in self.open.values()}
        return [frame for frame in self.open.values() if frame not in parents]

    def close(self, message: str | None) -> list[Frame]:
        """Fail with `message` what was running when the JVM ended, or forget it. Returns those frames."""
        cut_short = self.running()
        for frame in cut_short:
            if message is None or not (frame.is_test or frame.name):
                self.tests = [test for test in self.tests if test is not frame]
            else:
                self._fail(frame, Thrown(message))
        self.open.clear()
        return cut_short

    def _scope(self, number: int, parent: int, name: str, tests: list[str]) -> None:
        frame = Frame(name, self.open.get(parent), self.module, False, waiting=dict.fromkeys(tests))
        frame.path = (*frame.scopes(), frame)
        self.open[number] = frame
        self.scopes.append(frame)

    def _test(self, number: int, parent: int, name: str, variant: str) -> None:
        self.overlapped |= any(frame.is_test for frame in self.open.values())
        frame = Frame(sys.intern(name), self.open.get(parent), self.module, variant=sys.intern(variant))
        self.open[number] = self._add(frame)

    def _skipped(self, name: str) -> None:
        self._add(Frame(name, None, self.module, skipped=True))

    def _add(self, test: Frame) -> Frame:
        self.tests.append(test)
        for scope in test.scopes() or self.open.values():
            scope.waiting.pop(test.name, None)
            scope.last_test = test if test.parent else scope.last_test
        return test

    def _failure(self, number: int, failure: dict[str, Any]) -> None:
        self._fail(self.open[number], Thrown(**failure))

    def _fail(self, frame: Frame, thrown: Thrown) -> None:
        for test in [frame] if frame.is_test else self._victims(frame):
            test.thrown = test.thrown or thrown
            self._on_failure(test)

    def _victims(self, scope: Frame) -> list[Frame]:
        """A set-up that fails takes all its tests with it; a tear-down only the last."""
        if scope.last_test:
            return [scope.last_test]
        fixture = next((frame.name for frame in reversed([*scope.scopes(), scope]) if frame.name), "")
        return [self._unrun(name, scope, fixture=fixture) for name in list(scope.waiting)]

    def _unrun(self, name: str, scope: Frame, skipped: bool = False, fixture: str = "") -> Frame:
        return self._add(Frame(name, scope, self.module, hits=self._hits_of(name), skipped=skipped, fixture=fixture))

    def _hits_of(self, test: str) -> BitMap:
        if (self.module, test) not in self._hits:
            self._hits[self.module, test] = BitMap()
        return self._hits[self.module, test]

    def _end(self, number: int, nanos: int, hits: list[int], skipped: bool, finished: bool) -> None:
        frame = self.open.pop(number) if finished else self.open[number]
        frame.seconds, frame.skipped = nanos / 1e9, skipped
        frame.hits = self._hits_of(frame.name) if frame.is_test else BitMap()
        frame.hits.update(hits)
        if skipped and not frame.last_test:
            for name in list(frame.waiting):
                self._unrun(name, frame, skipped=True)


class Verdict(NamedTuple):
    outcome: Outcome
    seconds: float | None
    failed: Frame | None
    frames: list[Frame]


def verdicts(tests: Sequence[Frame]) -> Iterator[Verdict]:
    """One for each test, over all its sets of parameters and all its reruns."""
    by_name: dict[tuple[str, str], list[Frame]] = {}
    for frame in tests:
        by_name.setdefault((frame.module, frame.name), []).append(frame)
    for frames in by_name.values():
        failed = [frame for frame in frames if frame.thrown]
        lasting = [frame for frame in failed if not _passed_on_rerun(frame, frames)]
        passed: Outcome = "skipped" if all(frame.skipped for frame in frames) else "passed"
        times = [frame.seconds for frame in frames if frame.seconds is not None]
        outcome: Outcome = "failed" if lasting else "flaky" if failed else passed
        yield Verdict(outcome, sum(times) if times else None, next(iter(lasting), None), frames)


def _passed_on_rerun(failed: Frame, frames: list[Frame]) -> bool:
    """A build reruns a failure in the same classes and suites, entered anew."""
    scopes = failed.scopes()
    return any(
        not later.thrown
        and not later.skipped
        and (failed.fixture or later.variant == failed.variant)
        and later.scopes()[:1] != scopes[:1]
        and [scope.name for scope in later.scopes()] == [scope.name for scope in scopes]
        for later in frames[frames.index(failed) + 1 :]
    )
