"""Makes a worker of `python -m unittest` or of Django's `test`, for trials."""

import os
import unittest
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

from . import messages, redirect
from .errors import failure_in_trial
from .trials import Trials
from .unittest_following import Outcome
from .unittest_loading import Loading, name_of
from .unittest_program import Program

# These would stop the tests early, wait for a person or start workers.
SWITCHED_OFF = {"failfast": False, "pdb": False, "interactive": False, "parallel": 0}


def start() -> None:
    redirect.enter_copy()
    unittest.installHandler = lambda: None  # An interrupt is to stop the running test, and not only the next.
    trials = UnittestTrials()
    Program().begin(trials, trials)
    trials.wait_to_collect(redirect.moved(redirect.ROOT))


class UnittestTrials(Trials):
    def __init__(self) -> None:
        super().__init__()
        self._failure: dict[str, object] | None = None
        self._started = 0.0
        self._is_asked_to_run = False

    def _path_of(self, filename: str) -> str | None:
        real = os.path.realpath(filename) if os.path.isfile(filename) else ""
        return os.path.relpath(real, self._root).replace(os.sep, "/") if real.startswith(redirect.COPY) else None

    def starting(self, options: dict[str, Any], defaults: Mapping[str, Any]) -> Loading:
        wanted = set(map(self._path_of, self._request.files))
        options.update({name: value for name, value in SWITCHED_OFF.items() if name in options})
        if wanted:  # A test that was asked for by its file runs, even if an option drops it.
            options.update({name: None for name in ("tags", "exclude_tags", "test_name_patterns") if name in options})
        self._loading = Loading(self._path_of, lambda path: not wanted or path in wanted, self._collecting)
        return self._loading

    def _collecting(self, path: str) -> Callable[[], None]:
        return lambda: self._loaded.append(path)

    def planned(self, suite: Any, cases: list[Any], order_of_kinds: Sequence[type]) -> Sequence[str]:
        errors = self._loading.errors_in(suite)
        for name, error in errors.items():
            self.report_unloaded(name, error)
        self._loaded = [path for path in self._loaded if path not in errors]
        if (request := self.wait_to_run(list(map(name_of, cases)))) is None:
            self.leave()
        self._is_asked_to_run, self._stopper.phase = True, "setup"
        self._turns.before_test()  # The test database comes next.
        return list(dict.fromkeys(request.tests))

    def checking(self, checks: Callable[[], None]) -> None:
        checks()

    def running(self, result: unittest.TestResult, suite: Any) -> None:
        self._result, result.failfast = result, False
        if self._stopper.is_stopping:
            result.stop()

    def began(self, case: Any) -> None:
        self._turns.before_test()
        self._failure, self._started, self._stopper.phase = None, perf_counter(), "call"

    def shared_began(self, is_set_up: bool) -> None:
        self._stopper.phase = "setup" if is_set_up else "teardown"

    def shared_ended(self, key: str) -> None:
        self._stopper.phase = "call"

    def failed(self, error: BaseException, set_up: str) -> None:
        self._failure = failure_in_trial(error, self._root)

    def ended(self, case: Any, outcome: Outcome, xfailed: bool, set_up: list[str]) -> None:
        self._stopper.phase = "idle"
        if not self._pipe.is_ours:
            os._exit(0)  # A test's own fork has run on.
        if self._stopper.is_stopping:
            self._result.stop()
            return
        seconds = perf_counter() - self._started
        self._pipe.send(
            messages.Tested(
                name=name_of(case), outcome=outcome, duration=seconds, xfailed=xfailed, failure=self._failure
            )
        )

    def concluded(self, status: int, error: BaseException | None) -> int:
        if not self._is_asked_to_run:
            self.report_unloaded("", error or RuntimeError("the test runner gave redfirst no suite"))
        elif error is not None and not self._stopper.is_stopping:
            raise error
        elif not self._stopper.is_stopping:
            self._pipe.send(messages.Finished())
        self.leave()
