"""Drives one runner in a sandbox through its two steps: collect a variant, then run tests of it."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from redfirst.core.model.suite import Failure, Result
from redfirst.core.proof.trials import Trouble
from redfirst.languages.python.real import Real
from redfirst.worker.inside import redirect
from redfirst.worker.inside.protocol import Message
from redfirst.worker.launcher import last_words
from redfirst.worker.process import Worker
from redfirst.worker.sandbox import Sandbox

MAX_SECONDS = 24 * 3600.0
LEAVING_SECONDS = 10.0
# The copy's bytecode spares each trial the compiling.
BYTECODE_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


class Stop(Exception):
    """The worker did not do all that it was asked."""

    def __init__(self, trouble: Trouble, message: str = "") -> None:
        self.trouble, self.message = trouble, message


class Unswappable(Exception):
    """A mutant cannot be put into the code that is loaded."""


class Collected(NamedTuple):
    can_fork: bool
    tests: Collection[str]
    unloaded: Mapping[str, str]
    """The error of each file that did not load."""


class TrialWorker:
    def __init__(
        self, sandbox: Sandbox, command: Sequence[str], folder: Path, inside: Path, variables: Mapping[str, str]
    ) -> None:
        """The command, which must make a worker, starts in `folder`. The runner itself then moves `inside` the copy."""
        self.is_alive = True
        self.can_fork = False
        self.loaded: Sequence[str] = ()
        """The files of the copy that were loaded before any variant."""
        self.collected: Collected | None = None
        self.waited = 0.0
        """The seconds spent waiting for turns, which count towards no limit."""
        self._sandbox = sandbox
        self._log = sandbox.home / "runner.log"
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._depth = 0
        """How many forks lie between the worker and the process that has collected."""
        places = {"REAL": sandbox.real_top, "COPY": sandbox.top, "ROOT": sandbox.real_root, "HOME": sandbox.home}
        variables = {k: v for k, v in sandbox.variables(variables).items() if k not in BYTECODE_VARIABLES} | {
            "PYTHONPATH": os.pathsep.join(filter(None, [redirect.BOOT, variables.get("PYTHONPATH")])),
            redirect.FOLDER_VARIABLE: str(inside),
            **{redirect.PREFIX + name: str(path) for name, path in places.items()},
        }
        self._worker = Worker(
            sandbox.launcher,
            sandbox.confined(command),
            folder,
            variables,
            self._log,
            lambda _, kind, fields: self._inbox.put((kind, fields)),
            has_keeper=sys.platform == "linux",
        )

    def wait_until_ready(self, seconds: float | None = None) -> None:
        """Raises `Stop`, as do the other steps."""
        for kind, fields in self._messages(self.within(seconds)):
            if kind == "ready":
                self.can_fork, self.loaded = fields["can_fork"], fields["loaded"]
                return
            if kind == "exited":
                raise Stop("did not load", last_words(self._log))

    def collect(
        self,
        files: Sequence[str],
        patience: Callable[[], float],
        fork: bool,
        doctests: bool = False,
        swaps: bool = False,
        memory: int = 0,
    ) -> Collected:
        """With no files it collects the whole suite. `swaps` and `memory`, in bytes, are for the lab's mutants."""
        self._log.write_bytes(b"")
        self._worker.send("collect", files=files, fork=fork, doctests=doctests, swaps=swaps, memory=memory)
        self._depth, unloaded = int(fork), {}
        for kind, fields in self._messages(patience):
            if kind == "unloaded":
                unloaded[fields["name"]] = fields["message"]
            elif kind == "collected":
                self.collected = Collected(fields["can_fork"], set(fields["tests"]), unloaded)
                return self.collected
            elif kind in ("ended", "exited"):
                # pytest exits with 4 if it cannot use its arguments or its configuration.
                if unloaded or fields["status"] in (0, 4):
                    raise Stop("did not load", next(iter(unloaded.values()), "") or last_words(self._log))
                raise _crash(fields["status"])
        raise AssertionError("the messages have no end")

    def run(
        self,
        tests: Sequence[str],
        patience: Callable[[], float],
        fork: bool,
        limits: Mapping[str, float] | None = None,
        grace: float = 0.0,
        swap: Sequence[str] = (),
    ) -> Iterator[Result]:
        """Without `fork`, this uses up what was collected. `limits` and `grace` bound each test's processor time."""
        self._worker.send("run", tests=tests, fork=fork, limits=limits or {}, grace=grace, swap=swap)
        last = ""
        for kind, fields in self._messages(patience):
            if kind == "test":
                failure = fields.pop("failure", None)
                yield Result(**fields, failure=failure and Failure(**failure))
            elif kind in ("finished", "unswappable"):
                last = kind
            elif kind in ("ended", "exited"):
                if last == "unswappable":
                    raise Unswappable
                if not last:
                    raise _crash(fields["status"])
                return

    def leave(self) -> None:
        """Let what was collected end as the runner would."""
        if self.collected:
            self._worker.send("leave")
            try:
                next(kind for kind, _ in self._messages(self.within(LEAVING_SECONDS)) if kind in ("ended", "exited"))
            except Stop:
                return

    def close(self) -> None:
        self._worker.close(gently=True)
        self.is_alive, self.collected = False, None

    def within(self, seconds: float | None) -> Callable[[], float]:
        """The patience for steps that may take this long together."""
        deadline = Real.clock() + min(seconds or MAX_SECONDS, MAX_SECONDS) - self.waited
        return lambda: deadline + self.waited - Real.clock()

    def _messages(self, patience: Callable[[], float]) -> Iterator[Message]:
        """`patience` gives the seconds to wait for the next one. After those, the work is stopped and called hung."""
        while True:
            try:
                kind, fields = self._inbox.get(timeout=max(patience(), 0))
            except Empty:
                self._stop()
                raise Stop("hung") from None
            self._note(kind, fields)
            if kind == "turn":
                self.waited += self._sandbox.take_turn()
                self._worker.send("go")
            else:
                yield kind, fields

    def _note(self, kind: str, fields: dict[str, Any]) -> None:
        if kind == "exited":
            self.close()
        elif kind == "ended" and fields["depth"] < self._depth:
            self.collected = None

    def _stop(self) -> None:
        self._sandbox.launcher.end(self._worker.busy_group)
        kind = ""
        while kind not in ("ended", "exited"):
            try:
                kind, fields = self._inbox.get(timeout=LEAVING_SECONDS)
            except Empty:
                kind, fields = "exited", {}
            self._note(kind, fields)


def _crash(status: int) -> Stop:
    return Stop("crashed", f"ended by signal {-status}" if status < 0 else f"exit status {status}")
