"""Tells an `Observer` of pytest's tests and shared fixtures, and adds how each test ends."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import pytest

from redfirst.core.model import keys
from redfirst.core.model.suite import Failure
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.placement import behaviours, name_of
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.messages import Message
from redfirst.runners.python.observer import Observer
from redfirst.runners.python.recording import Recording
from redfirst.worker.inside.outcomes import Tally


class PytestObserver(Observer):
    def __init__(
        self,
        recording: Recording | None,
        failures: Failures,
        guard: Guard,
        deliver: Callable[[Message, pytest.TestReport], None],
    ) -> None:
        super().__init__(recording)
        self._failures = failures
        self._guard = guard
        self._deliver = deliver
        self._instances: dict[pytest.FixtureDef[Any], str] = {}
        self._resting_on: dict[str, list[str]] = {}
        """For a shared fixture, the others that it may have asked for as it was set up."""
        self._broken: dict[pytest.FixtureDef[Any], BaseException] = {}
        self._item: pytest.Item | None = None
        self._tally = Tally()
        self._fixtures: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        end = None
        with self._guard:
            if not isinstance(collector, pytest.Session | pytest.Directory):
                end = self.begin_collecting(collector.nodeid.partition("::")[0])
        try:
            return (yield)
        finally:
            if end:
                end()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item, self._fixtures, self._tally = item, [], Tally()
        with self._guard:
            self.begin_test(name_of(item), getattr(item, "originalname", item.name), self._inputs_of(item))
        try:
            return (yield)
        finally:
            self.end_test()

    def _inputs_of(self, item: pytest.Item) -> Iterator[str]:
        yield from (keys.BEHAVIOUR.key(behaviour) for behaviour in behaviours(item))
        if self._recording and item.path.suffix != ".py":
            yield from filter(None, [self._recording.recorder.project.path_of(str(item.path))])

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        end = None
        if fixturedef.scope != "function":
            with self._guard:
                end = self._begin_fixture(fixturedef, request)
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

    def _begin_fixture(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Callable[[], None]:
        scope = request.node.nodeid
        key = f"{scope} {fixturedef.baseid} {fixturedef.argname} {getattr(request, 'param_index', 0)}"
        self._instances[fixturedef] = key

        def begin() -> None:
            with self._guard:
                self.begin_shared()

        def end() -> None:
            with self._guard:
                self.end_shared(key, scope)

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
                name, xfailed = name_of(self._item), self._tally.xfailed
                self._deliver(self.finished(name, outcome, self._fixtures, self._failure(), xfailed), report)

    def _failure(self) -> Failure | None:
        error, report = self._tally.error, self._tally.failed_report
        if error is None:
            return Failure(self._failures.relative(report.longreprtext.strip())) if report else None
        fixtures = (f"{f.baseid}::{f.argname}" for f, raised in self._broken.items() if raised is error)
        return self._failures.describe(error, next(fixtures, ""))
