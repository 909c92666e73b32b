"""pytest-xdist: every worker orders from the controller's ledger, and reports over xdist's own channel."""

import pickle
from collections.abc import Callable
from typing import Any

import pytest

from redfirst.core.plan import Plan
from redfirst.core.suite import Failure, Result
from redfirst.pytest_plugin.failures import Failures
from redfirst.pytest_plugin.guard import Guard
from redfirst.pytest_plugin.intake import Intake
from redfirst.pytest_plugin.messages import ATTRIBUTE, Collected, Message
from redfirst.pytest_plugin.observer import Observer
from redfirst.pytest_plugin.ordering import Ordering
from redfirst.pytest_plugin.recording import Recording
from redfirst.pytest_plugin.workspace import RUNNER, Workspace
from redfirst.python.cache import Cache
from redfirst.python.project import Project
from redfirst.run import Run

DEALT_PER_WORKER = 25


class Controller:
    def __init__(
        self,
        config: pytest.Config,
        intake: Intake,
        guard: Guard,
        receive: Callable[[object, Message], None],
        should_record: bool,
    ) -> None:
        self._run = run = intake.run
        self._guard = guard
        self._receive = receive
        config.option.loadscopereorder = False  # It would sort our groups by their size.
        state = run.settings, run.ledger, run.files, run.unknown, intake.earlier_texts
        self._input = {
            "state": pickle.dumps(state),
            "record": should_record,
            "dist": config.option.dist,
            "chunk": getattr(config.option, "maxschedchunk", None),
        }

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["redfirst"] = self._input

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with self._guard:
            for message in vars(report).pop(ATTRIBUTE, ()):
                self._receive(getattr(report, "node", ""), message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        # Only loadgroup appends to ids, and its suffix comes after any parameters.
        name, _, group = crashitem.rpartition("@")
        has_group = self._input["dist"] == "loadgroup" and name and "]" not in group
        self._run.take(Result(name if has_group else crashitem, "failed", failure=Failure("its worker crashed")))


class Worker:
    def __init__(self, config: Any, project: Project, cache: Cache, guard: Guard) -> None:
        self._config = config
        self._guard = guard
        self._input = config.workerinput["redfirst"]
        self.should_record: bool = self._input["record"]
        settings, ledger, files, unknown, earlier_texts = pickle.loads(self._input["state"])
        run = Run(config.rootpath, settings._replace(readonly=True), RUNNER, lambda _: None, ledger)
        run.files, run.unknown = files, unknown
        self._intake = Intake(Workspace(run, project, cache))
        self._intake.workspace.roles.add_patterns(config.getini("python_files"))
        self._intake.earlier_texts = earlier_texts
        self._outbox: list[Message] = []

    def watch(self, recording: Recording | None) -> None:
        workspace = self._intake.workspace
        observer = Observer(recording, Failures(workspace.project, workspace.cache), self._guard, self._send)

        def plan(collected: Collected) -> Plan:
            self._outbox.append({**observer.outside_tests(), "collected": collected})
            self._intake.receive(None, self._outbox[-1])
            assert self._intake.plan
            return self._intake.plan

        ordering = Ordering(self._config, workspace.project, self._guard, lambda _: None, plan)
        ordering.arrange = self._spread
        self._config.pluginmanager.register(observer, "redfirst-observer")
        self._config.pluginmanager.register(ordering, "redfirst-ordering")
        self._config.pluginmanager.register(self, "redfirst-worker")

    def _send(self, message: Message, report: pytest.TestReport) -> None:
        vars(report).setdefault(ATTRIBUTE, []).append(message)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # What was collected rides on the first report.
        while self._outbox:
            self._send(self._outbox.pop(), report)

    def _spread(self, items: list[pytest.Item], plan: Plan) -> list[pytest.Item]:
        """xdist first hands each worker a run of consecutive tests. Deal the best ones over those runs."""
        workers: int = self._config.workerinput["workercount"]
        if self._input["dist"] == "worksteal":
            sizes = [(len(items) + turn) // workers for turn in range(workers)]
        elif self._input["dist"] == "load" and len(items) >= 2 * workers:
            sizes = [max(min(len(items) // workers // 4, self._input["chunk"] or len(items)), 2)] * workers
        else:
            return items
        dealt = min(plan.urgent, workers * min(*sizes, DEALT_PER_WORKER))
        rest = iter(items[dealt:])
        spread: list[pytest.Item] = []
        for turn, size in enumerate(sizes):
            hand = items[turn:dealt:workers]
            spread += [*hand, *(next(rest) for _ in range(size - len(hand)))]
        return [*spread, *rest]
