"""The time in which the planned tests run, in this process or in Django's workers."""

import unittest
from collections.abc import Collection, Sequence
from typing import Any

from redfirst.engine import events
from redfirst.languages.python.real import Real
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.messages import Message
from redfirst.runners.python.recording import Recording
from redfirst.runners.unittest.display import Display
from redfirst.runners.unittest.observer import CaseObserver
from redfirst.worker.inside.unittest_loading import name_of
from redfirst.worker.inside.unittest_program import Program
from redfirst.worker.inside.unittest_wrapping import wrap
from redfirst.worker.recipe import SWEEP_SECONDS_AFTER_A_FAILURE


class Running:
    def __init__(
        self,
        handler: MessageHandler,
        observer: CaseObserver,
        display: Display,
        guard: Guard,
        tests: Sequence[str],
        budget: float | None,
    ) -> None:
        """`budget` is in seconds, if the clock must hold it."""
        self._handler, self._observer, self._display, self._guard = handler, observer, display, guard
        self._tests, self._budget = tests, budget
        self._results: list[unittest.TestResult] = []
        self._workers: Any = None
        self._deadline = float("inf")
        self._was_stopped_by_us = False
        observer.on_begin, observer.on_end = self._began, self._ended

    @property
    def has_begun(self) -> bool:
        return bool(self._results)

    @property
    def has_stopped_early(self) -> bool:
        return any(result.shouldStop for result in self._results)

    @property
    def was_interrupted(self) -> bool:
        """After a first Ctrl-C, unittest ends as if it had run every test."""
        stopped = (result for result in self._results if result.shouldStop and not self._was_stopped_by_us)
        return any(not result.failfast or result.wasSuccessful() for result in stopped)

    def has_other_failures(self, known: Collection[str]) -> bool:
        """Whether unittest has counted a failure that is not one of these tests', nor of a set-up that we saw fail."""
        counted = [test for result in self._results for test, _ in (*result.failures, *result.errors)]
        cases = (getattr(test, "test_case", test) for test in counted)  # A subtest stands for its case.
        return any(isinstance(case, unittest.TestCase) and name_of(case) not in known for case in cases)

    def begin(self, result: unittest.TestResult, suite: Any, program: Program, recording: Recording | None) -> None:
        workspace = self._handler.files.workspace
        self._handler.receive(None, self._observer.end_framework())
        self._results.append(result)
        result.failfast = result.failfast or workspace.settings.fail_fast
        if hasattr(suite, "subsuites"):
            from redfirst.runners.unittest.parallel import Job, Workers

            self.end()
            project = self._handler.files.project
            unrecorded, holders = (
                frozenset(self._handler.plan.unrecorded if self._handler.plan else ()),
                workspace.state.notes.holders,
            )
            job = Job(
                workspace.root,
                workspace.settings,
                recording is not None,
                unrecorded,
                holders,
                project.paths,
                project.variables,
            )
            self._workers = Workers(suite, job, program, self._observer, recording)
            wrap(result, "stopTest", self._stop_test)
        elif self._budget:
            self._deadline = Real.clock() + self._budget

    def _stop_test(self, plain: Any, case: object) -> None:
        plain(case)
        self._hear_workers()

    def _hear_workers(self) -> None:
        with self._guard:
            for worker, message, trace in self._workers.news():
                self._take(worker, message, trace)

    def end(self) -> None:
        if self._workers:
            self._hear_workers()
            self._handler.has_lost_a_step |= not self._workers.close()
            self._workers = None

    def _began(self, name: str) -> None:
        self._display.began(name)
        with self._guard:
            self._handler.run.handle(events.Began(name))

    def _ended(self, message: Message, trace: str) -> None:
        run = self._handler.run
        self._take(None, message, trace)
        if run.sweeps and message["finished"]["outcome"] == "failed":
            self._deadline = min(self._deadline, Real.clock() + SWEEP_SECONDS_AFTER_A_FAILURE)
        if Real.clock() > self._deadline and not self._was_stopped_by_us:
            self._was_stopped_by_us = True
            self._results[-1].stop()  # unittest has already chosen the next test, and runs that too.
            if not run.sweeps:
                run.handle(events.LeftOut(self._tests[len(self._handler.ran_by[None]) + 1 :]))

    def _take(self, sender: object, message: Message, trace: str) -> None:
        self._display.stop_if_cancelled()
        self._handler.receive(sender, message)
        if "finished" in message:
            self._display.finished(message["finished"], trace)
