"""Puts pytest's items into the planned order."""

import json
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path

import pytest

from redfirst import collector
from redfirst.core.model.records import module_of
from redfirst.core.model.suite import Placement
from redfirst.core.planning.plan import Plan
from redfirst.engine.events import LeftOut
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.declared import constrained
from redfirst.runners.pytest.collect.placement import name_of, placements
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.messages import Collected


class Ordering:
    def __init__(
        self,
        config: pytest.Config,
        project: Project,
        guard: Guard,
        notify: Callable[[str], None],
        plan: Callable[[Collected], Plan],
    ) -> None:
        self._config = config
        self._project = project
        self._guard = guard
        self._notify = notify
        self._plan = plan
        self.existing: list[pytest.Item] = []
        self._broken_modules: set[str] = set()
        self._unneeded: dict[str, str] = {}
        """The test files that need no import, by their filenames."""
        self._skipped: dict[pytest.Collector, str] = {}
        self._left_out: dict[str, list[pytest.Item]] = {}
        self._placed: tuple[list[pytest.Item], tuple[Sequence[Placement], Sequence[str]]] | None = None
        self.ran_early: list[pytest.Item] = []
        self.is_suspended = False
        self.before_ordering: Callable[[pytest.Session, list[pytest.Item]], None] = lambda session, items: None
        self.arrange: Callable[[list[pytest.Item], Plan], list[pytest.Item]] = lambda items, plan: items
        """A last say, for suites that demand nothing of the order."""

    def skip(self, modules: Iterable[str]) -> None:
        """Leave these files unimported, unless an argument names them."""
        named = {
            os.path.abspath(self._config.invocation_params.dir / word.partition("::")[0]) for word in self._config.args
        }
        files = {os.path.normpath(os.path.join(self._config.rootpath, module)): module for module in modules}
        self._unneeded = {file: module for file, module in files.items() if file not in named}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.File) or str(collector.path) not in self._unneeded:
            return None
        self._skipped[collector] = self._unneeded[str(collector.path)]
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def take_up(self, session: pytest.Session, tests: Sequence[str]) -> list[pytest.Item]:
        """The items of tests that were left out. The files that were not imported are collected now."""
        wanted, self._unneeded, self.is_suspended = set(map(module_of, tests)), {}, True
        files = [file for file, module in self._skipped.items() if module in wanted]
        late = [item for file in files for item in session.genitems(file)]
        if late:
            self._config.hook.pytest_collection_modifyitems(session=session, config=self._config, items=late)
        for item in late:
            self._left_out.setdefault(name_of(item), []).append(item)
        items = [item for name in tests for item in self._left_out.pop(name, ())]
        compat.select_again(session, items)
        return items

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.existing.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._broken_modules.add(report.nodeid.partition("::")[0])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        # After the yield, every plain hook has selected and sorted. --lf, --ff and --nf still follow.
        yield
        if not self.is_suspended and not self._config.option.redfirst_replay:
            self.before_ordering(session, items)
            with self._guard, collector.Paused():
                self.order(items, self._who_decides())

    def placed(self, items: list[pytest.Item]) -> tuple[Sequence[Placement], Sequence[str]]:
        """Their placements, and the plugins that declare an order. The last answer is kept."""
        if self._placed is None or self._placed[0] != items:
            self._placed = items[:], constrained(items, placements(items, self._project))
        return self._placed[1]

    def order(self, items: list[pytest.Item], as_listed: bool) -> None:
        found, plugins = self.placed(items)
        if plugins and not as_listed:
            self._notify(f"keeping the order declared with {' and '.join(plugins)}")
        by_name: dict[str, list[pytest.Item]] = {}
        for item in items:
            by_name.setdefault(name_of(item), []).append(item)
        existing = [name_of(item) for item in self.existing]
        is_partial = getattr(self._config.option, "lf", False) or any("::" in arg for arg in self._config.args)
        modules = set() if is_partial else {name.partition("::")[0] for name in existing} - self._broken_modules
        plan = self._plan(
            {
                "placements": {name_of(item): tuple(placement) for item, placement in zip(items, found, strict=True)},
                "existing": existing,
                "whole_modules": sorted(modules),
                "own_order": as_listed,
                "unimported": list(dict.fromkeys(self._skipped.values())),
            }
        )
        if as_listed:
            return
        ordered = [item for name in plan.tests for item in by_name.pop(name)]
        is_free = not plugins and not plan.is_bound
        items[:] = self.arrange(ordered, plan) if is_free else ordered
        for item in self.ran_early:
            by_name.pop(name_of(item), None)
        if by_name:
            self._left_out = by_name
            self._config.hook.pytest_deselected(items=[item for left in by_name.values() for item in left])

    def _who_decides(self) -> bool:
        """Say so where another plugin also orders. Return whether we stand down."""
        option = vars(self._config.option)
        if option.get("stepwise") or option.get("stepwise_skip") or option.get("stepwise_reset"):
            self._notify("--sw decides the order, since it would skip the tests that we move; still recording")
            return True
        for name, flag in (("failedfirst", "--ff"), ("newfirst", "--nf")):
            if option.get(name):
                self._notify(f"{flag} decides which tests come first, and redfirst the order among equals")
                return False
        if self._config.pluginmanager.has_plugin("randomly") and option.get("randomly_reorganize"):
            self._notify("redfirst decides the order; pytest-randomly shuffles only the tests that reach no change")
        return False


class Replay:
    """Runs just the tests named in a file, in just that order, whatever other plugins want."""

    def __init__(self, ordering: Ordering, guard: Guard, notify: Callable[[str], None], file: str) -> None:
        self._ordering = ordering
        self._guard = guard
        self._notify = notify
        self._names: list[str] = json.loads(Path(file).read_text("utf-8"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        by_name = {name_of(item): item for item in items}
        missing = [name for name in self._names if name not in by_name]
        if missing:
            self._notify(f"{len(missing)} of the tests to replay were not collected, such as {missing[0]}")
        wanted = [by_name.pop(name) for name in self._names if name in by_name]
        with self._guard:
            self._ordering.order([item for item in items if name_of(item) not in by_name], as_listed=True)
        items[:] = wanted
        config.hook.pytest_deselected(items=list(by_name.values()))


class Deadline:
    """Holds a budget by the clock, for tests whose durations are not known yet."""

    def __init__(self, seconds: float, leave_out: Callable[[LeftOut], None]) -> None:
        self._seconds = seconds
        self._leave_out = leave_out
        self._end = float("inf")
        self._started = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._end = min(self._end, Real.clock() + self._seconds)
        self._started += 1
        items = item.session.items
        # pytest has already chosen the next test, and keeps the fixtures that it shares with this one.
        if Real.clock() > self._end and len(items) > self._started + 1:
            self._leave_out(LeftOut([name_of(left) for left in items[self._started + 1 :]]))
            item.config.hook.pytest_deselected(items=items[self._started + 1 :])
            del items[self._started + 1 :]
        return (yield)
