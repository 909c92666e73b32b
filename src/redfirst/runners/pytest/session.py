"""The plugin in the process that keeps the store: it wires up the run, and at the end triages and saves."""

import sys
from collections.abc import Callable, Collection, Generator, Sequence

import pytest

from redfirst import collector
from redfirst.core.model.findings import Ending
from redfirst.core.model.suite import Failure
from redfirst.core.planning.plan import Plan
from redfirst.engine import events
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.amending import Amending, run_the_rest
from redfirst.runners.pytest.collect.early import Early
from redfirst.runners.pytest.collect.ordering import Deadline, Ordering, Replay
from redfirst.runners.pytest.display import Display
from redfirst.runners.pytest.invocation import among_arguments
from redfirst.runners.pytest.record.observer import PytestObserver
from redfirst.runners.pytest.sequel import readers_to_run, run_items
from redfirst.runners.python import without_rewriting
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.messages import Collected, Message
from redfirst.runners.python.recording import Recording
from redfirst.runners.python.session import Session, digest_of
from redfirst.runners.python.skipping import unneeded_modules

WANTS_EARLY = pytest.StashKey[Callable[[Workspace, Collection[str]], bool]]()
"""Lets watch turn `--early` on for a run, given the test files that need no import."""
IS_AHEAD = pytest.StashKey[bool]()
"""Watch has the run loaded before the save that it is for."""
SWEEPS = pytest.StashKey[Sequence[str]]()
"""The run is a sweep of these tests."""


