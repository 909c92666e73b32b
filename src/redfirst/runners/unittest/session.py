"""One run of `python -m unittest` or of Django's `test`, with redfirst inside."""

import json
import os
import unittest
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from redfirst import collector
from redfirst.core.model.details import Details
from redfirst.core.model.findings import Ending, LastRun
from redfirst.core.model.records import module_of
from redfirst.engine import events
from redfirst.errors import UserError
from redfirst.runners.python.conditions import of_python
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.opening import Opening, takes_options
from redfirst.runners.python.recording import Recording
from redfirst.runners.python.session import Session, digest_of
from redfirst.runners.python.skipping import unneeded_modules
from redfirst.runners.unittest.display import Display
from redfirst.runners.unittest.observer import CaseObserver
from redfirst.runners.unittest.placement import placements, roots_of
from redfirst.runners.unittest.running import Running
from redfirst.worker.inside.unittest_loading import Loading, name_of
from redfirst.worker.inside.unittest_program import Program

FILTERS = ("tags", "exclude_tags")
# These choose tests or shape reports. Any other option of Django's, or of the project's runner, may change outcomes.
NEUTRAL_OPTIONS = frozenset(
    (
        *FILTERS,
        *("pattern", "top_level", "test_name_patterns", "reverse", "shuffle", "parallel", "keepdb", "failfast"),
        *("verbosity", "traceback", "no_color", "force_color", "interactive", "pdb", "buffer", "timing", "durations"),
        *("enable_faulthandler", "debug_sql", "skip_checks", "stdout", "stderr"),
    )
)
NO_TESTS = 5
"""unittest's exit status if it had nothing to run."""


