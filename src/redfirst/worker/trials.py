"""Runs a project's tests on variants of it, in sandboxes that are gone afterwards, whatever happens."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

from redfirst.core.proof.trials import Attempt, Observation, TrialsEnded
from redfirst.errors import Unusable
from redfirst.languages.python.real import Real
from redfirst.worker.launcher import Launcher
from redfirst.worker.sandbox import Copy, Sandbox

MAX_COPIES = 2
POLL_SECONDS = 0.2


class Tester(Protocol):
    """Runs tests in one sandbox, and records nothing."""

    def run(self, attempt: Attempt) -> Observation: ...


class SandboxTrials:
    """The `Trials` of a proof, a recheck or the order check. No copy is made before `prepare` or the first trial."""

    def __init__(
        self,
        root: Path,
        store: Path,
        tester_for: Callable[[Sandbox], Tester],
        seconds: float | None = None,
        copies: int = 1,
        on_trial: Callable[[int], None] = lambda _: None,
        is_left_out: Callable[[os.DirEntry[str]], bool] = lambda _: False,
    ) -> None:
        self._root, self._store, self._tester_for = root.resolve(), str(store.resolve()), tester_for
        self._deadline = float("inf") if seconds is None else Real.clock() + seconds
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._copies = 1 if sys.platform == "win32" else min(copies, cores)
        self._on_trial, self._is_left_out = on_trial, is_left_out
        self._count = 0
        self._launchers: list[Launcher] = []
        self._testers: list[Future[tuple[Sandbox, Tester]]] = []
        self._sandboxes: list[Sandbox] = []
        self._pool = ThreadPoolExecutor(2 * self._copies)
        self.when_out_of_time = f"{seconds or 0:g} s were not enough"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for launcher in self._launchers:
            launcher.is_stopped = True  # First of all, so that no trial takes the turn of one that tears down.
        for launcher in self._launchers:
            launcher.stop()
        self._pool.shutdown(cancel_futures=True)
        for sandbox in self._sandboxes:
            sandbox.close()
        for launcher in self._launchers:
            launcher.close()

    def prepare(self) -> None:
        """Begin to make the copies, in the background."""
        with suppress(OSError):  # The first trial reports it.
            self._open()

    @property
    def width(self) -> int:
        """A second copy is used once it is ready, and is never waited for."""
        return 1 + sum(tester.done() and not tester.exception() for tester in self._testers[1:])

    @property
    def seconds_left(self) -> float:
        return self._deadline - Real.clock()

    def run(self, attempts: Sequence[Attempt]) -> list[Observation]:
        try:
            self._check_time()
            if not self._testers:
                self._open()
            self._wait(self._testers[:1])
            running = [self._pool.submit(_try, *pair) for pair in zip(self._testers, attempts, strict=False)]
            self._wait(running)
            observations = [trial.result() for trial in running]
        except OSError as error:
            why = error.strerror or str(error)[:200]
            raise TrialsEnded(f"no copy of the project can be made ({why}); make room, or set TMPDIR") from None
        except Unusable as problem:
            raise TrialsEnded(f"no trial can be made: {problem}") from None
        self._count += len(observations)
        self._on_trial(self._count)
        return observations

    def _open(self) -> None:
        while len(self._launchers) < self._copies:
            self._launchers.append(Launcher())
        self._testers = [self._pool.submit(self._copy, launcher) for launcher in self._launchers]

    def _copy(self, launcher: Launcher) -> tuple[Sandbox, Tester]:
        ours = {self._store, *(str(each.folder) for each in self._launchers)}

        def is_left_out(entry: os.DirEntry[str]) -> bool:
            return entry.path in ours or entry.path.startswith(f"{self._store}.") or self._is_left_out(entry)

        self._sandboxes.append(sandbox := Copy(launcher, self._root, is_left_out))
        return sandbox, self._tester_for(sandbox)

    def _wait(self, futures: Sequence[Future[Any]]) -> None:
        while wait(futures, min(POLL_SECONDS, max(self.seconds_left, 0))).not_done:
            self._on_trial(self._count)
            self._check_time()

    def _check_time(self) -> None:
        if self.seconds_left <= 0:
            raise TrialsEnded(self.when_out_of_time)


def _try(prepared: Future[tuple[Sandbox, Tester]], attempt: Attempt) -> Observation:
    sandbox, tester = prepared.result()
    try:
        return tester.run(attempt)
    finally:
        sandbox.turn.give_back()
