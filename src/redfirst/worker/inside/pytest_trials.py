"""The pytest plugin that makes a worker of pytest, for trials. PYTEST_DONT_REWRITE"""

import _imp
import os
import sys
from collections.abc import Generator, Sequence
from time import perf_counter
from typing import Any

import pytest

from . import messages
from .errors import failure_in_trial, first_line
from .limits import EndlessLoop, Phase, Stopped
from .outcomes import Tally
from .protocol import VARIABLE
from .trials import Trials

# Once a mutant has looped this often, its other tests get only a little more than their usual time.
PROVEN_LOOPS = 2
SHORT_GRACE = 0.03
# These would stop the tests early, wait for a person, start workers, or overwrite the user's reports.
SWITCHED_OFF: dict[str, object] = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "basetemp", "log_file", "allure_report_dir", "pastebin")),
    **dict.fromkeys(("usepdb", "trace", "lf", "stepwise", "json_report", "looponfail", "testmon", "loadgroup"), False),
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "maxfail": 0,
    "tbstyle": "no",
    "cov_source": [],
    "no_redfirst": True,
    "redfirst_replay": None,
    "stepwise_skip": False,
    "failedfirst": False,
    "newfirst": False,
    "continue_on_collection_errors": True,
}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    if VARIABLE not in os.environ:  # A test has started this pytest with the same arguments.
        return (yield)
    _relocate_cached_tests()
    trials = PytestTrials()
    files = trials.wait_to_collect(str(early_config.rootpath), str(early_config.inipath))
    options = early_config.known_args_namespace
    vars(options).update(SWITCHED_OFF)
    # Their conftest.py files are then loaded first, as if they were named.
    options.file_or_dir = options.file_or_dir or files
    early_config.pluginmanager.register(trials)
    try:
        return (yield)
    except Exception as error:
        trials.report_unloaded("", error)
        trials.leave()


class PytestTrials(Trials):
    def __init__(self) -> None:
        super().__init__()
        self._deselected: list[pytest.Item] = []
        self._tally = Tally()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(SWITCHED_OFF)
        config.option.doctestmodules = getattr(config.option, "doctestmodules", False) or self._request.doctests
        config.args = list(self._request.files) or config.args
        return (yield)

    def pytest_exception_interact(self, node: object, call: "pytest.CallInfo[object]") -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.report_unloaded(node.nodeid, call.excinfo.value)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            self._loaded.append(report.nodeid)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if self._request.files:  # A test that was asked for by its file runs, even if an option deselects it.
            self._deselected += items

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in [*self._deselected, *session.items]}
        try:
            if request := self.wait_to_run(list(items)):
                self._run(session, items, request)
        finally:
            if self.is_fork:
                self.leave()
        return True

    def _run(self, session: pytest.Session, items: dict[str, pytest.Item], request: messages.RunTests) -> None:
        limits, grace = request.limits, request.grace
        chosen = session.items = [items[name] for name in dict.fromkeys(request.tests) if name in items]
        loops = 0
        try:
            for item, following in zip(chosen, [*chosen[1:], None], strict=False):
                self._turns.before_test()
                limit = limits[item.nodeid] + (grace if loops < PROVEN_LOOPS else SHORT_GRACE) if limits else 0
                if self._stopper.is_stopping or not self._test(item, following, limit):
                    return
                loops += isinstance(self._tally.error, EndlessLoop)
        finally:
            self._stopper.phase = "idle"
            session._setupstate.teardown_exact(None)
        self._pipe.send(messages.Finished())

    def _test(self, item: pytest.Item, following: pytest.Item | None, limit: float) -> bool:
        """Returns whether more tests can run in this process."""
        tally = self._tally = Tally()
        # Wording a traceback often takes longer than the test.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign,assignment]
        started, stray = perf_counter(), None
        if limit:
            self._stopper.limit_processor_time(limit)
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        except (EndlessLoop, MemoryError, Stopped) as error:
            stray = error  # It struck in pytest's own code, whose state can no longer be trusted.
        self._stopper.phase = "idle"
        if limit:
            self._stopper.limit_processor_time(0)
        if not self._pipe.is_ours:
            os._exit(0)  # A test's own fork has run on.
        if self._stopper.is_stopping:
            return False
        outcome = "failed" if stray else tally.outcome or "skipped"
        self._pipe.send(
            messages.Tested(
                name=item.nodeid,
                outcome=outcome,
                duration=perf_counter() - started,
                xfailed=tally.xfailed,
                failure=self._failure(tally.error or stray, tally.failed_report) if outcome == "failed" else None,
            )
        )
        if stray:
            self._pipe.send(messages.Finished())
        return not stray

    def _failure(self, error: BaseException | None, report: pytest.TestReport | None) -> dict[str, object]:
        if error is None:
            return {"message": first_line(report.longreprtext if report else "")}
        return failure_in_trial(error, self._root)

    def _phase(self, phase: Phase) -> Generator[None, None, None]:
        self._stopper.phase = phase
        if phase == "call" and self._stopper.is_stopping:
            raise Stopped
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        return (yield from self._phase("setup"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        return (yield from self._phase("call"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        return (yield from self._phase("teardown"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: "pytest.CallInfo[None]") -> None:
        self._tally.called(call)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._tally.reported(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_unconfigure(self, config: pytest.Config) -> Generator[None, None, None]:
        self._stopper.phase = "idle"
        yield
        self.leave()


def _relocate_cached_tests() -> None:
    """The copy has the working tree's bytecode, in which older releases of pytest would leave the old file names."""
    rewriting: Any = sys.modules["_pytest.assertion.rewrite"]
    read = rewriting._read_pyc

    def relocated(source: object, *rest: Any, **keywords: Any) -> object:
        if code := read(source, *rest, **keywords):
            _imp._fix_co_filename(code, str(source))  # type: ignore[attr-defined]
        return code

    rewriting._read_pyc = relocated