class SessionPlugin(Session):
    def __init__(
        self,
        config: pytest.Config,
        handler: MessageHandler,
        display: Display,
        guard: Guard,
        recording: Recording | None,
        stop_recording: Callable[[], None],
        invocation: Invocation,
    ) -> None:
        super().__init__(handler, guard, recording, invocation, bool(config.option.redfirst_replay))
        self._config = config
        self._display = display
        self._stop_recording = stop_recording
        self._amending = Amending(lambda name: name in display.known)
        self._observer: PytestObserver | None = None
        self._ordering: Ordering | None = None
        self._session: pytest.Session | None = None
        self._has_concluded = False
        self._runs_again = False
        self._was_interrupted = False
        self.has_finished = False

    def take_store(self, handler: MessageHandler) -> None:
        """Go on with a store that has been opened anew. No test may have been planned yet."""
        self._adopt(handler)
        self._note_arguments()

    def _note_arguments(self) -> None:
        self._handler.files.roles.add_patterns(self._config.getini("python_files"))
        if any(filters := [getattr(self._config.option, name, None) for name in ("keyword", "markexpr", "deselect")]):
            self._handler.filter = digest_of(filters)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._note_arguments()
        try:
            self._aside(self._ask_git)
        except UserError as error:
            raise pytest.UsageError(f"redfirst: {error}") from None
        self._config.pluginmanager.register(self._amending, "redfirst-amending")
        with self._guard, without_rewriting(), collector.Paused():
            is_distributed = self._config.pluginmanager.has_plugin("dsession")
            is_ahead = IS_AHEAD in self._config.stash
            if self._recording and not is_ahead and self.needs_values():
                from redfirst.runners.pytest.record.roots import roots_of

                config, project = self._config, self._handler.files.project
                taker = self._prepare_values(
                    self._recording,
                    lambda: roots_of(config, self._ordering.existing if self._ordering else (), project),
                )
                if is_distributed:
                    self._aside(taker.take)
                    self._aside(taker.check_steadiness)
            # The values can be compared only once every test file has been imported.
            may_skip = self._is_selecting and not is_ahead and (is_distributed or not self._taker)
            unneeded = self._aside(lambda: unneeded_modules(self._workspace, self._handler.filter)) if may_skip else []
            if is_distributed:
                from redfirst.runners.pytest.xdist import Controller

                controller = Controller(
                    self._config, self._handler, self._guard, self._receive, self._recording is not None, unneeded
                )
                self._config.pluginmanager.register(controller, "redfirst-controller")
                self._amending.name_of = controller.name_of
                self._stop_recording()
                if self._workspace.settings.early:
                    self._display.notify("--early is off under xdist, whose workers must all collect first")
            else:
                self._watch(unneeded)

    def needs_values(self) -> bool:
        config, workspace = self._config, self._workspace
        modules = workspace.state.records.modules()
        left = {module for module in modules - among_arguments(config, modules) if module in workspace.files}
        is_part = left or getattr(config.option, "lf", False) or any("::" in word for word in config.args)
        return self._lacks_values(digest_of(config.args) if is_part else "")

    def _watch(self, unneeded: list[str]) -> None:
        config, notify, settings = self._config, self._display.notify, self._workspace.settings
        observer = PytestObserver(self._recording, self._failures, self._guard, lambda m, _: self._receive(None, m))
        self._observer, observer.holders = observer, lambda: self._workspace.state.notes.holders

        def plan(collected: Collected) -> Plan:
            planned = self._plan(observer, collected)
            if seconds := self._seconds_by_the_clock(planned):
                config.pluginmanager.register(Deadline(seconds, self._run.handle))
            return planned

        ordering = self._ordering = Ordering(config, self._handler.files.project, self._guard, notify, plan)
        ordering.skip(unneeded)
        config.pluginmanager.register(observer, "redfirst-observer")
        config.pluginmanager.register(ordering, "redfirst-ordering")
        if config.option.redfirst_replay:
            config.pluginmanager.register(Replay(ordering, self._guard, notify, config.option.redfirst_replay))
        elif not (config.option.collectonly or self._run.sweeps) and (settings.early or WANTS_EARLY in config.stash):
            self._run_early(ordering, observer, unneeded)

    def _run_early(self, ordering: Ordering, observer: PytestObserver, unneeded: list[str]) -> None:
        config, is_asked = self._config, self._workspace.settings.early

        def before_tests() -> None:
            self._receive(None, observer.outside_tests())
            self._display.release()

        def prepare(session: pytest.Session, is_collected: bool) -> bool:
            def collect() -> bool:
                assert self._recording
                self._recording.recorder.resume()
                ordering.is_suspended = True
                session.perform_collect()
                return not session.testsfailed

            if not self._taker:
                return True
            if is_collected:
                return self._taker.fork()
            may_run = self._taker.fork(collect)
            if is_asked and not may_run:
                self._display.notify(
                    "--early is off: what the imports leave must be compared, and this process cannot fork"
                )
            return may_run

        wants_early = config.stash.get(WANTS_EARLY, lambda workspace, unneeded: False)
        precedes_collection = not self._run.is_discarded and (wants_early(self._workspace, unneeded) or is_asked)
        project = self._handler.files.project
        early = Early(lambda: self._run, project, ordering, self._guard, prepare, before_tests, precedes_collection)
        config.pluginmanager.register(early)
        if WANTS_EARLY in config.stash:
            ordering.before_ordering = early.before_comparing

    def _receive(self, sender: object, message: Message) -> None:
        had_plan = self._handler.plan is not None
        super()._receive(sender, message)
        if self._handler.plan and not had_plan and sender is not None:
            self._display.release()

    def pytest_exception_interact(self, node: object, call: "pytest.CallInfo[object]") -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            with self._guard:
                self._load_errors[node.nodeid] = self._failures.describe(call.excinfo.value)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # Of an xdist worker's error there is only the text.
            text = self._failures.relative(report.longreprtext.strip().rpartition("\n")[2].removeprefix("E").strip())
            self._load_errors.setdefault(report.nodeid, Failure(text, fixture=text))

    def pytest_warning_recorded(self, when: str, nodeid: str) -> None:
        if when == "runtest" and self._recording:
            self._handler.warned.add(nodeid)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._run.handle(events.Began(self._amending.name_of(nodeid)))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """The order check comes here, since pytest then derives its exit status from the count of failures."""
        try:
            result = yield
        except session.Failed:
            if not self._observer or not self._is_cleared(session):
                raise
            result = run_the_rest(session, set(self._handler.ran_by[None]), self._is_cleared)
        if self._is_selecting and self._recording and not self._guard.tripped:
            self._run_sequel(session)
        self._lift_coverage_gate()
        self._conclude(session, pytest.ExitCode.OK)
        return result

    def _run_sequel(self, session: pytest.Session) -> None:
        items, observer, found = [], self._observer, None
        with self._guard:
            if observer and self._ordering:
                self._receive(None, observer.altered())
                has_lasted = self._run.newly_altered.isdisjoint(observer.altered_in_fixtures)
                found = readers_to_run(self._handler, session, self._ordering, has_lasted)
                items, observer.unrecorded = found or [], ()
            if found is None:
                self._leave_readers_for_later()
        run_items(session, items)

    def _lift_coverage_gate(self) -> None:
        """pytest-cov judges the coverage as this loop ends."""
        options = getattr(self._config.pluginmanager.get_plugin("_cov"), "options", None)
        if options and options.cov_fail_under and self._run.is_partial and not getattr(options, "no_cov", False):
            self._display.hold()
            self._display.notify(
                f"pytest-cov's gate of {options.cov_fail_under:g}% was not applied, since this run left tests out; "
                "--redfirst-fail-untested is the gate for such runs"
            )
            options.cov_fail_under = None

    def _is_cleared(self, session: pytest.Session) -> bool:
        """Whether the run may go on, since too few of its failures are real. It is then no longer recorded."""
        compat.tear_down_fixtures(session)
        self._conclude(session, pytest.ExitCode.TESTS_FAILED)
        if self._run.amended and session.testsfailed < (self._config.option.maxfail or 1):
            compat.go_on_after_failures(session)
            self._has_concluded = False
        return not self._has_concluded

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, None, None]:
        self._has_concluded &= not self._ending(session, exitstatus)
        is_interrupted = (self._was_interrupted or exitstatus == pytest.ExitCode.INTERRUPTED) and self._observer
        if not is_interrupted:
            self._conclude(session, exitstatus)
        try:
            yield
        finally:
            self._conclude(session, exitstatus)  # After an interrupt, pytest has only now torn the fixtures down.
            self._save()
        plan = self._handler.plan
        has_others = plan and (plan.elsewhere or (self._display.last and self._display.last.skipped))
        if has_others and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK  # Other shards have all the tests, or none is affected.
        if self._run.fails_gate and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _conclude(self, session: pytest.Session, exitstatus: int) -> None:
        if self._has_concluded or self._run.is_discarded:
            return
        run, self._has_concluded, self.has_finished = self._run, True, True
        self._session = session
        if run.sweeps and self._ending(session, exitstatus) == "interrupt":
            return  # A save is waiting.
        if self._observer and not self._guard.tripped:
            with self._guard:
                self._receive(None, self._observer.after_tests())
        self._stop_recording()
        self._display.hold()
        if self._guard.tripped:
            return
        with self._guard, collector.Paused():
            self._display.last = self._triage(self._ending(session, exitstatus), "--redfirst-source")
            self._amend(session)
            self._note_if_fully_recorded()

    def _amend(self, session: pytest.Session) -> None:
        option = self._config.option
        if not getattr(option, "usepdb", False) and (found := self._check_order()):
            self._amending.amend(session, [self._run.results[finding.test] for finding in found])
            if session.exitstatus == pytest.ExitCode.INTERRUPTED and session.testsfailed < option.maxfail:
                self._runs_again = True
                self._display.notify("the run had stopped at that failure, so the suite now runs in its own order")

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        run, session = self._run, self._session
        if self._taker:
            self._taker.close()
        has_stopped = run.last.ending or (session and (session.shouldfail or session.shouldstop))
        if session and (self._runs_again or (self._to_run_again and not has_stopped)):
            self._display.release()
            sys.stdout.flush()
            status, last = self._run_again(() if self._runs_again else self._to_run_again)
            session.exitstatus = status if self._runs_again else status or session.exitstatus
            self._display.last = last or self._display.last

    def _ending(self, session: pytest.Session, exitstatus: int) -> Ending:
        # xdist and --sw also interrupt a run that has reached its limit of failures.
        has_hit_maxfail = (
            session.shouldstop or session.shouldfail or self._config.option.maxfail
        ) and session.testsfailed
        if self._was_interrupted or (exitstatus == pytest.ExitCode.INTERRUPTED and not has_hit_maxfail):
            return "interrupt"
        endings: dict[int, Ending] = {pytest.ExitCode.INTERNAL_ERROR: "crash", pytest.ExitCode.USAGE_ERROR: "start-up"}
        return endings.get(exitstatus, "")

    def pytest_keyboard_interrupt(self, excinfo: "pytest.ExceptionInfo[BaseException]") -> None:
        self._was_interrupted = excinfo.type is KeyboardInterrupt or excinfo.type is pytest.exit.Exception

    def _save(self) -> None:
        if self._guard.tripped:
            self._run.give_up()
        elif self._display.last:
            with self._guard:
                self._display.last, self._display.details = self._saved(self._display.last)
