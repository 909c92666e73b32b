"""The process that keeps the store: it wires up the run, and at the end triages and saves."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from redfirst.core.plan import Plan
from redfirst.core.suite import Failure
from redfirst.errors import UserError
from redfirst.pytest_plugin import without_rewriting
from redfirst.pytest_plugin.display import Display
from redfirst.pytest_plugin.failures import Failures
from redfirst.pytest_plugin.guard import Guard
from redfirst.pytest_plugin.intake import Intake
from redfirst.pytest_plugin.messages import Collected, Message
from redfirst.pytest_plugin.observer import Observer
from redfirst.pytest_plugin.ordering import Deadline, Ordering, Replay
from redfirst.pytest_plugin.recording import Recording
from redfirst.python import collector
from redfirst.report import terminal


class Keeper:
    def __init__(
        self,
        config: pytest.Config,
        intake: Intake,
        display: Display,
        guard: Guard,
        recording: Recording | None,
        stop_recording: Callable[[], None],
    ) -> None:
        self._config = config
        self._intake = intake
        self._run = intake.run
        self._display = display
        self._guard = guard
        self._recording = recording
        self._stop_recording = stop_recording
        self._failures = Failures(intake.workspace.project, intake.workspace.cache)
        self._load_errors: dict[str, Failure] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._intake.workspace.roles.add_patterns(self._config.getini("python_files"))
        self._ask_git()
        with self._guard, without_rewriting():
            if self._config.pluginmanager.has_plugin("dsession"):
                from redfirst.pytest_plugin.distributed import Controller

                controller = Controller(self._config, self._intake, self._guard, self._receive, bool(self._recording))
                self._config.pluginmanager.register(controller, "redfirst-controller")
                self._stop_recording()
                if self._run.settings.early:
                    self._display.notify("--early is off under xdist, whose workers must all collect first")
            else:
                self._watch()

    def _ask_git(self) -> None:
        run = self._run
        if not run.ledger.records and run.settings.order == "smart" and not self._config.option.redfirst_replay:
            with without_rewriting():
                from redfirst.python import git
            try:
                self._intake.earlier_texts = git.edited_files(run.root, run.settings.base)
            except git.NoHistoryError as reason:
                self._display.notify(f"with no record, the order would come from the git diff, but {reason}")
            except UserError as error:
                raise pytest.UsageError(f"redfirst: {error}") from None

    def _watch(self) -> None:
        config, notify, settings = self._config, self._display.notify, self._run.settings
        observer = Observer(self._recording, self._failures, self._guard, lambda m, _: self._receive(None, m))

        def plan(collected: Collected) -> Plan:
            self._receive(None, {**observer.outside_tests(), "collected": collected})
            assert self._intake.plan
            records = [self._run.ledger.records.get(name) for name in self._intake.plan.tests]
            if settings.budget and settings.budget.seconds and not all(records) and not self._intake.plan.is_bound:
                config.pluginmanager.register(Deadline(settings.budget.seconds, self._run.last.left_out.extend))
            return self._intake.plan

        ordering = Ordering(config, self._intake.workspace.project, self._guard, notify, plan)
        config.pluginmanager.register(observer, "redfirst-observer")
        config.pluginmanager.register(ordering, "redfirst-ordering")
        if config.option.redfirst_replay:
            config.pluginmanager.register(Replay(ordering, self._guard, notify, config.option.redfirst_replay))
        elif settings.early and not config.option.collectonly:
            from redfirst.pytest_plugin.early import Early

            def before_tests() -> None:
                self._receive(None, observer.outside_tests())
                self._display.release()

            config.pluginmanager.register(Early(self._intake.workspace, ordering, self._guard, before_tests))

    def _receive(self, sender: object, message: Message) -> None:
        had_plan = self._intake.plan is not None
        self._intake.receive(sender, message)
        if self._intake.plan and not had_plan:
            if not message["collected"]["own_order"] and self._intake.plan.listed:
                for line in terminal.headline(self._intake.plan, self._run.settings):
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

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        run = self._run
        self._stop_recording()
        self._display.hold()
        if self._guard.tripped:
            return
        with self._guard, collector.Paused():
            for name, failure in self._load_errors.items():
                run.take_load_error(name or ".", failure)
            self._intake.finish()
            self._display.last = run.last
            self._intake.workspace.settle(self._intake.is_whole())
            if self._intake.recorded_nothing():
                self._display.notify(
                    "the tests ran no code under test; name it with --redfirst-source=PATH, "
                    "or reinstall the package if the tests use an outdated copy"
                )
            run.save()
        if self._config.option.redfirst_outcomes:
            results = [[r.name, r.outcome, r.failure and r.failure.message] for r in run.results.values()]
            Path(self._config.option.redfirst_outcomes).write_text(json.dumps(results), "utf-8")
        plan = self._intake.plan
        if plan and plan.elsewhere and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK  # There are more shards than tests.
