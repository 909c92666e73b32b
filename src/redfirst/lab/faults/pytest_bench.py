"""Try Python faults: in a fork of a pytest that has already collected, or where that cannot work in a new one."""

import io
import json
import os
import signal
import socket
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from redfirst.lab.faults.bench import SLOWDOWN, Bench, Job, Subject, TestEnding
from redfirst.lab.faults.fault import PATCH, Break, Fault, Trial
from redfirst.lab.faults.python_mutants import excerpts, mutated
from redfirst.sandbox.processes import last_words
from redfirst.sandbox.stage import Stage
from redfirst.sandbox.trees import Unusable, apply_patch

# A loop that burns the processor is told from a slow test sooner than a wait can be.
PROCESSOR_SHARE_OF_TIMEOUT = 0.05
# Paths in the store then start at the top of the copy, wherever pytest finds its settings.
ROOT_OPTION = "--rootdir=."


def environment(root: Path, import_path: Sequence[str]) -> dict[str, str]:
    """The variables under which the tests import this copy of the project, and not an installed one."""
    own = [name for name in ("src", "lib") if (root / name).is_dir() and not (root / name / "__init__.py").exists()]
    folders = dict.fromkeys(str(root / name) for name in [*import_path, *own, "."])
    variables = {"PYTHONHASHSEED": "0", **os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
        variables.pop(name, None)
    return variables


class Stopped(Exception):
    """The process hung or died."""

    def __init__(self, broken: Break) -> None:
        self.broken = broken


class WarmPytest:
    """A running pytest with the `pytest_server` plugin."""

    def __init__(self, stage: Stage, subject: Subject) -> None:
        self._limits = subject.limits
        self._yard = stage.yard
        self._buffer = b""
        self.swapped = True
        self._socket, theirs = socket.socketpair()
        setup = {"descriptor": theirs.fileno(), "root": str(stage.root), "memory": self._limits.memory << 20}
        variables = environment(stage.root, subject.details["import_path"])
        variables |= {"REDFIRST_LAB": json.dumps(setup), "TMPDIR": str(stage.temporary)}
        variables["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -p redfirst.lab.faults.pytest_server"
        log = stage.home / "pytest.log"
        log.unlink(missing_ok=True)
        with theirs:
            command = [*subject.command, ROOT_OPTION, "--no-redfirst"]
            self._process = self._yard.start(command, stage.root, variables, log, pass_fds=[theirs.fileno()])
        try:
            self.greeting = self._receive(self._limits.timeout + SLOWDOWN * subject.details["start_up"])
        except Stopped as stop:
            self.close()
            raise Stopped(Break("error", last_words(log))) if stop.broken.kind == "crash" else stop from None

    def run(self, job: Job, **request: object) -> Iterator[TestEnding]:
        limits = {test: SLOWDOWN * seconds for test, seconds in job.tests.items()}
        grace = self._limits.timeout * PROCESSOR_SHARE_OF_TIMEOUT + job.slack
        patience = self._limits.timeout + job.slack
        left, blame, self.swapped = dict(limits), True, True
        try:
            self._send(tests=limits, grace=grace, **request)
            while "exit" not in (event := self._receive(patience + next(iter(left.values()), 0))):
                if "test" in event:
                    left.pop(event["test"], None)
                    yield event["test"], Break(*event["broken"]) if event["broken"] else event["seconds"]
                elif "unswappable" in event:
                    blame, self.swapped = False, False
                else:
                    blame = False
            raise Stopped(_crash(event["exit"]))
        except Stopped as stop:
            if stop.broken.kind == "timeout" and request.get("fork"):
                self._stop_child()
            if left and blame:
                yield next(iter(left)), stop.broken

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._socket.close()
        self._yard.end(self._process, patience=0.5)  # It ends its child and itself once the socket closes.

    def _stop_child(self) -> None:
        try:
            self._send(stop=True)
            while "exit" not in self._receive(self._limits.timeout + 10):
                pass
        except Stopped:
            self.close()

    def _send(self, **request: object) -> None:
        with suppress(ConnectionError):  # The next read finds out why.
            self._socket.sendall(json.dumps(request).encode() + b"\n")

    def _receive(self, patience: float) -> dict[str, Any]:
        self._socket.settimeout(patience)
        while True:
            line, newline, rest = self._buffer.partition(b"\n")
            if newline:
                self._buffer = rest
                with suppress(ValueError):
                    return dict(json.loads(line))
                continue
            try:
                data = self._socket.recv(1 << 14)
            except TimeoutError:
                raise Stopped(Break("timeout", "hung past its time limit")) from None
            except ConnectionError:
                data = b""
            if not data:
                raise Stopped(_crash(self._yard.end(self._process, patience=self._limits.timeout)))
            self._buffer += data


def _crash(status: int) -> Break:
    how = f"was ended by {signal.strsignal(-status)!r}" if status < 0 else f"exited with status {status}"
    return Break("crash", f"the process {how}")


class PytestBench(Bench):
    most_stops = 10

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._server: WarmPytest | None = None
        self._forkable = True
        self._swap: dict[str, object] = {}

    def run(self, job: Job) -> Trial:
        fresh = job.fresh or (job.fault is not None and job.fault.operator == PATCH)
        # Even for a fresh job: had pytest never started here, its failing to would be blamed on the fault.
        if not self._server or (self._forkable and not self._server.alive):
            try:
                self._start()
            except Stopped as stop:
                raise Unusable(f"pytest does not start: {stop.broken.message}") from None
        return super().run(job._replace(fresh=fresh or not self._forkable))

    def _start(self) -> None:
        self._close_server()
        self._server = WarmPytest(self.stage, self.subject)
        # Threads that were started while collecting would be missing from a fork.
        self._forkable = self._server.greeting["forkable"]
        self.stage.mark()

    @contextmanager
    def seeded(self, fault: Fault) -> Iterator[None]:
        if fault.operator == PATCH:
            apply_patch(self.stage.root, fault.edit[2])
            for path in filter(Path.is_file, self.stage.changed()):
                self.stage.make_distinct(path)
            yield
            return
        with self.stage.borrowed(fault.path) as path:
            data = path.read_bytes()
            source, encoding = decode_source(data), tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            # The file serves fresh processes, the tests' own children, and modules that are imported late.
            path.write_bytes(mutated(source, fault).encode(encoding))
            self.stage.make_distinct(path)
            self._swap = {"swap": (str(path.resolve()), *excerpts(source, fault))}
            try:
                yield
            finally:
                self._swap = {}

    def attempt(self, job: Job) -> Iterator[TestEnding]:
        if not job.fresh and self._server and self._server.alive:
            yield from self._server.run(job, fork=True, **self._swap)
            if self._server.swapped:
                return
        try:
            server = WarmPytest(self.stage, self.subject)
        except Stopped as stop:
            yield from [(test, stop.broken) for test in job.tests]
            return
        with closing(server):
            yield from server.run(job)

    def _close_server(self) -> None:
        if self._server:
            self._server.close()

    def close(self) -> None:
        self._close_server()
        super().close()
