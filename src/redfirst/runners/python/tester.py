"""The `Tester` for Python: a fork of a waiting runner where that is safe, and else a new process."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.core.model.suite import Record, Result
from redfirst.core.proof.trials import Attempt, Observation
from redfirst.languages.python.real import Real
from redfirst.runners.python import configuration
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.worker import Collected, Stop, TrialWorker
from redfirst.worker.inside import redirect
from redfirst.worker.launcher import found
from redfirst.worker.sandbox import Sandbox, State


class PythonTester:
    def __init__(self, sandbox: Sandbox, records: Mapping[str, Record], invocation: Invocation) -> None:
        self._sandbox, self._records, self._folder = sandbox, records, invocation.folder.resolve()
        as_worker, first = invocation.framework.for_trials(invocation, sandbox.root)
        self._variables = as_worker.variables
        self._command = found([*as_worker.command[:first], *map(self._moved, as_worker.command[first:])])
        self._escapes = sandbox.home / redirect.ESCAPES
        self._kept: tuple[TrialWorker, object, State] | None = None
        """A worker that has collected, what it collected, and the sandbox as it was then."""
        # This is the working tree's runner, so it must have loaded before a variant takes that tree's place.
        self._waiting = self._start()
        with suppress(Stop):  # The first trial reports it.
            self._waiting.wait_until_ready()

    def run(self, attempt: Attempt) -> Observation:
        started = Real.clock()
        self._escapes.unlink(missing_ok=True)
        results: list[Result] = []
        observation, worker, waited = Observation(), None, 0.0
        key = attempt.variant, attempt.load if attempt.load is not None else _files(attempt.tests)
        try:
            worker = self._reused(key, attempt) or self._ready(attempt)
            patience, waited = worker.within(attempt.seconds), worker.waited
            if collected := worker.collected or self._collect(worker, attempt, patience):
                if collected.unloaded:
                    observation = Observation(trouble="did not load", message=next(iter(collected.unloaded.values())))
                self._run(worker, collected, key, attempt, patience, results)
        except Stop as stop:
            observation = Observation(trouble=stop.trouble, message=stop.message)
        if worker and not self._kept:
            self._release(worker)
        first: dict[str, Result] = {}
        repeated = [result for result in results if first.setdefault(result.name, result) is not result]
        return observation._replace(
            results=first,
            rerun_results=repeated,
            message=observation.message.replace(f"{self._sandbox.root}{os.sep}", ""),
            escape=self._escape(attempt),
            seconds=Real.clock() - started - (worker.waited - waited if worker else 0),
        )

    def _reused(self, key: object, attempt: Attempt) -> TrialWorker | None:
        if not self._kept:
            return None
        worker, kept_key, state = self._kept
        if attempt.may_reuse and key == kept_key and worker.collected and not self._sandbox.remove_additions(state):
            return worker
        self._kept = None
        self._release(worker)
        return None

    def _ready(self, attempt: Attempt) -> TrialWorker:
        """A worker that has loaded nothing which the attempt's variant changes, with that variant in place."""
        self._sandbox.show(attempt.variant, attempt.executable)
        paths = [Path(os.path.normpath(self._sandbox.root / path)) for path in attempt.variant]
        is_outdated = any(path.name in configuration.FILES or str(path) in self._waiting.loaded for path in paths)
        if self._waiting.is_alive and not attempt.fresh and not is_outdated:
            return self._waiting
        worker = self._start()
        worker.wait_until_ready(attempt.seconds)
        return worker

    def _collect(self, worker: TrialWorker, attempt: Attempt, patience: Callable[[], float]) -> Collected | None:
        """None if the variant lacks all the files."""
        names = attempt.tests if attempt.load is None else attempt.load
        files = [str(path) for file in _files(names) if (path := self._sandbox.root / file).exists()]
        if names and not files:
            return None
        units = (self._records[name].placement.unit for name in names if name in self._records)
        doctests = any(unit.endswith("__doc__") for unit in units)
        return worker.collect(files, patience, worker is self._waiting and worker.can_fork, doctests)

    def _run(
        self,
        worker: TrialWorker,
        collected: Collected,
        key: object,
        attempt: Attempt,
        patience: Callable[[], float],
        results: list[Result],
    ) -> None:
        if attempt.may_reuse and collected.can_fork and not self._kept:
            self._kept = worker, key, self._sandbox.state()
        forks = [True] * attempt.reruns * collected.can_fork + [bool(self._kept)]
        for fork in forks:
            for result in worker.run(attempt.tests, patience, fork):
                # A test that fails as it is expected to leaves a run green.
                results.append(
                    result._replace(outcome="passed") if result.xfailed or result.outcome == "flaky" else result
                )

    def _release(self, worker: TrialWorker) -> None:
        worker.leave()
        if worker is not self._waiting:
            worker.close()

    def _escape(self, attempt: Attempt) -> str:
        """How this trial reached the working tree, where that could have changed its outcome."""
        reports = os.fsdecode(self._escapes.read_bytes()).split("\0") if self._escapes.exists() else []
        for kind, _, place in (report.partition(" ") for report in reports):
            path = Path(os.path.relpath(self._sandbox.real_top / place, self._sandbox.real_root)).as_posix()
            if kind == "write":
                return f"the test writes to {path} there by its full path, which was refused"
            if kind == "read" and path in attempt.variant:
                return f"the test reads {path} there by its full path"
            if kind == "isolated" and attempt.variant:
                return "the test starts Python with -I, -E or -S, and such a process may load the installed project"
        return ""

    def _moved(self, word: str) -> str:
        """A word of the runner's that leads into the working tree now leads into the copy."""
        flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        file, marks, test = value.partition("::")
        is_inside = self._in_copy(self._folder) is not None
        is_path = file and (os.path.isabs(file) or not is_inside) and os.path.exists(self._folder / file)
        place = self._in_copy((self._folder / file).resolve()) if is_path else None
        return f"{flag}{equals}{place}{marks}{test}" if place else word

    def _in_copy(self, path: Path) -> Path | None:
        top = self._sandbox.real_top
        return self._sandbox.top / path.relative_to(top) if path.is_relative_to(top) else None

    def _start(self) -> TrialWorker:
        inside = self._in_copy(self._folder)
        inside = inside if inside and inside.is_dir() else self._sandbox.root
        return TrialWorker(self._sandbox, self._command, self._folder, inside, self._variables)


def _files(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.partition("::")[0] for name in names))
