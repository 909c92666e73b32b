"""The process that keeps the store: it wires up the run, and at the end triages and saves."""

import hashlib
import sys
from collections.abc import Callable, Collection, Generator, Sequence
from typing import TYPE_CHECKING, TypeVar

import pytest

from redfirst import collector
from redfirst.core.model.findings import Ending, LastRun
from redfirst.core.model.suite import Failure
from redfirst.core.planning.plan import Plan
from redfirst.engine import events
from redfirst.engine.demands import idle_settings
from redfirst.engine.details import details_of
from redfirst.engine.doubts import Doubts
from redfirst.engine.workspace import Workspace, read_state
from redfirst.errors import UserError
from redfirst.report.headline import headline
from redfirst.runners.pytest import compat, without_rewriting
from redfirst.runners.pytest.amending import Amending, run_the_rest
from redfirst.runners.pytest.collect.early import Early
from redfirst.runners.pytest.collect.ordering import Deadline, Ordering, Replay
from redfirst.runners.pytest.collect.skipping import unneeded_modules
from redfirst.runners.pytest.display import Display
from redfirst.runners.pytest.invocation import Invocation, among_arguments
from redfirst.runners.pytest.record.failures import Failures
from redfirst.runners.pytest.record.observer import Observer
from redfirst.runners.pytest.record.recording import Recording
from redfirst.runners.pytest.sequel import Sequel, run_items
from redfirst.runners.python import last_command
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.messages import Collected, Message

if TYPE_CHECKING:
    from redfirst.runners.pytest.values import ValueTaker

Result = TypeVar("Result")
WANTS_EARLY = pytest.StashKey[Callable[[Workspace, Collection[str]], bool]]()
"""Lets watch turn `--early` on for a run, given the test files that need no import."""
IS_AHEAD = pytest.StashKey[bool]()
"""Watch has the run loaded before the save that it is for."""
SWEEPS = pytest.StashKey[Sequence[str]]()
"""The run is a sweep of these tests."""


