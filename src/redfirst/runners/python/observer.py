"""Watches tests where they run: what each runs, and how long it takes."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from redfirst.core.model.suite import Failure, Outcome
from redfirst.languages.python.real import Real
from redfirst.runners.python.messages import Message
from redfirst.runners.python.recording import Recording


class Interval:
    """A test, or one set-up or tear-down of a shared fixture, without the intervals inside it."""

    def __init__(self) -> None:
        self.hits: tuple[int, ...] = ()
        self.seconds = 0.0


class Observer:
    def __init__(self, recording: Recording | None) -> None:
        self._recording = recording
        self._since = Real.clock()
        self._stack = [Interval()]
        self.altered_in_fixtures: set[str] = set()
        self._altered_early: set[str] = set()
        self._shared: list[Any] = []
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
        self._recording.recorder.steps.record("start-up").ran.update(hits)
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

    def begin_collecting(self, path: str) -> Callable[[], None]:
        """Returns what to call once this file's tests are collected."""
        if not self._recording:
            return lambda: None
        self._altered_early |= self._recording.watchers.altered_before_collecting()
        return self._recording.recorder.steps.begin_loading("collection", path)

    def begin_test(self, name: str, function: str, inputs: Iterable[str]) -> None:
        """`inputs` are the keys of what the runner uses on the test's behalf."""
        if recording := self._recording:
            recorder = recording.recorder
            was_recorded, self._is_recorded = self._is_recorded, name not in self.unrecorded
            if was_recorded or self._is_recorded:
                recording.watchers.begin(self.holders())
            recorder.steps.is_testing, recorder.inputs.test = True, function
            self._pause_if_unrecorded()
            if self._is_recorded:
                if not was_recorded:
                    recording.watchers.forget_growth()
                    self._close(reopen=True)  # These hits are those of the tests that went unrecorded.
                for key in inputs:
                    recorder.use(key)
        self._stack[-1].seconds, self._since = 0.0, Real.clock()

    def finished(
        self, name: str, outcome: Outcome, fixtures: list[str], failure: Failure | None, xfailed: bool
    ) -> Message:
        """`fixtures` are the keys of the shared set-ups that the test used."""
        interval = self._close(reopen=True, with_hits=self._is_recorded)
        message = self._news()
        message["finished"] = {
            "name": name,
            "outcome": outcome,
            "seconds": interval.seconds,
            "hits": interval.hits if self._recording and self._is_recorded else None,
            "fixtures": fixtures,
            "failure": tuple(failure) if failure else None,
            "xfailed": xfailed,
        }
        return message

    def end_test(self) -> None:
        if self._recording:
            self._recording.recorder.steps.is_testing = False
            self._pause_if_unrecorded()

    def begin_shared(self) -> None:
        """A set-up or tear-down that several tests share begins, in the course of a test."""
        self._flush()
        self._stack.append(Interval())
        self._pause_if_unrecorded()

    def end_shared(self, key: str, scope: str) -> None:
        if len(self._stack) > 1:
            interval = self._close(reopen=False)
            self._shared.append((key, scope, interval.hits, interval.seconds))
            self._pause_if_unrecorded()

    def _pause_if_unrecorded(self) -> None:
        """A shared fixture is always recorded, since a later test may use it."""
        if self._recording:
            recorder = self._recording.recorder
            recorder.inputs.pause(recorder.steps.is_testing and not self._is_recorded and len(self._stack) == 1)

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
