"""A pytest plugin that waits with pytest loaded and the project not yet, and forks for each trial. PYTEST_DONT_REWRITE

It reads one JSON request a line from standard input. It answers on standard output, in marked JSON lines: a greeting,
and then for each request an event for each test, and an `exit` event.
"""

import _imp
import atexit
import gc
import os
import re
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from json import dumps, loads
from time import monotonic
from typing import Any, NoReturn

import pytest

MARK = "redfirst-trial "
MAX_MESSAGE = 300
POLL_SECONDS = 0.003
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
    "continue_on_collection_errors": True,
}
ISOLATED = re.compile(r"(^|[\s/\\])python[\d.]*(\.exe)?\S*\s+(-[a-zA-Z]+\s+)*-[a-zA-Z]*[IES]")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    _relocate_cached_tests()
    trial = Trial()
    request = trial.wait_for_request(early_config)
    options = early_config.known_args_namespace
    vars(options).update(SWITCHED_OFF)
    if not options.file_or_dir:
        options.file_or_dir = request["files"]  # Their conftest.py files are then loaded first, as if they were named.
    early_config.pluginmanager.register(trial)
    try:
        return (yield)
    except Exception as error:
        trial.send(unloaded=_message(getattr(error, "cause", error)))
        trial.leave()


class Trial:
    def __init__(self) -> None:
        self._redirect: Any = sys.modules["sitecustomize"]
        self._requests, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._request: dict[str, Any] = {}
        self._outcome, self._message = "passed", ""
        self._process = os.getpid()
        self._follow_children()

    def send(self, **event: object) -> None:
        if os.getpid() == self._process:  # A test's own fork may run on.
            self._answers.write(f"\n{MARK}{dumps(event)}\n".encode())

    def wait_for_request(self, config: pytest.Config) -> dict[str, Any]:
        """Returns in the process that is to run the tests."""
        loaded = [*_module_files(), str(config.inipath)]
        self.send(can_fork=_can_fork(), loaded=[file for file in loaded if file.startswith(self._redirect.COPY)])
        gc.freeze()  # Or each child's collector would copy every page of the heap.
        for line in self._requests:
            self._request = dict(loads(line))
            if self._request["fork"] and (child := os.fork()):
                self._watch_over(child, self._request["seconds"])
                continue
            if self._request["fork"]:
                os.setpgid(0, 0)
            self._process = os.getpid()
            sys.path_importer_cache.clear()  # The finders remember which files each folder had.
            return self._request
        os._exit(0)

    def _watch_over(self, child: int, seconds: float) -> None:
        """Wait for a fork, and end it and all that it started if it hangs or the sandbox goes away."""
        deadline, ended = monotonic() + seconds, (0, 0)
        while not ended[0] and monotonic() < deadline:
            if select.select([self._requests], [], [], POLL_SECONDS)[0]:
                break
            ended = os.waitpid(child, os.WNOHANG)
        for kill in (os.killpg,) if ended[0] else (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(child, signal.SIGKILL)
        if not ended[0]:
            os.waitpid(child, 0)
        self.send(exit=os.waitstatus_to_exitcode(ended[1]), hung=not ended[0])

    def _follow_children(self) -> None:
        """Keep the redirection in force for children that are given an environment of their own."""
        redirect, start = self._redirect, subprocess.Popen.__init__
        ours = {name: value for name, value in os.environ.items() if name.startswith("REDFIRST_TRIAL_")}

        def redirected(process: Any, args: Any, *rest: Any, **keywords: Any) -> None:
            variables = os.environ if keywords.get("env") is None else keywords["env"]
            path = os.fsdecode(variables.get("PYTHONPATH", ""))
            if not path.startswith(redirect.HERE) or not ours.keys() <= variables.keys():
                keywords["env"] = {
                    **variables,
                    **ours,
                    "PYTHONPATH": os.pathsep.join(filter(None, [redirect.HERE, path])),
                }
            if ISOLATED.search(" ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)):
                redirect.report("isolated")
            start(process, args, *rest, **keywords)

        subprocess.Popen.__init__ = redirected  # type: ignore[method-assign,assignment]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(SWITCHED_OFF)
        config.option.doctestmodules = getattr(config.option, "doctestmodules", False) or self._request["doctests"]
        config.args = self._request["files"]
        return (yield)

    def pytest_exception_interact(self, node: object, call: "pytest.CallInfo[object]") -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError)
            self.send(unloaded=_message(error.__cause__ or error if is_wrapped else getattr(error, "cause", error)))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed and report.nodeid in self._request["tests"]:
            self.send(test=report.nodeid, outcome="passed", message="", seconds=0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        collected = list(items)  # A test that was asked for runs, even if an option deselects it.
        yield
        by_name = {item.nodeid: item for item in [*collected, *items]}
        items[:] = [by_name.pop(name) for name in self._request["tests"] if name in by_name]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        for _ in range(self._request["echoes"] if _can_fork() else 0):
            if not (child := os.fork()):
                self._process = os.getpid()
                try:
                    yield
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._outcome, self._message = "passed", ""
        # Wording a traceback often takes longer than the test.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign,assignment]
        started = monotonic()
        done = yield
        self.send(test=item.nodeid, outcome=self._outcome, message=self._message, seconds=monotonic() - started)
        return done

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: "pytest.CallInfo[None]") -> Generator[None, Any, Any]:
        report = yield
        if report.failed and call.excinfo and not self._message:
            self._message = _message(call.excinfo.value)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._outcome = "failed"
        elif report.skipped and self._outcome == "passed" and not hasattr(report, "context"):
            self._outcome = "passed" if hasattr(report, "wasxfail") else "skipped"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_unconfigure(self) -> Generator[None, None, None]:
        yield
        self.leave()

    def leave(self) -> NoReturn:
        for file in _module_files():
            if (relative := self._redirect.in_working_tree(file)) is not None:
                self._redirect.report(f"read {relative.replace(os.sep, '/')}")
        self.send(finished=True)
        atexit._run_exitfuncs()
        os._exit(0)


def _can_fork() -> bool:
    return hasattr(os, "fork") and threading.active_count() == 1


def _relocate_cached_tests() -> None:
    """The copy has the working tree's bytecode, in which older releases of pytest would leave the old file names."""
    rewriting: Any = sys.modules["_pytest.assertion.rewrite"]
    read = rewriting._read_pyc

    def relocated(source: object, *rest: Any, **keywords: Any) -> object:
        if code := read(source, *rest, **keywords):
            _imp._fix_co_filename(code, str(source))  # type: ignore[attr-defined]
        return code

    rewriting._read_pyc = relocated


def _module_files() -> list[str]:
    files = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
    return [file for file in files if isinstance(file, str)]


def _message(error: BaseException) -> str:
    try:
        text = str(error).strip().partition("\n")[0]
    except Exception:  # The fault may be in the exception's own __str__.
        text = ""
    return f"{type(error).__name__}: {text}".removesuffix(": ")[:MAX_MESSAGE]
