"""The process that keeps the store: it wires up the run, and at the end triages and saves."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from redfirst import collector
from redfirst.core.model.suite import Failure
from redfirst.core.planning.plan import Plan
from redfirst.engine import events
from redfirst.errors import UserError
from redfirst.report import terminal
from redfirst.runners.pytest import without_rewriting
from redfirst.runners.pytest.collect.ordering import Deadline, Ordering, Replay
from redfirst.runners.pytest.display import Display
from redfirst.runners.pytest.guard import Guard
from redfirst.runners.pytest.handler import MessageHandler
from redfirst.runners.pytest.messages import Collected, Message
from redfirst.runners.pytest.record.failures import Failures
from redfirst.runners.pytest.record.observer import Observer
from redfirst.runners.pytest.record.recording import Recording


class SessionPlugin:
    def __init__(
        self,
        config: pytest.Config,
        handler: MessageHandler,
        display: Display,
        guard: Guard,
        recording: Recording | None,
        stop_recording: Callable[[], None],
    ) -> None:
        self._config = config
        self._handler = handler
        self._run = handler.run
        self._workspace = handler.files.workspace
        self._display = display
        self._guard = guard
        self._recording = recording
        self._stop_recording = stop_recording
        self._failures = Failures(handler.files.project, handler.files.cache)
        self._load_errors: dict[str, Failure] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._handler.files.roles.add_patterns(self._config.getini("python_files"))
        self._ask_git()
        with self._guard, without_rewriting():
            if self._config.pluginmanager.has_plugin("dsession"):
                from redfirst.runners.pytest.xdist import Controller

                controller = Controller(self._config, self._handler, self._guard, self._receive, bool(self._recording))
                self._config.pluginmanager.register(controller, "redfirst-controller")
                self._stop_recording()
                if self._workspace.settings.early:
                    self._display.notify("--early is off under xdist, whose workers must all collect first")
            else:
                self._watch()

    def _ask_git(self) -> None:
        workspace = self._workspace
        if (
            not workspace.state.records
            and workspace.settings.order == "smart"
            and not self._config.option.redfirst_replay
        ):
            with without_rewriting():
                from redfirst.engine import git
            try:
                self._handler.earlier_texts = git.edited_files(workspace.root, workspace.settings.base)
            except git.NoHistoryError as reason:
                self._display.notify(f"with no record, the order would come from the git diff, but {reason}")
            except UserError as error:
                raise pytest.UsageError(f"redfirst: {error}") from None

    def _watch(self) -> None:
        config, notify, settings = self._config, self._display.notify, self._workspace.settings
        observer = Observer(self._recording, self._failures, self._guard, lambda m, _: self._receive(None, m))

        def plan(collected: Collected) -> Plan:
            self._receive(None, {**observer.outside_tests(), "collected": collected})
            assert self._handler.plan
            records = [self._workspace.state.records.get(name) for name in self._handler.plan.tests]
            if settings.budget and settings.budget.seconds and not all(records) and not self._handler.plan.is_bound:
                config.pluginmanager.register(Deadline(settings.budget.seconds, self._run.handle))
            return self._handler.plan

        ordering = Ordering(config, self._handler.files.project, self._guard, notify, plan)
        config.pluginmanager.register(observer, "redfirst-observer")
        config.pluginmanager.register(ordering, "redfirst-ordering")
        if config.option.redfirst_replay:
            config.pluginmanager.register(Replay(ordering, self._guard, notify, config.option.redfirst_replay))
        elif settings.early and not config.option.collectonly:
            from redfirst.runners.pytest.collect.early import Early

            def before_tests() -> None:
                self._receive(None, observer.outside_tests())
                self._display.release()

            config.pluginmanager.register(
                Early(self._run, self._handler.files.project, ordering, self._guard, before_tests)
            )

    def _receive(self, sender: object, message: Message) -> None:
        had_plan = self._handler.plan is not None
        self._handler.receive(sender, message)
        if self._handler.plan and not had_plan:
            if not message["collected"]["own_order"] and self._handler.plan.listed:
                for line in terminal.headline(self._handler.plan, self._workspace.settings):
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
                run.handle(events.LoadFailed(name or ".", failure))
            self._display.last = self._handler.finish()
            self._handler.files.settle(self._handler.is_whole())
            if self._handler.recorded_nothing():
                self._display.notify(
                    "the tests ran no code under test; name it with --redfirst-source=PATH, "
                    "or reinstall the package if the tests use an outdated copy"
                )
            run.save()
        if self._config.option.redfirst_outcomes:
            results = [[r.name, r.outcome, r.failure and r.failure.message] for r in run.results.values()]
            Path(self._config.option.redfirst_outcomes).write_text(json.dumps(results), "utf-8")
        plan = self._handler.plan
        if plan and plan.elsewhere and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK  # There are more shards than tests.
