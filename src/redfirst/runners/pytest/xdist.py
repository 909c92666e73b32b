"""pytest-xdist: every worker orders from the controller's state, and reports over xdist's own channel."""

from collections.abc import Callable
from typing import Any

import pytest

from redfirst.core.model.suite import Failure, Result
from redfirst.core.planning.plan import Plan
from redfirst.engine.events import Ended
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.pytest.record.observer import PytestObserver
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.files import PYTEST, PythonFiles
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.messages import ATTRIBUTE, VERSION, Collected, Message
from redfirst.runners.python.recording import Recording

DEALT_PER_WORKER = 25


class Controller:
    def __init__(
        self,
        config: pytest.Config,
        handler: MessageHandler,
        guard: Guard,
        receive: Callable[[object, Message], None],
        should_record: bool,
        unneeded: list[str],
    ) -> None:
        self._run = handler.run
        self._guard = guard
        self._receive = receive
        workspace = handler.files.workspace
        if hasattr(config.option, "loadscopereorder"):
            config.option.loadscopereorder = False  # It would sort our groups by their size.
        elif config.option.dist in ("loadscope", "loadfile", "loadgroup"):
            workspace.notify(f"before 3.8, xdist sorts the groups of --dist {config.option.dist} by size; upgrade it")
        budget = workspace.settings.budget
        if budget and budget.seconds and not workspace.state.records:
            workspace.notify("with no durations on record, a budget in seconds is only an estimate under xdist")
        self._input = {
            "version": VERSION,
            "workspace": handler.files.workspace.packed(),
            "earlier_texts": dict(handler.earlier_texts),
            "record": should_record,
            "unneeded": unneeded,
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
    def pytest_testnodedown(self, node: Any) -> None:
        with self._guard:
            for message in getattr(node, "workeroutput", {}).get(ATTRIBUTE, ()):
                self._receive(node, message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        result = Result(self.name_of(crashitem), "failed", failure=Failure("its worker crashed"))
        for event in (Ended(result), result):
            self._run.handle(event)

    def name_of(self, nodeid: str) -> str:
        # Only loadgroup appends to ids, and its suffix comes after any parameters.
        name, _, group = nodeid.rpartition("@")
        return name if self._input["dist"] == "loadgroup" and name and "]" not in group else nodeid


class Worker:
    def __init__(self, config: Any, project: Project, cache: Cache, guard: Guard) -> None:
        self._config = config
        self._guard = guard
        self._input = config.workerinput["redfirst"]
        self.should_record: bool = self._input["record"]
        if (theirs := self._input.get("version", 0)) != VERSION:
            raise pytest.UsageError(
                f"redfirst: the messages of xdist's controller have version {theirs}, and this worker's {VERSION}; "
                "install the same release of redfirst for both"
            )
        workspace = Workspace.unpacked(config.rootpath, PYTEST, self._input["workspace"])
        self._handler = MessageHandler(PythonFiles(workspace, project, cache))
        self._handler.files.roles.add_patterns(config.getini("python_files"))
        self._handler.earlier_texts = self._input["earlier_texts"]
        self._outbox: list[Message] = []

    def watch(self, recording: Recording | None) -> None:
        files = self._handler.files
        observer = PytestObserver(recording, Failures(files.project, files.cache), self._guard, self._send)

        self._observer, observer.holders = observer, lambda: files.workspace.state.notes.holders

        def plan(collected: Collected) -> Plan:
            self._outbox.append({**observer.outside_tests(), "collected": collected})
            self._handler.receive(None, self._outbox[-1])
            assert self._handler.plan
            observer.unrecorded = self._handler.plan.unrecorded
            return self._handler.plan

        ordering = Ordering(self._config, files.project, self._guard, lambda _: None, plan)
        ordering.arrange = self._spread
        ordering.skip(self._input["unneeded"])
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        with self._guard:
            self._outbox.append(self._observer.after_tests())
        self._config.workeroutput[ATTRIBUTE] = self._outbox  # A worker that ran no test has sent nothing yet.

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
