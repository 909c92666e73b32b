"""Runs the likeliest tests before there is a plan: before collection (`--early`), or before values are compared.

There is still one tree of nodes. We walk down to a few files ahead of pytest, and hand it the same reports when it
gets there, so that nothing is imported, counted or reported twice.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import pytest

from redfirst import collector
from redfirst.core.model.reasons import Reason
from redfirst.core.model.suite import Record
from redfirst.engine import events, planning, selection
from redfirst.engine.run import Run
from redfirst.languages.python.project import Project
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.declared import constrained
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.pytest.collect.placement import name_of, placements
from redfirst.runners.python.guard import Guard

MAX_TESTS = 20
MAX_FILES = 5
LEAST_VALUE_BYTES = 30_000
"""Fewer packed values are compared in a moment."""


class Early:
    def __init__(
        self,
        run: Callable[[], Run],
        project: Project,
        ordering: Ordering,
        guard: Guard,
        prepare: Callable[[pytest.Session, bool], bool],
        before_tests: Callable[[], None],
        precedes_collection: bool,
    ) -> None:
        """If there are such tests, `prepare` says whether they may run. It is told whether collection is over."""
        self._prepare = prepare
        self._precedes_collection = precedes_collection
        self._chosen: dict[str, Reason] = {}
        self._present_run = run
        self._project = project
        self._ordering = ordering
        self._guard = guard
        self._before_tests = before_tests
        self._session: Any = None
        self._reports: dict[pytest.Collector, pytest.CollectReport] = {}
        self._done = ordering.ran_early
        self._failures_held = 0
        self._looping: pytest.Session | None = None

    @property
    def _run(self) -> Run:
        """A run that is loaded ahead gets a new one whenever the store has been written."""
        return self._present_run()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        with self._guard:
            if self._precedes_collection and (likeliest := self._on_record(session)) and self._prepare(session, False):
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
        if self._chosen:
            notice = f"running up to {len(self._chosen)} of the likeliest tests before collecting the rest"
            self._run.workspace.notify(notice)
            self._run_ahead(session, self._chosen, lambda name: self._selected(session, report.result, name), False)

    def before_comparing(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Collection is over. If the plan would have to wait for values, the closest tests do not."""
        workspace, chosen = self._run.workspace, {}
        with self._guard, collector.Paused():
            sizes = [len(values.packed) for values in workspace.state.values.values()]
            is_slow = max(sizes, default=0) >= LEAST_VALUE_BYTES and selection.has_yet_to_compare(workspace)
            if is_slow and not (self._done or session.testsfailed or self._obstacle(session.config)):
                known, places = workspace.state.records, self._ordering.placed(items)[0]
                records = [
                    (known.get(name) or Record(name))._replace(placement=placement)
                    for name, placement in zip(map(name_of, items), places, strict=True)
                ]
                chosen = likeliest if (likeliest := self._likeliest(records)) and self._prepare(session, True) else {}
        if chosen:
            self._run_ahead(session, chosen, {name_of(item): item for item in items}.get, True)

    def _run_ahead(
        self,
        session: pytest.Session,
        tests: Mapping[str, Reason],
        item_named: Callable[[str], pytest.Item | None],
        is_collected: bool,
    ) -> None:
        self._run.handle(events.RanAhead(tests, is_collected))
        failed_before = session.testsfailed
        for name in tests:
            if not session.shouldfail and not session.shouldstop and (item := item_named(name)):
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

    def _obstacle(self, config: pytest.Config) -> str:
        settings, option = self._run.workspace.settings, vars(config.option)
        if settings.order != "smart" or settings.shard or settings.budget:
            return "it needs the smart order, and no shard or budget"
        if option.get("stepwise") or option.get("lf"):
            return "--sw and --lf select from the whole suite"
        return "" if self._run.workspace.state.records else "there is no record yet"

    def _on_record(self, session: pytest.Session) -> dict[str, Reason]:
        workspace = self._run.workspace
        is_selecting = workspace.settings.affected
        records = (
            selection.candidates_without_comparing(workspace)
            if is_selecting
            else list(workspace.state.records.values())
        )
        obstacle = self._obstacle(session.config)
        if session.config.pluginmanager.has_plugin("django") or any(record.placement.tier for record in records):
            obstacle = obstacle or "the suite declares an order"
        if obstacle and workspace.settings.early:
            workspace.notify(f"--early is off: {obstacle}")
        with collector.Paused():
            return {} if obstacle else self._likeliest(records)

    def _likeliest(self, records: Sequence[Record]) -> dict[str, Reason]:
        workspace = self._run.workspace
        plan, placed = planning.first_tests(workspace, records), {test.name: test.placement for test in records}
        bound = {
            name
            for record in planning.with_demands(workspace, records)
            for name in (record.name, *record.placement.after)
            if record.placement.after or record.placement.together
        }
        names: list[str] = []
        files: set[str] = set()
        for name in plan.tests[:MAX_TESTS]:
            placement = placed[name]
            is_free = name not in bound and (placement.floats or not placement.tier)
            is_cheap = all(workspace.state.setup_seconds.get(scope, 1) < 0.05 for scope in placement.scopes)
            if is_free and (is_cheap or not names) and len(files | {placement.module}) <= MAX_FILES:
                names.append(name)
                files.add(placement.module)
        return {name: plan.reasons[name] for name in names}

    def _selected(self, session: pytest.Session, roots: Sequence[Any], name: str) -> pytest.Item | None:
        """The item of this name, if the arguments include it and no hook deselects it."""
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
