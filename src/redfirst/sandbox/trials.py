"""Runs a project's tests on variants of it, in private copies that are gone afterwards, whatever happens."""

import glob
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, Self

from redfirst.core.proof.trials import Attempt, Observation, TrialsEnded
from redfirst.engine.runner import Runner, Tester
from redfirst.engine.workspace import Workspace
from redfirst.sandbox.processes import Yard
from redfirst.sandbox.stage import Copy
from redfirst.sandbox.trees import Unusable

MAX_COPIES = 2
POLL_SECONDS = 0.2


class Sandbox:
    """The `Trials` of a proof. The copies are made in the background, from the moment that it is entered."""

    def __init__(
        self,
        workspace: Workspace,
        runner: Runner,
        command: Sequence[str],
        seconds: float | None = None,
        copies: int = MAX_COPIES,
        on_trial: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._workspace, self._runner, self._command = workspace, runner, command
        self._seconds = seconds
        self._deadline = float("inf") if seconds is None else time.monotonic() + seconds
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._copies = min(copies, cores)
        self._on_trial = on_trial
        self._count = 0
        self._yards: list[Yard] = []
        self._benches: list[Future[tuple[Copy, Tester]]] = []
        self._pool = ThreadPoolExecutor(2 * self._copies)

    def __enter__(self) -> Self:
        with suppress(OSError):  # The first trial reports it.
            self._open()
        return self

    def __exit__(self, *_: object) -> None:
        for yard in self._yards:
            yard.stop()
        self._pool.shutdown(cancel_futures=True)
        for yard in self._yards:
            yard.close()

    @property
    def width(self) -> int:
        """A second copy is used once it is ready, and is never waited for."""
        return 1 + sum(bench.done() and not bench.exception() for bench in self._benches[1:])

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def run(self, attempts: Sequence[Attempt]) -> list[Observation]:
        try:
            if not self._benches:
                self._open()
            self._wait(self._benches[:1])
            running = [self._pool.submit(self._try, *pair) for pair in zip(self._benches, attempts, strict=False)]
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
        while len(self._yards) < self._copies:
            self._yards.append(Yard())
        self._benches = [self._pool.submit(self._prepare, yard) for yard in self._yards]

    def _prepare(self, yard: Yard) -> tuple[Copy, Tester]:
        store = self._workspace.store_path.resolve()
        without = [*(each.folder for each in self._yards), store, *store.parent.glob(f"{glob.escape(store.name)}.*")]
        stage = Copy(yard, self._workspace.root.resolve(), without)
        return stage, self._runner.tester(self._workspace, self._command, stage)

    def _try(self, bench: Future[tuple[Copy, Tester]], attempt: Attempt) -> Observation:
        stage, tester = bench.result()
        stage.show(attempt.variant)
        return tester.run(attempt)

    def _wait(self, futures: Sequence[Future[Any]]) -> None:
        self._check_time()
        while wait(futures, min(POLL_SECONDS, max(self.seconds_left, 0))).not_done:
            self._on_trial(self._count)
            self._check_time()

    def _check_time(self) -> None:
        if self.seconds_left <= 0:
            raise TrialsEnded(f"the {self._seconds:g} s for proving ran out; allow more with --prove-time")
