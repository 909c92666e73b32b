"""Watches tests where they run: what each runs, how long it takes, and how it ends."""

from collections.abc import Callable, Container, Generator, Iterable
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
        self.altered_in_fixtures: set[str] = set()
        self._altered_early: set[str] = set()
        self._shared: list[Any] = []
        self._instances: dict[pytest.FixtureDef[Any], str] = {}
        self._resting_on: dict[str, list[str]] = {}
        """For a shared fixture, the others that it may have asked for as it was set up."""
        self._broken: dict[pytest.FixtureDef[Any], BaseException] = {}
        self._item: pytest.Item | None = None
        self._tally = Tally()
        self._fixtures: list[str] = []
        self._is_recorded = True
        self.unrecorded: Container[str] = ()
        """The tests whose record still holds."""
        self.holders: Callable[[], Iterable[str]] = tuple
        """Gives the modules of libraries whose entering is to be recorded."""

    def outside_tests(self) -> Message:
        """The news. What ran since the last test, and in no import or collection, is part of the start-up."""
        hits = self._close(reopen=True).hits
        if not self._recording:
            return self._news()
        self._recording.recorder.steps.draft("start-up").ran.update(hits)
        return {**self._news(), "libraries": self._recording.libraries()}

    def altered(self) -> Message:
        """What the tests have altered since this was last asked."""
        found = self._recording.watchers.altered() if self._recording else set()
        return {"altered": sorted(found | self.altered_in_fixtures | self._altered_early)}

    def after_tests(self) -> Message:
        """The last news. Nothing is recorded after it."""
        message = self.altered() | self._recording.last_news() if self._recording else Message()
        self._recording = None
        return message

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        end = None
        with self._guard:
            if self._recording and not isinstance(collector, pytest.Session | pytest.Directory):
                self._altered_early |= self._recording.watchers.altered_before_collecting()
                end = self._recording.recorder.steps.begin_loading("collection", collector.nodeid.partition("::")[0])
        try:
            return (yield)
        finally:
            if end:
                end()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item, self._fixtures, self._tally = item, [], Tally()
        with self._guard:
            if self._recording:
                self._begin(item, self._recording)
        self._stack[-1].seconds, self._since = 0.0, Real.clock()
        try:
            return (yield)
        finally:
            if self._recording:
                self._recording.recorder.steps.is_testing = False
                self._pause_if_unrecorded()

    def _begin(self, item: pytest.Item, recording: Recording) -> None:
        recorder = recording.recorder
        was_recorded, self._is_recorded = self._is_recorded, name_of(item) not in self.unrecorded
        if was_recorded or self._is_recorded:
            recording.watchers.begin(self.holders())
        recorder.steps.is_testing, recorder.inputs.test = True, getattr(item, "originalname", item.name)
        self._pause_if_unrecorded()
        if self._is_recorded:
            if not was_recorded:
                recording.watchers.forget_growth()
                self._close(reopen=True)  # These hits are those of the tests that went unrecorded.
            for habit in habits(item):
                recorder.use(keys.HABIT + habit)
            if item.path.suffix != ".py" and (path := recorder.project.path_of(str(item.path))):
                recorder.use(path)

    def _pause_if_unrecorded(self) -> None:
        """A shared fixture is always recorded, since a later test may use it."""
        if self._recording:
            recorder = self._recording.recorder
            recorder.inputs.pause(recorder.steps.is_testing and not self._is_recorded and len(self._stack) == 1)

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
            value = yield
        except BaseException as error:
            self._broken[fixturedef] = error  # pytest raises this same object for each later user.
            raise
        finally:
            if end:
                end()
        if end and self._recording:
            with self._guard:
                release = self._recording.watchers.watch_shared(fixturedef.argname, value)
                fixturedef.addfinalizer(lambda: self.altered_in_fixtures.update(release()))
        return value

    def _begin_shared(self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest) -> Callable[[], None]:
        scope = request.node.nodeid
        key = f"{scope} {fixturedef.baseid} {fixturedef.argname} {getattr(request, 'param_index', 0)}"
        self._instances[fixturedef] = key

        def begin() -> None:
            with self._guard:
                self._flush()
                self._stack.append(Interval())
                self._pause_if_unrecorded()

        def end() -> None:
            with self._guard:
                if len(self._stack) > 1:
                    interval = self._close(reopen=False)
                    self._shared.append((key, scope, interval.hits, interval.seconds))
                    self._pause_if_unrecorded()

        def end_set_up() -> None:
            end()
            fixturedef.addfinalizer(begin)
            if "request" in fixturedef.argnames:  # It may have asked for any of those that are up.
                with self._guard:
                    others = (self._instances.get(other) for other in compat.requested_fixtures(request))
                    self._resting_on[key] = self._with_bases(filter(None, others))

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
                self._fixtures = self._with_bases(filter(None, map(self._instances.get, used)))

    def _with_bases(self, fixtures: Iterable[str]) -> list[str]:
        return list({key for fixture in fixtures for key in (fixture, *self._resting_on.get(fixture, ()))})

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
            interval.hits += self._recording.watchers.harvest()
        self._since = Real.clock()

    def _close(self, reopen: bool, with_hits: bool = True) -> Interval:
        self._flush(with_hits)
        interval = self._stack.pop()
        if reopen:
            self._stack.append(Interval())
        return interval

    def _news(self) -> Message:
        message = self._recording.news() if self._recording else Message()
        if self._shared:
            message["shared"], self._shared = self._shared, []
        return message