class UnittestSession(Session):
    def __init__(
        self,
        opening: Opening,
        reopen: Callable[[Mapping[str, str]], MessageHandler],
        handler: MessageHandler,
        guard: Guard,
        recording: Recording | None,
        program: Program,
        display: Display,
        replay: str | None,
    ) -> None:
        """`replay` is a file with the names of the tests to run."""
        super().__init__(handler, guard, recording, opening.invocation, bool(replay))
        self._opening, self._reopen, self._program, self._display, self._replay = (
            opening,
            reopen,
            program,
            display,
            replay,
        )
        self.observer = CaseObserver(recording, self._failures, guard)
        self.observer.holders = lambda: self._workspace.state.notes.holders
        self._running: Running | None = None
        self._process = os.getpid()
        self._is_debugged = self._has_ended = self._has_stopped_recording = False

    def starting(self, options: dict[str, Any], defaults: Mapping[str, Any]) -> Loading:
        unneeded: set[str] = set()
        with self._guard, collector.Paused():
            self._aside(partial(self._take_options, options, defaults))
            try:
                self._aside(self._ask_git)
            except UserError as error:
                self._run.give_up()
                self._has_ended = True
                raise SystemExit(f"redfirst: {error}") from None
            # The values can be compared only once every test file has been imported.
            if self._is_selecting and (not self._recording or self._has_values(self._arguments)):
                unneeded.update(self._aside(lambda: unneeded_modules(self._workspace, self._handler.filter)))
        self._loading = Loading(self._opening.project.path_of, lambda path: path not in unneeded, self._collecting)
        return self._loading

    @property
    def _arguments(self) -> str:
        return digest_of([os.path.relpath(self._invocation.folder, self._workspace.root), self._invocation.command[1:]])

    def _take_options(self, options: dict[str, Any], defaults: Mapping[str, Any]) -> None:
        conditions, root = of_python(self._opening.project.variables), str(self._workspace.root)
        for name in options.keys() - NEUTRAL_OPTIONS:
            if options[name] != defaults[name]:
                conditions[f"--{name.replace('_', '-')}"] = ascii(options[name]).replace(root, "")
        if not takes_options(self._handler, conditions):
            self._run.give_up()
            self._adopt(self._reopen(conditions))
        if any(filters := [sorted(options.get(name) or ()) for name in FILTERS]):
            self._handler.filter = digest_of(filters)
        self._is_debugged = bool(options.get("pdb"))
        changes = {"failfast": True} if self._workspace.settings.fail_fast else {}
        changes |= {"parallel": False} if self._is_replay or self._run.sweeps else {}
        changes |= {"interactive": False} if self._display.is_watched else {}
        options.update({name: value for name, value in changes.items() if name in options})

    def _collecting(self, path: str) -> Callable[[], None]:
        with self._guard:
            return self.observer.begin_collecting(path)
        return lambda: None

    def planned(self, suite: Any, cases: list[Any], order_of_kinds: Sequence[type]) -> Sequence[str] | None:
        if not self._guard.tripped:
            with self._guard, collector.Paused():
                return self._order(suite, cases, order_of_kinds)
        if self._loading.unimported:
            raise SystemExit(
                "redfirst: some test files were not loaded, so no result would hold; run without --affected"
            )
        return None

    def _order(self, suite: Any, cases: list[Any], order_of_kinds: Sequence[type]) -> Sequence[str]:
        loading, workspace = self._loading, self._workspace
        errors = loading.errors_in(suite)
        self._load_errors = {
            name: self._aside(partial(self._failures.describe, error)) for name, error in errors.items()
        }
        existing = list(dict.fromkeys(map(name_of, loading.cases)))
        left = workspace.state.records.modules().difference(loading.whole, loading.unimported)
        is_part = any(module in workspace.files and module not in errors for module in left)
        if self._lacks_values(self._arguments if is_part else "") and self._recording and not loading.unimported:
            self._prepare_values(self._recording, partial(roots_of, loading.cases))
        found = placements(suite, cases, order_of_kinds, loading.in_own_order, self._opening.project)
        names = list(found)
        if self._replay:
            names = json.loads(Path(self._replay).read_text("utf-8"))
            if missing := [name for name in names if name not in found]:
                workspace.notify(f"{len(missing)} of the tests to replay were not collected, such as {missing[0]}")
            found = {name: found[name] for name in filter(set(names).__contains__, found)}
        plan = self._plan(
            self.observer,
            {
                "placements": {name: tuple(placement) for name, placement in found.items()},
                "existing": existing,
                "whole_modules": sorted(loading.whole.intersection(map(module_of, existing))),
                "own_order": self._is_replay,
                "unimported": loading.unimported,
            },
        )
        tests = [name for name in names if name in found] if self._is_replay else plan.tests
        seconds = self._seconds_by_the_clock(plan)
        self._running = Running(self._handler, self.observer, self._display, self._guard, tests, seconds)
        self._display.planned(len(tests), self._run.closest, self._load_errors)
        self.observer.begin_framework()
        return tests

    def checking(self, checks: Callable[[], None]) -> None:
        self.observer.check(checks) if self._running else checks()

    def running(self, result: unittest.TestResult, suite: Any) -> None:
        if self._running:
            with self._guard:
                self._running.begin(result, suite, self._program, self._recording)

    def concluded(self, status: int, error: BaseException | None) -> int:
        """It is called once more as Python exits, in case the runner never began."""
        if self._has_ended or os.getpid() != self._process:
            return status
        self._has_ended = True
        run, last, details = self._run, None, Details()
        is_unhooked = not self._program.is_planned and bool(self._program.runner_name) and error is None
        if is_unhooked:
            self._workspace.notify(
                f"the test runner {self._program.runner_name} runs no suite of unittest's, so its tests ran as they "
                "are, unordered and unrecorded; if it starts pytest, use `pytest --redfirst`"
            )
        elif not self._guard.tripped and not (run.sweeps and isinstance(error, KeyboardInterrupt)):
            with self._guard, collector.Paused():
                last, status = self._conclude(status, error)
        self._stop_recording()
        if last and not self._guard.tripped:
            with self._guard:
                last, details = self._saved(last)
        if self._guard.tripped or is_unhooked:
            run.give_up()
        if self._taker:
            self._taker.close()
        self._display.summarise(last, details)
        if error is None and (tests := self._tests_to_run_again(status)) is not None:
            again, later = self._run_again(tests)
            status, last = (again or status if tests else again), later or last
        status = status or int(run.fails_gate)
        self._display.ended(status, self._workspace, last)
        return status

    def _conclude(self, status: int, error: BaseException | None) -> tuple[LastRun, int]:
        run, running = self._run, self._running
        if running:
            running.end()
        self._receive(None, self.observer.end_framework())
        self._receive(None, self.observer.after_tests())
        self._stop_recording()
        ending = self._ending(error)
        if ending == "start-up" and isinstance(error, Exception):
            failure = self._failures.describe(error)
            self._load_errors[module_of(failure.frames[-1]) if failure.frames else "the test runner"] = failure
            run.handle(events.Stopped(ending))
        if self._is_selecting and self._recording and not ending:
            self._leave_readers_for_later()
        last = self._triage(ending, "--source")
        failed = set(run.failed)
        if not self._is_debugged and self._check_order() and running and not running.has_other_failures(failed):
            status = int(bool(run.failed))
            self._workspace.notify(f"unittest's own count above is of this order; the exit status is {status}")
        self._note_if_fully_recorded()
        plan = self._handler.plan
        has_others = plan and (plan.elsewhere or last.skipped or run.sweeps)  # Or none is affected.
        return last, 0 if has_others and status == NO_TESTS else status

    def _stop_recording(self) -> None:
        if self._recording and not self._has_stopped_recording:
            self._has_stopped_recording = True
            self._recording.stop()

    def _ending(self, error: BaseException | None) -> Ending:
        running = self._running
        if isinstance(error, KeyboardInterrupt) or (running and running.was_interrupted):
            return "interrupt"
        return "start-up" if not (running and running.has_begun) else "crash" if error else ""

    def _tests_to_run_again(self, status: int) -> Sequence[str] | None:
        """No tests at all means the same as before. None means that no second run is needed."""
        running = self._running
        if not running or self._run.last.ending:
            return None
        if running.has_stopped_early and self._run.amended and not status:
            self._workspace.notify("the run had stopped at that failure, so the suite now runs in its own order")
            return ()
        return self._to_run_again if self._to_run_again and not running.has_stopped_early else None
