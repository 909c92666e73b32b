"""Tells an `Observer` of unittest's tests and of their shared set-up."""

import traceback
import unittest
from collections.abc import Callable
from typing import Any

from redfirst.core.model.signs import INCOMPLETE
from redfirst.core.model.suite import Failure
from redfirst.languages.python.project import OWN_FOLDER
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.messages import Message
from redfirst.runners.python.observer import Observer
from redfirst.runners.python.recording import Recording
from redfirst.worker.inside.unittest_following import Outcome
from redfirst.worker.inside.unittest_loading import name_of

FRAMEWORK = "<framework>"
"""The key of what is set up for all tests between the plan and the first test, such as Django's database."""
CHECKS = "<checks>"
"""Django's system checks run in any case, so no test rests on them."""


class CaseObserver(Observer):
    def __init__(self, recording: Recording | None, failures: Failures, guard: Guard) -> None:
        super().__init__(recording)
        self.on_begin: Callable[[str], None] = lambda name: None
        self.on_end: Callable[[Message, str], None] = lambda message, trace: None
        """It gets the text of the traceback too, if the test has failed."""
        self._failures, self.guard = failures, guard
        self._failure: Failure | None = None
        self._trace = ""
        self._is_setting_up = False

    def begin_framework(self) -> None:
        self._is_setting_up = True
        self.begin_test("", "", ())
        self.begin_shared()

    def check(self, checks: Callable[[], None]) -> None:
        with self.guard:
            self.begin_shared()
        try:
            checks()
        finally:
            with self.guard:
                self.end_shared(CHECKS, "")

    def end_framework(self) -> Message:
        if self._is_setting_up:
            self._is_setting_up = False
            self.end_shared(FRAMEWORK, "")
            self.end_test()
        return self._news()

    def began(self, case: Any) -> None:
        self.on_begin(name_of(case))
        # The examples in a text file are no code of the project's, so we cannot tell which values they read.
        is_text = type(case).__name__ == "DocFileCase"
        self._failure, self._trace = None, ""
        with self.guard:
            self.begin_test(name_of(case), case._testMethodName, [INCOMPLETE] * is_text)

    def failed(self, error: BaseException, set_up: str) -> None:
        def describe() -> None:
            self._failure, self._trace = self._failures.describe(error, set_up), _trace_of(error)

        with self.guard:
            self._recording.recorder.aside(describe) if self._recording else describe()

    def ended(self, case: Any, outcome: Outcome, xfailed: bool, set_up: list[str]) -> None:
        with self.guard:
            message = self.finished(name_of(case), outcome, [FRAMEWORK, *set_up], self._failure, xfailed)
            self.end_test()
            self.on_end(message, self._trace)

    def shared_began(self, is_set_up: bool) -> None:
        with self.guard:
            self.begin_shared()

    def shared_ended(self, key: str) -> None:
        with self.guard:
            self.end_shared(key, key)


def _trace_of(error: BaseException) -> str:
    """Without unittest's own frames, and ours."""
    told = traceback.TracebackException.from_exception(error)
    machinery = (*unittest.__path__, OWN_FOLDER)
    told.stack[:] = [frame for frame in told.stack if not frame.filename.startswith(machinery)]
    return "".join(told.format())
