"""The course of `python -m unittest` or of Django's `test`: its start, its suite, its run and its exit status."""

import sys
import unittest
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, Protocol

from .unittest_following import Following, TestListener
from .unittest_loading import Loading, cases_in, is_stand_in
from .unittest_suites import arrange
from .unittest_wrapping import AfterImport, wrap


class Listener(Protocol):
    def starting(self, options: dict[str, Any], defaults: Mapping[str, Any]) -> Loading:
        """The tests are about to be loaded. It may change Django's `options`; plain unittest has none."""

    def planned(self, suite: Any, cases: list[Any], order_of_kinds: Sequence[type]) -> Sequence[str] | None:
        """The names of the tests to run, in order, or None to leave the suite as it is."""

    def checking(self, checks: Callable[[], None]) -> None:
        """Run Django's system checks."""

    def running(self, result: unittest.TestResult, suite: Any) -> None:
        """The framework is set up, and a suite is about to run."""

    def concluded(self, status: int, error: BaseException | None) -> int:
        """The runner has ended with this status or this error. Returns the status to exit with."""


class Program:
    listener: Listener
    on_run: Callable[[unittest.TestResult, Any], None]

    def __init__(self) -> None:
        """Nothing is heard before `begin`. Watch may import Django in between."""
        self.runner_name = ""
        self.is_planned = False
        self._loading: Loading | None = None
        AfterImport("django.core.management.base", self._hook_django)

    def begin(self, listener: Listener, tests: TestListener) -> None:
        self.listener = listener
        wrap(unittest.TestProgram, "__init__", self._main)
        self.follow(tests, listener.running)

    def follow(self, tests: TestListener, on_run: Callable[[unittest.TestResult, Any], None]) -> None:
        """This alone serves a worker, which is given its tests."""
        self._following, self.on_run = Following(tests), on_run
        wrap(unittest.TestSuite, "run", self._run)

    def _hook_django(self, base: ModuleType) -> None:
        wrap(base.BaseCommand, "execute", self._execute)

    def _main(self, plain: Any, *arguments: Any, **keywords: Any) -> None:
        if self._loading or self.is_planned:
            plain(*arguments, **keywords)
        else:
            self._loading = self.listener.starting({}, {})
            self._to_its_end(lambda: plain(*arguments, **keywords))

    def _execute(self, plain: Any, command: Any, *labels: str, **options: Any) -> Any:
        if self._loading or self.is_planned or not type(command).__module__.endswith(".test"):
            return plain(command, *labels, **options)
        self.runner_name = options.get("testrunner") or sys.modules["django.conf"].settings.TEST_RUNNER
        if runners := sys.modules.get("django.test.runner"):
            wrap(runners.DiscoverRunner, "get_databases", self._databases)
            wrap(runners.DiscoverRunner, "run_checks", self._checks)
            wrap(runners.ParallelTestSuite, "run", self._run_in_parallel)
        parser = command.create_parser("", "test")
        self._loading = self.listener.starting(options, {name: parser.get_default(name) for name in options})
        return self._to_its_end(lambda: plain(command, *labels, **options))

    def _to_its_end(self, work: Callable[[], object]) -> None:
        status = 0
        try:
            work()
        except SystemExit as end:
            if not isinstance(end.code, int | None):
                self.listener.concluded(1, end)
                raise
            status = end.code or 0
        except BaseException as error:
            self.listener.concluded(1, error)
            raise
        if status := self.listener.concluded(status, None):
            sys.exit(status)

    def _plan(self, suite: Any, order_of_kinds: Sequence[type] = ()) -> None:
        """A runner may load a second suite later. That one runs as it is."""
        if self._loading:
            cases, is_first, self.is_planned = self._loading.named(suite), not self.is_planned, True
            self._loading.stop()
            if is_first and (names := self.listener.planned(suite, cases, order_of_kinds)) is not None:
                arrange(suite, names, self._following.turn_to)
            self._loading.cases.clear()  # unittest lets go of each case once it has run.

    def _databases(self, plain: Any, runner: Any, suite: Any) -> Any:
        """Without a test database, a test that does not declare its use would get at the real one."""
        if self.is_planned or not self._loading:
            return plain(runner, suite)
        cases = list(cases_in(suite))
        if any(not hasattr(case, "databases") and not is_stand_in(case) for case in cases):
            self._loading.stop()
            cases += self._loading.cases_left_out()
        of_all = plain(runner, suite if len(cases) == suite.countTestCases() else runner.test_suite(cases))
        self._plan(suite, runner.reorder_by)
        return of_all if any(map(may_use_database, cases_in(suite))) else {}

    def _checks(self, plain: Any, *arguments: Any, **keywords: Any) -> None:
        self.listener.checking(lambda: plain(*arguments, **keywords))

    def _run(self, plain: Any, suite: Any, result: Any, *rest: Any, **keywords: Any) -> Any:
        if self._following.is_running or not (self._loading or self.is_planned):
            return plain(suite, result, *rest, **keywords)
        self._plan(suite)
        self.on_run(result, suite)
        with self._following.run(result):
            return plain(suite, result, *rest, **keywords)

    def _run_in_parallel(self, plain: Any, suite: Any, result: Any) -> Any:
        self._plan(suite)
        self._loading = None  # Its workers may be forks, and have nothing more to name.
        self.on_run(result, suite)
        return plain(suite, result)


def may_use_database(case: Any) -> bool:
    """Django's `SimpleTestCase` refuses all queries, unless it names its databases."""
    simple = getattr(sys.modules.get("django.test.testcases"), "SimpleTestCase", ())
    return not isinstance(case, simple) or bool(case.databases)
