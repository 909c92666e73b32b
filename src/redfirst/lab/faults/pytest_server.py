"""A pytest plugin that collects once, and then runs the tests that the lab asks for, in a fork for each mutant.

It talks in JSON lines over an inherited socket. After a greeting, each request is answered with one
`test` event for each test that ends, and then an `exit` event.
"""

import gc
import os
import resource
import select
import signal
import socket
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from json import dumps, loads
from time import perf_counter
from traceback import walk_tb
from types import FrameType
from typing import Any

import pytest

from redfirst.lab.faults.fault import Break, BreakKind
from redfirst.lab.faults.swap import LiveCode

VARIABLE = "REDFIRST_LAB"
LONGEST_MESSAGE = 300
# Once a mutant has looped this often, its other tests get only a little more than their usual time.
PROVEN_LOOPS = 2
SHORT_GRACE = 0.03


class EndlessLoop(BaseException):
    """Not an `Exception`, so that the code under test does not swallow it."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    # A pytest that one of the tests starts loads this plugin too, and must find nothing to do.
    if setup := os.environ.pop(VARIABLE, None):
        early_config.known_args_namespace.cov_source = []
        early_config.pluginmanager.register(Server(**loads(setup)))
    return (yield)


class Server:
    def __init__(self, descriptor: int, root: str, memory: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._root = os.path.join(root, "")
        self._memory = memory
        self._uncollected: dict[str, str] = {}
        self._raised: Break | None = None
        self._broken: Break | None = None
        self._skipped = self._testing = False
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _limit_memory(4 * memory)  # Libraries reserve much address space as they load.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(numprocesses=0, dist="no", tx=[], maxfail=0, tbstyle="no", usepdb=False)
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._uncollected[report.nodeid] = str(report.longrepr).strip().rpartition("\n")[2].lstrip("E ")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, object, object]:
        report = yield
        if call.excinfo:
            self._raised = self._describe(call.excinfo.value)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not self._broken:
            self._broken = self._raised or Break("failure", str(report.longrepr)[:LONGEST_MESSAGE])
        self._skipped |= report.skipped and not hasattr(report, "context")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        items = {item.nodeid: item for item in session.items}
        live = LiveCode()
        gc.freeze()  # Or each child's collector would copy every page of the heap.
        _limit_memory(self._memory)
        self._send(forkable=threading.active_count() == 1)
        for line in self._socket.makefile("rb"):
            request = loads(line)
            if request.get("fork"):
                self._fork(request, items, live)
            elif "tests" in request:
                self._run(request, items)
                self._send(exit=0)
        os._exit(0)

    def _fork(self, request: dict[str, Any], items: dict[str, pytest.Item], live: LiveCode) -> None:
        alive, held = os.pipe()
        if not (child := os.fork()):
            try:
                os.setpgid(0, 0)
                if "swap" in request and not live.swap(*request["swap"]):
                    self._send(unswappable=True)
                else:
                    self._run(request, items)
            finally:
                os._exit(0)
        os.close(held)
        # The lab asks for a stop by writing anything, or by going away.
        ended = (0, 0)
        while not ended[0] and not select.select([alive, self._socket.fileno()], [], [], 0.2)[0]:
            ended = os.waitpid(child, os.WNOHANG)
        os.close(alive)
        for kill in (os.killpg,) if ended[0] else (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(child, signal.SIGKILL)
        self._send(exit=os.waitstatus_to_exitcode((ended if ended[0] else os.waitpid(child, 0))[1]))

    def _run(self, request: dict[str, Any], items: dict[str, pytest.Item]) -> None:
        process = os.getpid()
        for name in request["tests"].keys() - items.keys():
            why = next((text for node, text in self._uncollected.items() if name.startswith(node)), "")
            # With no error behind it, its id has changed, as one that holds the date does. That is no verdict.
            self._send(test=name, broken=Break("error", why[:LONGEST_MESSAGE]) if why else None, seconds=None)
        chosen = [items[name] for name in request["tests"] if name in items]
        signal.signal(signal.SIGPROF, self._interrupt)
        loops = 0
        for item, following in zip(chosen, [*chosen[1:], None], strict=False):
            self._raised = self._broken = None
            self._skipped = False
            item.repr_failure = lambda *_, **__: ""  # type: ignore[method-assign]
            grace = request["grace"] if loops < PROVEN_LOOPS else SHORT_GRACE
            started = perf_counter()
            broken = self._test(item, following, grace + request["tests"][item.nodeid])
            if os.getpid() != process:
                os._exit(0)  # The mutant let a test's own fork run on.
            loops += broken is not None and broken.kind == "timeout"
            self._send(test=item.nodeid, broken=broken, seconds=None if self._skipped else perf_counter() - started)

    def _test(self, item: pytest.Item, following: pytest.Item | None, limit: float) -> Break | None:
        # The timer counts processor time, so a busy machine cannot make a sound test look endless.
        self._testing = True
        signal.setitimer(signal.ITIMER_PROF, limit, limit)
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            self._testing = False
        except (EndlessLoop, MemoryError) as error:
            # It struck in pytest's own code, whose state can no longer be trusted.
            self._testing = False
            self._send(test=item.nodeid, broken=self._broken or self._describe(error))
            self._send(restart=True)
            os._exit(0)
        signal.setitimer(signal.ITIMER_PROF, 0)
        return self._broken

    def _interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        if self._testing:
            raise EndlessLoop("ran past its time limit")

    def _describe(self, error: BaseException) -> Break:
        kind: BreakKind = "failure" if isinstance(error, AssertionError | pytest.fail.Exception) else "error"
        if isinstance(error, EndlessLoop | MemoryError):
            kind = "timeout" if isinstance(error, EndlessLoop) else "memory"
        site = ""
        frames: dict[str, None] = {}
        for frame, line in walk_tb(error.__traceback__):
            if (file := frame.f_code.co_filename).startswith(self._root):
                path = file.removeprefix(self._root)
                site = f"{path}:{line}"
                frames[f"{path}::{frame.f_code.co_qualname.partition('.<locals>')[0]}"] = None
        try:
            text = str(error).strip().partition("\n")[0]
        except Exception:  # The mutant may be in the exception's own __str__.
            text = ""
        message = f"{type(error).__name__}: {text}".removesuffix(": ")[:LONGEST_MESSAGE]
        return Break(kind, message.encode(errors="replace").decode(), site, list(frames))

    def _send(self, **event: object) -> None:
        # The first newline ends whatever a killed child left half written.
        self._socket.sendall(f"\n{dumps(event)}\n".encode())


def _limit_memory(more: int) -> None:
    """Let the address space grow by this many bytes. Only Linux enforces it."""
    if sys.platform == "linux":
        with open("/proc/self/statm") as status:
            limit = int(status.read().split()[0]) * resource.getpagesize() + more
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (limit if hard < 0 else min(limit, hard), hard))
