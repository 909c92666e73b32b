"""Follows a suite as it runs: its tests, their outcomes, and the set-up of their classes and modules.

A test lasts from the set-up of its module and class to the tear-down that follows it, as under pytest.
"""

import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, Protocol

from .unittest_loading import name_of
from .unittest_wrapping import wrap

Outcome = Literal["passed", "failed", "skipped"]
EVENTS = ("startTest", "addError", "addFailure", "addSubTest", "addSkip", "addExpectedFailure", "addUnexpectedSuccess")


class TestListener(Protocol):
    def began(self, case: Any) -> None: ...

    def failed(self, error: BaseException, set_up: str) -> None:
        """The running test has its first failure. `set_up` is the shared one that raised it, if any."""

    def ended(self, case: Any, outcome: Outcome, xfailed: bool, set_up: list[str]) -> None:
        """`set_up` has the keys of the shared set-ups that it rested on."""

    def shared_began(self, is_set_up: bool) -> None:
        """A set-up or a tear-down begins."""

    def shared_ended(self, key: str) -> None: ...


def scopes_of(case: Any) -> tuple[str, str]:
    """The keys of its module and its class. Each is empty if there is nothing to set up or tear down."""
    kind, path = type(case), name_of(case).partition("::")[0]
    module = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
    bases = (vars(base) for base in kind.__mro__ if base.__module__ != "unittest.case")
    return (
        f"{path}::<{kind.__module__}>" if "setUpModule" in module or "tearDownModule" in module else "",
        f"{path}::{kind.__qualname__}" if any("setUpClass" in own or "tearDownClass" in own for own in bases) else "",
    )


class Following:
    def __init__(self, listener: TestListener) -> None:
        self._listener = listener
        self._result: Any = None
        """A suite that a test runs has another."""
        self._heard: set[type] = set()
        self._case: Any = None
        self._outcome: Outcome | None = None
        self._xfailed = False
        self._keys = ["", ""]
        """Of the module and the class that are set up."""
        self._setting_up = ""
        self._broken: dict[str, BaseException | None] = {}
        """The set-ups that have failed, or with None have skipped."""
        self._has_torn_module_down = False
        wrappers: dict[str, Callable[..., None]] = {
            "_tearDownPreviousClass": self._tear_class_down,
            "_handleModuleTearDown": self._tear_module_down,
            "_handleModuleFixture": self._set_module_up,
            "_handleClassSetUp": self._set_class_up,
        }
        for name, wrapper in wrappers.items():
            wrap(unittest.TestSuite, name, wrapper)

    @property
    def is_running(self) -> bool:
        return self._result is not None

    @contextmanager
    def run(self, result: unittest.TestResult) -> Iterator[None]:
        """Around the outermost suite. A test that an exception cuts off has no end."""
        if (kind := type(result)) not in self._heard:  # Django pickles the result, so its class is wrapped.
            self._heard.add(kind)
            for event in (event for event in EVENTS if hasattr(kind, event)):
                wrap(kind, event, partial(self._hear, event))
        self._result, self._keys = result, ["", ""]
        try:
            yield
            self.turn_to(None)
        finally:
            self._result = self._case = None

    def turn_to(self, case: Any) -> None:
        if case is self._case:
            return
        if self._case is not None:
            set_up = list(filter(None, self._keys))
            for key in set_up if self._outcome is None else ():
                if key in self._broken:
                    self._note(self._broken[key], key)
            if self._outcome:
                self._listener.ended(self._case, self._outcome, self._xfailed, set_up)
        self._case, self._outcome, self._xfailed = case if name_of(case) else None, None, False
        if self._case is not None:
            self._listener.began(case)

    def _note(self, error: BaseException | None, set_up: str = "") -> None:
        if self._outcome != "failed":
            self._outcome = "skipped" if error is None else "failed"
            if error is not None:
                self._listener.failed(error, set_up)

    def _hear(self, event: str, plain: Any, result: object, test: Any, *rest: Any, **keywords: Any) -> Any:
        if result is self._result:
            if name_of(test):
                self.turn_to(test)
            raised = next((part[1] for part in rest if type(part) is tuple), None)
            if self._setting_up:
                self._broken.setdefault(self._setting_up, raised)
            elif self._case is not None and (test is self._case or raised is not None):
                self._judge(event, raised)
        return plain(result, test, *rest, **keywords)

    def _judge(self, event: str, raised: BaseException | None) -> None:
        if event == "startTest":
            self._outcome = self._outcome or "passed"
        elif event == "addUnexpectedSuccess":
            self._note(AssertionError("it was expected to fail, and passed"))
        elif event == "addExpectedFailure":
            self._xfailed = True
            self._note(None)
        elif raised is not None or event == "addSkip":
            self._note(raised)

    @contextmanager
    def _shared(self, key: str, is_set_up: bool) -> Iterator[None]:
        if not key:
            yield
            return
        if is_set_up:
            self._broken.pop(key, None)
        self._setting_up = key if is_set_up else ""
        self._listener.shared_began(is_set_up)
        try:
            yield
        finally:
            self._setting_up = ""
            self._listener.shared_ended(key)

    def _tear_class_down(self, plain: Any, suite: object, following: object, result: Any) -> None:
        ends = result is self._result and getattr(result, "_previousTestClass", None) is not type(following)
        with self._shared(self._keys[1] if ends else "", is_set_up=False):
            plain(suite, following, result)

    def _tear_module_down(self, plain: Any, suite: object, result: object) -> None:
        if result is not self._result:
            plain(suite, result)
        elif not self._has_torn_module_down:
            with self._shared(self._keys[0], is_set_up=False):
                plain(suite, result)

    def _set_module_up(self, plain: Any, suite: Any, case: object, result: Any) -> None:
        """unittest tears the last module down in the same call. That part still belongs to the last test."""
        if result is not self._result:
            plain(suite, case, result)
            return
        is_new = suite._get_previous_module(result) != type(case).__module__
        if is_new:
            suite._handleModuleTearDown(result)
        self.turn_to(case)
        if is_new:
            self._keys[0], self._has_torn_module_down = scopes_of(case)[0] if name_of(case) else "", True
            try:
                with self._shared(self._keys[0], is_set_up=True):
                    plain(suite, case, result)
            finally:
                self._has_torn_module_down = False

    def _set_class_up(self, plain: Any, suite: object, case: object, result: Any) -> None:
        is_new = result is self._result and getattr(result, "_previousTestClass", None) is not type(case)
        if is_new:
            self._keys[1] = scopes_of(case)[1] if name_of(case) else ""
        with self._shared(self._keys[1] if is_new else "", is_set_up=True):
            plain(suite, case, result)
