"""Drives one runner in a sandbox through its two steps: collect a variant, then run tests of it."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from redfirst.core.model.suite import Failure, Result
from redfirst.core.proof.trials import Trouble
from redfirst.languages.python.real import Real
from redfirst.worker.inside import messages, redirect
from redfirst.worker.launcher import last_words
from redfirst.worker.process import Worker
from redfirst.worker.sandbox import Sandbox

MAX_SECONDS = 24 * 3600.0
LEAVING_SECONDS = 10.0
ENDS = (messages.Ended, messages.Exited)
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
        self._inbox: SimpleQueue[messages.FromWorker] = SimpleQueue()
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
            lambda _, message: self._inbox.put(message),
            has_keeper=sys.platform == "linux",
        )

    def wait_until_ready(self, seconds: float | None = None) -> None:
        """Raises `Stop`, as do the other steps."""
        for message in self._messages(self.within(seconds)):
            if isinstance(message, messages.Ready):
                self.can_fork, self.loaded = message.can_fork, message.loaded
                return
            if isinstance(message, messages.Exited):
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
        self._worker.send(messages.Collect(files=files, fork=fork, doctests=doctests, swaps=swaps, memory=memory))
        self._depth, unloaded = int(fork), {}
        for message in self._messages(patience):
            match message:
                case messages.Unloaded(name, error):
                    unloaded[name] = error
                case messages.Collected(can_fork, tests):
                    self.collected = Collected(can_fork, set(tests), unloaded)
                    return self.collected
                case messages.Ended(status) | messages.Exited(status):
                    # pytest exits with 4 if it cannot use its arguments or its configuration.
                    if unloaded or status in (0, 4):
                        raise Stop("did not load", next(iter(unloaded.values()), "") or last_words(self._log))
                    raise _crash(status)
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
        self._worker.send(messages.RunTests(tests, fork, limits or {}, grace, swap))
        last: messages.Finished | messages.Unswappable | None = None
        for message in self._messages(patience):
            match message:
                case messages.Tested(name, outcome, duration, xfailed, failure):
                    yield Result(name, outcome, duration, None, Failure(**failure) if failure else None, xfailed)
                case messages.Finished() | messages.Unswappable():
                    last = message
                case messages.Ended(status) | messages.Exited(status):
                    if isinstance(last, messages.Unswappable):
                        raise Unswappable
                    if last is None:
                        raise _crash(status)
                    return

    def leave(self) -> None:
        """Let what was collected end as the runner would."""
        if self.collected:
            self._worker.send(messages.Leave())
            try:
                next(each for each in self._messages(self.within(LEAVING_SECONDS)) if isinstance(each, ENDS))
            except Stop:
                return

    def close(self) -> None:
        self._worker.close(gently=True)
        self.is_alive, self.collected = False, None

    def within(self, seconds: float | None) -> Callable[[], float]:
        """The patience for steps that may take this long together."""
        deadline = Real.clock() + min(seconds or MAX_SECONDS, MAX_SECONDS) - self.waited
        return lambda: deadline + self.waited - Real.clock()

    def _messages(self, patience: Callable[[], float]) -> Iterator[messages.FromWorker]:
        """`patience` gives the seconds to wait for the next one. After those, the work is stopped and called hung."""
        while True:
            try:
                message = self._inbox.get(timeout=max(patience(), 0))
            except Empty:
                self._stop()
                raise Stop("hung") from None
            self._note(message)
            if isinstance(message, messages.AskTurn):
                self.waited += self._sandbox.take_turn()
                self._worker.send(messages.GrantTurn())
            else:
                yield message

    def _note(self, message: messages.FromWorker) -> None:
        if isinstance(message, messages.Exited):
            self.close()
        elif isinstance(message, messages.Ended) and message.depth < self._depth:
            self.collected = None

    def _stop(self) -> None:
        self._sandbox.launcher.end(self._worker.busy_group)
        message: messages.FromWorker | None = None
        while not isinstance(message, ENDS):
            try:
                message = self._inbox.get(timeout=LEAVING_SECONDS)
            except Empty:
                message = messages.Exited(status=1)
            self._note(message)


def _crash(status: int) -> Stop:
    return Stop("crashed", f"ended by signal {-status}" if status < 0 else f"exit status {status}")
