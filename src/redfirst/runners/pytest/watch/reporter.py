"""Tells `redfirst watch` how one run of pytest is going."""

from collections.abc import Collection, Generator, Sequence

import pytest

from redfirst.engine import selection
from redfirst.engine.planning import spared_by_affected, with_demands
from redfirst.engine.workspace import Workspace
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.entry import STARTED
from redfirst.runners.pytest.invocation import among_arguments
from redfirst.runners.pytest.session import WANTS_EARLY
from redfirst.runners.python.hidden import top_of
from redfirst.runners.python.reporter import Reporter
from redfirst.runners.python.warm_process import WarmProcess
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request
from redfirst.worker.recipe import send_result

LEAST_FILES_FOR_EARLY = 3
LEAST_TESTS_FOR_EARLY = 100
SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")


class PytestReporter(Reporter):
    def __init__(self, warm_process: WarmProcess, request: Request, config: pytest.Config) -> None:
        super().__init__(warm_process, request, config.rootpath)
        self._config = config
        self._marked_by_plugins = compat.marked_for_rewriting(self._config)
        self._session: pytest.Session | None = None
        self._has_started = self._is_skipped = False
        self._load_errors: list[pytest.CollectReport] = []
        self._expected = 0
        self._collected: list[pytest.Item] = []
        self._is_selecting = request.scope == "affected"
        config.stash[WANTS_EARLY] = self._wants_early

    @pytest.hookimpl(trylast=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self._has_started:
            self._fail(report)
        elif report.failed:
            self._load_errors.append(report)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._collected = items

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        stops = self._load_errors and not self._config.option.continue_on_collection_errors
        if self._has_started:
            self._flush()
            self.send(messages.Planned(tests=len(session.items)))
        self._start(0 if stops else len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._start(len(ids))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, object, object]:
        self.stop_if_cancelled()
        return (yield)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._start(self._expected or len(self._collected))
        self.send(messages.Running(test=nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._fail(report)
        self._is_skipped = report.skipped or (self._is_skipped and report.when != "setup")
        if report.when == "teardown":
            self.send(messages.Done(test=report.nodeid, is_skipped=self._is_skipped))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self, config: pytest.Config) -> None:
        self.remember_libraries()
        if self._session:
            last = getattr(config.pluginmanager.get_plugin("redfirst-display"), "last", None)
            self._flush()
            status = int(self._session.exitstatus)
            send_result(self._warm_process.pipe, status, config.rootpath, config.option.redfirst_store, last)

    def remember_libraries(self) -> None:
        # pytest rewrites the assertions of the helpers that a conftest names, but only as it imports them.
        self.tell_libraries(but=set(map(top_of, compat.marked_for_rewriting(self._config) - self._marked_by_plugins)))

    def _wants_early(self, workspace: Workspace, unneeded: Collection[str]) -> bool:
        """With much to collect, the likeliest tests should not wait for it. The record then has to give the count."""
        modules = workspace.state.records.modules().difference(unneeded)
        modules = among_arguments(self._config, modules)
        workspace.state.records.unpack(modules)
        records = selection.candidates_without_comparing(workspace)
        collected = [record for record in records if record.placement.module in modules]
        is_much = len(modules) >= LEAST_FILES_FOR_EARLY and len(collected) >= LEAST_TESTS_FOR_EARLY
        if workspace.settings.early or (is_much and self._is_selecting and not self._warm_process.forks.is_fresh):
            is_known = self._is_selecting and not selection.has_yet_to_compare(workspace)
            spared = spared_by_affected(workspace, with_demands(workspace, records)) if is_known else set()
            self._expected = sum(record.name not in spared for record in collected)
        return bool(self._expected)

    def _start(self, tests: int) -> None:
        if not self._has_started:
            self._has_started = True
            self.check_preloaded()
            self._flush()
            startup = self._config.stash.get(STARTED, None)
            self.send(messages.Started(tests=tests, closest=startup.closest if startup else 0))
            for report in self._load_errors:
                self._fail(report)

    def _flush(self) -> None:
        """Watch reads redfirst's notices from the output."""
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.flush()

    def _fail(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.nodeid not in self._failed:
            trace = report.longreprtext
            crash = getattr(report.longrepr, "reprcrash", None)
            raised = [line[1:].strip() for line in trace.splitlines() if line.startswith("E ")]
            message = crash.message if crash else raised[-1] if raised else trace
            if isinstance(report, pytest.CollectReport) and message.startswith(SYNTAX_ERRORS):
                # The rest is the machinery of imports.
                trace = "\n".join(line for line in trace.splitlines() if line.startswith("E "))
            self.fail(report.nodeid, message, trace)