class SessionPlugin:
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
        self._config = config
        self._display = display
        self._adopt(handler)
        self._guard = guard
        self._recording = recording
        self._stop_recording = stop_recording
        self._failures = Failures(handler.files.project, handler.files.cache)
        self._load_errors: dict[str, Failure] = {}
        self._records = recording is not None
        self._invocation = invocation
        self._amending = Amending(lambda name: name in display.known)
        self._observer: Observer | None = None
        self._ordering: Ordering | None = None
        self._is_selecting = self._workspace.settings.affected and not config.option.redfirst_replay
        self._taker: ValueTaker | None = None
        self._session: pytest.Session | None = None
        self._has_concluded = False
        self._runs_again = False
        self._stood_down = False
        self._was_interrupted = False
        self.has_finished = False

    def _adopt(self, handler: MessageHandler) -> None:
        self._handler, self._run, self._workspace = handler, handler.run, handler.files.workspace
        self._sequel = Sequel(handler, self._display.notify)

    def take_store(self, handler: MessageHandler) -> None:
        """Go on with a store that has been opened anew. No test may have been planned yet."""
        self._adopt(handler)
        self._note_arguments()

    def _note_arguments(self) -> None:
        self._handler.files.roles.add_patterns(self._config.getini("python_files"))
        if any(filters := [getattr(self._config.option, name, None) for name in ("keyword", "markexpr", "deselect")]):
            self._handler.filter = hashlib.sha256(ascii(filters).encode()).hexdigest()[:16]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._note_arguments()
        self._aside(self._ask_git)
        self._config.pluginmanager.register(self._amending, "redfirst-amending")
        with self._guard, without_rewriting(), collector.Paused():
            is_distributed = self._config.pluginmanager.has_plugin("dsession")
            is_ahead = IS_AHEAD in self._config.stash
            if self._recording and not is_ahead and self.needs_values():
                from redfirst.runners.pytest.values import ValueTaker

                self._taker = ValueTaker(self._config, self._handler, self._invocation)
                if is_distributed:
                    self._aside(self._taker.take)
                    self._aside(self._taker.check_steadiness)
            # The values can be compared only once every test file has been imported.
            may_skip = self._is_selecting and not is_ahead and (is_distributed or not self._taker)
            unneeded = self._aside(lambda: unneeded_modules(self._workspace, self._handler.filter)) if may_skip else []
            if is_distributed:
                from redfirst.runners.pytest.xdist import Controller

                controller = Controller(
                    self._config, self._handler, self._guard, self._receive, self._records, unneeded
                )
                self._config.pluginmanager.register(controller, "redfirst-controller")
                self._amending.name_of = controller.name_of
                self._stop_recording()
                if self._workspace.settings.early:
                    self._display.notify("--early is off under xdist, whose workers must all collect first")
            else:
                self._watch(unneeded)

    def _aside(self, work: Callable[[], Result]) -> Result:
        return self._recording.watchers.aside(work) if self._recording else work()

    def needs_values(self) -> bool:
        """A run of a part of the suite takes them only if it has to select."""
        config, workspace = self._config, self._workspace
        modules = workspace.state.records.modules()
        left = {module for module in modules - among_arguments(config, modules) if module in workspace.files}
        if left or getattr(config.option, "lf", False) or any("::" in word for word in config.args):
            self._handler.scope = hashlib.sha256(ascii(config.args).encode()).hexdigest()[:16]
        elif workspace.writable and not config.option.redfirst_replay:
            command, folder, _ = self._invocation
            last_command.save(workspace, self._run.last.stamp, folder, command, last_command.WHOLE_FILE)
        stored = workspace.selector.values_at(workspace.present())
        is_known = stored is not None and stored.scope in ("", self._handler.scope)
        return not is_known and (self._is_selecting or not self._handler.scope or not workspace.state.values)

    def _ask_git(self) -> None:
        workspace = self._workspace
        if (
            not workspace.state.records
            and workspace.settings.order == "smart"
            and not self._config.option.redfirst_replay
        ):
            with without_rewriting():
                from redfirst.engine import base
            try:
                self._handler.earlier_texts = base.edited_files(workspace.root, workspace.settings.base)
            except base.NoHistoryError as reason:
                self._display.notify(f"with no record, the order would come from the git diff, but {reason}")
            except UserError as error:
                raise pytest.UsageError(f"redfirst: {error}") from None

    def _watch(self, unneeded: list[str]) -> None:
        config, notify, settings = self._config, self._display.notify, self._workspace.settings
        observer = Observer(self._recording, self._failures, self._guard, lambda m, _: self._receive(None, m))
        self._observer, observer.holders = observer, lambda: self._workspace.state.notes.holders

        def plan(collected: Collected) -> Plan:
            self._receive(None, observer.outside_tests())
            if self._taker and self._recording:
                self._taker.after_collection(self._recording, ordering.existing)
            self._aside(lambda: self._receive(None, {"collected": collected}))
            assert self._handler.plan
            records = [self._workspace.state.records.get(name) for name in self._handler.plan.tests]
            if settings.budget and settings.budget.seconds and not all(records) and not self._handler.plan.is_bound:
                config.pluginmanager.register(Deadline(settings.budget.seconds, self._run.handle))
            observer.unrecorded = self._handler.plan.unrecorded
            return self._handler.plan

        ordering = self._ordering = Ordering(config, self._handler.files.project, self._guard, notify, plan)
        ordering.skip(unneeded)
        config.pluginmanager.register(observer, "redfirst-observer")
        config.pluginmanager.register(ordering, "redfirst-ordering")
        if config.option.redfirst_replay:
            config.pluginmanager.register(Replay(ordering, self._guard, notify, config.option.redfirst_replay))
        elif not (config.option.collectonly or self._run.sweeps) and (settings.early or WANTS_EARLY in config.stash):
            self._run_early(ordering, observer, unneeded)

    def _run_early(self, ordering: Ordering, observer: Observer, unneeded: list[str]) -> None:
        config, is_asked = self._config, self._workspace.settings.early

        def before_tests() -> None:
            self._receive(None, observer.outside_tests())
            self._display.release()

        def prepare(session: pytest.Session, is_collected: bool) -> bool:
            if not self._taker or not self._recording:
                return True
            if is_collected:
                return self._taker.before_tests(self._recording, ordering.existing)
            may_run = self._taker.before_collection(self._recording, session, ordering)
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
        self._handler.receive(sender, message)
        if self._handler.plan and not had_plan:
            collected, plan, workspace = message["collected"], self._handler.plan, self._workspace
            self._stood_down = collected["own_order"]
            if not self._stood_down and not self._run.sweeps and (plan.listed or collected["unimported"]):
                lines = headline(plan, workspace.settings, unimported=self._run.unimported)
                for line in [*lines, *idle_settings(workspace, collected["existing"], collected["whole_modules"])]:
                    self._display.notify(line)
            if sender is not None:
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
        if when == "runtest" and self._records:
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
        self._conclude(session, pytest.ExitCode.OK)
        return result

    def _run_sequel(self, session: pytest.Session) -> None:
        items, observer = [], self._observer
        with self._guard:
            if observer and self._ordering:
                self._receive(None, observer.altered())
                has_lasted = self._run.newly_altered.isdisjoint(observer.altered_in_fixtures)
                items, observer.unrecorded = self._sequel.in_this_process(session, self._ordering, has_lasted), ()
            else:
                self._sequel.in_another_process([test for ran in self._handler.ran_by.values() for test in ran])
        run_items(session, items)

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
        is_interrupted = exitstatus == pytest.ExitCode.INTERRUPTED and self._observer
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
            for name, failure in self._load_errors.items():
                run.handle(events.LoadFailed(name or ".", failure))
                run.handle(events.Stopped("collection"))
            self._load_errors.clear()  # A run may be concluded twice.
            run.handle(events.Stopped(self._ending(session, exitstatus)))
            if self._taker and self._handler.has_new_lazy_imports and not run.last.ending:
                self._taker.take()
            is_first = self._display.last is None
            self._display.last = self._handler.finish()
            if is_first and self._handler.recorded_nothing():
                self._display.notify(
                    "the tests ran no code under test; name it with --redfirst-source=PATH, "
                    "or reinstall the package if the tests use an outdated copy"
                )
            self._check_order(session)
            if not run.sweeps:
                self._handler.files.settle(self._handler.is_whole())

    def _check_order(self, session: pytest.Session) -> None:
        run, option, processes = self._run, self._config.option, list(self._handler.ran_by.values())
        if option.redfirst_replay or self._stood_down or run.last.ending or getattr(option, "usepdb", False):
            return
        doubts = Doubts(run, processes)
        if not doubts.groups:
            return
        with without_rewriting():
            from redfirst.runners.pytest import afterwards
        if found := afterwards.check_order(run, doubts, self._handler.files.project, self._invocation):
            self._amending.amend(session, [run.results[finding.test] for finding in found])
            if session.exitstatus == pytest.ExitCode.INTERRUPTED and session.testsfailed < option.maxfail:
                self._runs_again = True
                self._display.notify("the run had stopped at that failure, so the suite now runs in its own order")

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        run, session = self._run, self._session
        if self._taker:
            self._taker.close()
        has_stopped = run.last.ending or (session and (session.shouldfail or session.shouldstop))
        if session and (self._runs_again or (self._sequel.to_run_again and not has_stopped)):
            from redfirst.runners.pytest import afterwards

            self._display.release()
            sys.stdout.flush()
            status = afterwards.run_in_own_order(
                self._invocation, () if self._runs_again else self._sequel.to_run_again
            )
            session.exitstatus = status if self._runs_again else status or session.exitstatus
            if self._workspace.writable:
                self._display.last = read_state(self._workspace.store_path).last_run

    def _ending(self, session: pytest.Session, exitstatus: int) -> Ending:
        # xdist and --sw also interrupt a run that has had its fill of failures.
        has_had_its_fill = (
            session.shouldstop or session.shouldfail or self._config.option.maxfail
        ) and session.testsfailed
        if exitstatus == pytest.ExitCode.INTERRUPTED and (self._was_interrupted or not has_had_its_fill):
            return "interrupt"
        endings: dict[int, Ending] = {pytest.ExitCode.INTERNAL_ERROR: "crash", pytest.ExitCode.USAGE_ERROR: "start-up"}
        return endings.get(exitstatus, "")

    def pytest_keyboard_interrupt(self, excinfo: "pytest.ExceptionInfo[BaseException]") -> None:
        self._was_interrupted = excinfo.type is KeyboardInterrupt or excinfo.type is pytest.exit.Exception

    def _save(self) -> None:
        run, workspace, last = self._run, self._workspace, self._display.last
        if self._guard.tripped:
            run.give_up()
        elif last:
            with self._guard, collector.Paused():
                self._sequel.leave_due()
                run.save()
                if workspace.writable:
                    self._handler.files.remember_digests()
                    last = self._proved(last)
                elif workspace.settings.prove and last.failures:
                    workspace.notify("nothing was proven, because this run was not saved")
                self._display.last, self._display.details = last, details_of(workspace, last)

    def _proved(self, last: LastRun) -> LastRun:
        if not self._workspace.settings.prove or last.ending == "interrupt" or not any(c.new for c in last.failures):
            return last
        with without_rewriting():
            from redfirst.runners.pytest import afterwards
        afterwards.prove(self._workspace, self._invocation)
        return read_state(self._workspace.store_path).last_run or last  # A proof may have split a cause.
