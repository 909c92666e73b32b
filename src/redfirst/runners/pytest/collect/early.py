"""--early: run the likeliest tests while pytest has yet to collect the rest.

There is still one tree of nodes. We walk down to a few files ahead of pytest, and hand it the same reports when it
gets there, so that nothing is imported, counted or reported twice.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import pytest

from redfirst import collector
from redfirst.core.model.reasons import Reason
from redfirst.core.planning.plan import CLOSE
from redfirst.engine import events, planning, selection
from redfirst.engine.run import Run
from redfirst.languages.python.project import Project
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.declared import constrained
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.pytest.collect.placement import placements
from redfirst.runners.python.guard import Guard

MAX_TESTS = 20
MAX_FILES = 5


class Early:
    def __init__(
        self,
        run: Run,
        project: Project,
        ordering: Ordering,
        guard: Guard,
        before_collecting: Callable[[pytest.Session], bool],
        before_tests: Callable[[], None],
    ) -> None:
        """`before_collecting` is called if there are tests to run early, and says whether they may."""
        self._before_collecting = before_collecting
        self._chosen: dict[str, Reason] = {}
        self._run = run
        self._project = project
        self._ordering = ordering
        self._guard = guard
        self._before_tests = before_tests
        self._session: Any = None
        self._reports: dict[pytest.Collector, pytest.CollectReport] = {}
        self._done = ordering.ran_early
        self._failures_held = 0
        self._looping: pytest.Session | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        with self._guard:
            if (likeliest := self._likeliest(session.config)) and self._before_collecting(session):
                self._chosen = likeliest
        self._session = session

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        return self._reports.get(collector)

    @pytest.hookimpl(trylast=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # The session's own report comes before those of the files, and lists the nodes that the arguments name.
        session, self._session = self._session, None
        if session is None or not report.passed or compat.has_unknown_arguments(session):
            return
        if names := self._chosen:
            self._run.workspace.notify(f"running up to {len(names)} of the likeliest tests before collecting the rest")
            self._run.handle(events.RanAhead(names))
        failed_before = session.testsfailed
        for name in names:
            item = self._selected(session, report.result, name)
            if item and not session.shouldfail and not session.shouldstop:
                self._before_tests()
                # With the session as what comes next, only the session's fixtures stay up.
                session.config.hook.pytest_runtest_protocol(item=item, nextitem=session)
                self._done.append(item)
        # pytest takes failures that it counts before its loop for errors of collection.
        self._failures_held, session.testsfailed = session.testsfailed - failed_before, failed_before

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        if not self._ordering.is_suspended:
            items[:] = [*self._done, *(item for item in items if item not in self._done)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        del session.items[: len(self._done)]
        self._looping = session
        try:
            return (yield)
        finally:
            session.items[:0] = self._done
            self._release(session)

    def pytest_runtest_logstart(self) -> None:
        if self._looping:
            self._release(self._looping)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._release(session)

    def _release(self, session: pytest.Session) -> None:
        session.testsfailed += self._failures_held
        self._failures_held = 0

    def _likeliest(self, config: pytest.Config) -> dict[str, Reason]:
        workspace = self._run.workspace
        is_selecting = workspace.settings.affected
        records = selection.candidates(workspace) if is_selecting else list(workspace.state.records.values())
        option = vars(config.option)
        reason = ""
        if workspace.settings.order != "smart" or workspace.settings.shard or workspace.settings.budget:
            reason = "it needs the smart order, and no shard or budget"
        elif option.get("stepwise") or option.get("lf"):
            reason = "--sw and --lf select from the whole suite"
        elif not workspace.state.records:
            reason = "there is no record yet"
        elif config.pluginmanager.has_plugin("django") or any(record.placement.tier for record in records):
            reason = "the suite declares an order"
        if reason:
            if workspace.settings.early:
                workspace.notify(f"--early is off: {reason}")
            return {}
        with collector.Paused():
            plan = planning.plan_for(workspace, records)
        bound = {
            name
            for record in planning.with_demands(workspace, records)
            for name in (record.name, *record.placement.after)
            if record.placement.after or record.placement.together
        }
        names: list[str] = []
        files: set[str] = set()
        likeliest = plan.tests[: plan.urgent]
        if is_selecting and selection.awaits_values(workspace):  # Until then, every test counts as affected.
            likeliest = [name for name in likeliest if plan.reasons[name].why in CLOSE]
        for name in likeliest[:MAX_TESTS]:
            placement = workspace.state.records[name].placement
            is_cheap = all(workspace.state.setup_seconds.get(scope, 1) < 0.05 for scope in placement.scopes)
            if name not in bound and (is_cheap or not names) and len(files | {placement.module}) <= MAX_FILES:
                names.append(name)
                files.add(placement.module)
        return {name: plan.reasons[name] for name in names}

    def _selected(self, session: pytest.Session, roots: Sequence[Any], name: str) -> pytest.Item | None:
        """The item of this name, if the arguments include it and no hook deselects it."""
        if session.shouldfail or session.shouldstop:
            return None
        items = list(self._find(roots, session.config.rootpath / name.partition("::")[0], name))[:1]
        if not items or constrained(items, placements(items, self._project))[1]:
            return None
        stats = getattr(session.config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
        self._ordering.is_suspended = True
        try:
            session.config.hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
        except Exception:  # A hook that needs the whole suite gets it later.
            return None
        finally:
            self._ordering.is_suspended = False
            stats.pop("deselected", None)  # They are deselected again, and counted, with the rest.
        return next((item for item in items if item.nodeid == name), None)

    def _find(self, nodes: Sequence[Any], path: Any, name: str) -> Iterator[pytest.Item]:
        for node in nodes:
            if isinstance(node, pytest.Item):
                if node.nodeid == name:
                    yield node
            elif node.path in path.parents or (node.path == path and name.startswith(f"{node.nodeid}::")):
                if node not in self._reports:
                    self._reports[node] = compat.collect(node)
                yield from self._find(self._reports[node].result, path, name)
