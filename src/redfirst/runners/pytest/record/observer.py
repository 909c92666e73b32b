"""Watches tests where they run: what each runs, how long it takes, and how it ends."""

from collections.abc import Callable, Container, Generator
from typing import Any

import pytest

from redfirst.core.model.suite import Failure, Outcome
from redfirst.languages.python import keys
from redfirst.languages.python.real import Real
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.placement import habits, name_of
from redfirst.runners.pytest.record.failures import Failures
from redfirst.runners.pytest.record.recording import Recording
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.messages import Message
from redfirst.worker.inside.outcomes import Tally


class Interval:
    """A test, or one set-up or tear-down of a shared fixture, without the intervals inside it."""

    def __init__(self) -> None:
        self.hits: tuple[int, ...] = ()
        self.seconds = 0.0


class Observer:
    def __init__(
        self,
        recording: Recording | None,
        failures: Failures,
        guard: Guard,
        deliver: Callable[[Message, pytest.TestReport], None],
    ) -> None:
        self._recording = recording
        self._failures = failures
        self._guard = guard
        self._deliver = deliver
        self._since = Real.clock()
        self._stack = [Interval()]
        self._sent = [0, 0, 0]
        self._shared: list[Any] = []
        self._instances: dict[pytest.FixtureDef[Any], str] = {}
        self._broken: dict[pytest.FixtureDef[Any], BaseException] = {}
        self._item: pytest.Item | None = None
        self._tally = Tally()
        self._fixtures: list[str] = []
        self._is_recorded = True
        self.unrecorded: Container[str] = ()
        """The tests whose record still holds."""

    def stop_recording(self) -> None:
        self._recording = None

    def outside_tests(self) -> Message:
        """The news, with all that ran since the last test counted as run at import."""
        hits = self._close(reopen=True).hits
        news = self._news()
        return {**news, "imported": (*news.get("imported", ()), *hits)}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item, self._fixtures, self._tally = item, [], Tally()
        with self._guard:
            was_recorded, self._is_recorded = (
                self._is_recorded,
                not self.unrecorded or name_of(item) not in self.unrecorded,
            )
            if self._recording and self._recording.recorder.ran_at_import is None:
                self._recording.recorder.ran_at_import = []
            if self._recording and self._is_recorded:
                if not was_recorded:
                    self._close(reopen=True)  # These hits are those of the tests that went unrecorded.
                for habit in habits(item):
                    self._recording.recorder.use(keys.HABIT + habit)
        self._stack[-1].seconds, self._since = 0.0, Real.clock()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        end = None
        if fixturedef.scope != "function":
            with self._guard:
                end = self._begin_shared(fixturedef, request)
        try:
            return (yield)
        except BaseException as error:
            self._broken[fixturedef] = error  # pytest raises this same object for each later user.
            raise
        finally:
            if end:
                end()

    def _begin_shared(self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest) -> Callable[[], None]:
        scope = request.node.nodeid
        key = f"{scope} {fixturedef.baseid} {fixturedef.argname} {getattr(request, 'param_index', 0)}"
        self._instances[fixturedef] = key

        def begin() -> None:
            with self._guard:
                self._flush()
                self._stack.append(Interval())

        def end() -> None:
            with self._guard:
                if len(self._stack) > 1:
                    interval = self._close(reopen=False)
                    self._shared.append((key, scope, interval.hits, interval.seconds))

        def end_set_up() -> None:
            end()
            fixturedef.addfinalizer(begin)

        # Finalizers run last in, first out, so `begin` and `end` enclose the fixture's own.
        fixturedef.addfinalizer(end)
        begin()
        return end_set_up

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[None]") -> None:
        self._tally.called(call)
        if self._instances and call.when == "teardown":
            with self._guard:
                # Those that it declares, of which one may have failed, and those that it asked for as it ran.
                used = {*compat.declared_fixtures(item).values(), *compat.requested_fixtures(item)}
                self._fixtures = [self._instances[fixture] for fixture in used if fixture in self._instances]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with self._guard:
            self._tally.reported(report)
            if report.when == "teardown" and self._item and (outcome := self._tally.outcome):
                self._finish(self._item, outcome, report)

    def _failure(self) -> Failure | None:
        error, report = self._tally.error, self._tally.failed_report
        if error is None:
            return Failure(self._failures.relative(report.longreprtext.strip())) if report else None
        fixtures = (f"{f.baseid}::{f.argname}" for f, raised in self._broken.items() if raised is error)
        return self._failures.describe(error, next(fixtures, ""))

    def _finish(self, item: pytest.Item, outcome: Outcome, report: pytest.TestReport) -> None:
        interval = self._close(reopen=True, with_hits=self._is_recorded)
        message = self._news()
        message["finished"] = {
            "name": name_of(item),
            "outcome": outcome,
            "seconds": interval.seconds,
            "hits": interval.hits if self._recording and self._is_recorded else None,
            "fixtures": self._fixtures,
            "failure": tuple(failure) if (failure := self._failure()) else None,
            "xfailed": self._tally.xfailed,
        }
        self._deliver(message, report)

    def _flush(self, with_hits: bool = True) -> None:
        interval = self._stack[-1]
        interval.seconds += Real.clock() - self._since
        if self._recording and with_hits:
            self._recording.children.collect()
            interval.hits += self._recording.recorder.harvest()
        self._since = Real.clock()

    def _close(self, reopen: bool, with_hits: bool = True) -> Interval:
        self._flush(with_hits)
        interval = self._stack.pop()
        if reopen:
            self._stack.append(Interval())
        return interval

    def _news(self) -> Message:
        message: Message = {}
        if self._shared:
            message["shared"], self._shared = self._shared, []
        recorder = self._recording.recorder if self._recording else None
        if recorder and recorder.ran_at_import:
            message["imported"], recorder.ran_at_import = recorder.ran_at_import, []
        if recorder and (sizes := [len(recorder.loaded), len(recorder.readers), len(recorder.written)]) != self._sent:
            loaded = recorder.loaded[self._sent[0] : sizes[0]]
            message["files"] = [
                (f.path, f.digest, f.base, f.outline.packed_rows if f.outline else None) for f in loaded
            ]
            message["readers"] = list(recorder.readers)[self._sent[1] :]
            message["written"] = list(recorder.written)[self._sent[2] :]
            self._sent = sizes
        return message
