"""Try Python faults: in a fork of a pytest that has already collected, or where that cannot work in a new one."""

import io
import os
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.util import decode_source
from pathlib import Path

from redfirst.errors import Unusable
from redfirst.git import apply_patch
from redfirst.lab.faults.bench import SLOWDOWN, Bench, Job, Subject, TestEnding, ending_of
from redfirst.lab.faults.fault import PATCH, Break, Fault, Trial
from redfirst.lab.faults.python_mutants import excerpts, mutated
from redfirst.runners.pytest.commands import TRIALS
from redfirst.runners.python.worker import BYTECODE_VARIABLES, Stop, TrialWorker, Unswappable

# A loop that burns the processor is told from a slow test sooner than a wait can be.
PROCESSOR_SHARE_OF_TIMEOUT = 0.05
# Paths in the store then start at the top of the copy, wherever pytest finds its settings.
ROOT_OPTION = "--rootdir=."


def environment(root: Path, import_path: Sequence[str]) -> dict[str, str]:
    """The variables under which the tests import this copy of the project, and not an installed one."""
    own = [name for name in ("src", "lib") if (root / name).is_dir() and not (root / name / "__init__.py").exists()]
    folders = dict.fromkeys(str(root / name) for name in [*import_path, *own, "."])
    variables = {"PYTHONHASHSEED": "0", **os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    for name in BYTECODE_VARIABLES:
        variables.pop(name, None)
    return variables


class PytestBench(Bench):
    most_stops = 10

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._waiting: TrialWorker | None = None
        self._can_fork = True
        self._swap: Sequence[str] = ()

    def run(self, job: Job) -> Trial:
        fresh = job.fresh or (job.fault is not None and job.fault.operator == PATCH)
        # Even for a fresh job: had pytest never started here, its failing to would be blamed on the fault.
        if self._can_fork and not (self._waiting and self._waiting.collected):
            try:
                self._waiting = self._collected(swaps=True)
            except Stop as stop:
                self.sandbox.turn.give_back()
                raise Unusable(f"pytest does not start: {_broken(stop).message}") from None
            self._can_fork = bool(self._waiting.collected and self._waiting.collected.can_fork)
            if not self._can_fork:
                self._waiting.close()
            self.sandbox.mark()
        return super().run(job._replace(fresh=fresh or not self._can_fork))

    @contextmanager
    def seeded(self, fault: Fault) -> Iterator[None]:
        if fault.operator == PATCH:
            apply_patch(self.sandbox.root, fault.edit[2])
            for path in filter(Path.is_file, self.sandbox.changed()):
                self.sandbox.make_distinct(path)
            yield
            return
        with self.sandbox.borrowed(fault.path) as path:
            data = path.read_bytes()
            source, encoding = decode_source(data), tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            # The file serves fresh processes, the tests' own children, and modules that are imported late.
            path.write_bytes(mutated(source, fault).encode(encoding))
            self.sandbox.make_distinct(path)
            self._swap = (str(path.resolve()), *excerpts(source, fault))
            try:
                yield
            finally:
                self._swap = ()

    def attempt(self, job: Job) -> Iterator[TestEnding]:
        if not job.fresh and self._waiting and self._waiting.collected:
            with suppress(Unswappable):
                yield from self._endings(self._waiting, job, fork=True)
                return
        try:
            worker = self._collected(swaps=False)
        except Stop as stop:
            yield from [(test, _broken(stop)) for test in job.tests]
            return
        with closing(worker):
            yield from self._endings(worker, job, fork=False)

    def _collected(self, swaps: bool) -> TrialWorker:
        subject, root = self.subject, self.sandbox.root
        command, variables = [*subject.command, ROOT_OPTION, *TRIALS], environment(root, subject.details["import_path"])
        seconds = subject.limits.timeout + SLOWDOWN * subject.details["start_up"]
        worker = TrialWorker(self.sandbox, command, root, root, variables)
        worker.wait_until_ready(seconds)
        worker.collect((), worker.within(seconds), fork=False, swaps=swaps, memory=subject.limits.memory << 20)
        return worker

    def _endings(self, worker: TrialWorker, job: Job, fork: bool) -> Iterator[TestEnding]:
        assert worker.collected
        timeout, collected = self.subject.limits.timeout, worker.collected
        for test in (test for test in job.tests if test not in collected.tests):
            why = next((text for node, text in collected.unloaded.items() if test.startswith(node)), "")
            # With no error behind it, its id has changed, as one that holds the date does. That is no verdict.
            yield test, Break("error", why) if why else None
        left = {test: SLOWDOWN * seconds for test, seconds in job.tests.items() if test in collected.tests}

        def patience() -> float:
            return timeout + job.slack + next(iter(left.values()), 0)

        grace = timeout * PROCESSOR_SHARE_OF_TIMEOUT + job.slack
        try:
            for result in worker.run(list(left), patience, fork, left, grace, self._swap if fork else ()):
                del left[result.name]
                yield ending_of(result)
        except Stop as stop:
            yield from [(test, _broken(stop)) for test in list(left)[:1]]


def _broken(stop: Stop) -> Break:
    if stop.trouble == "hung":
        return Break("timeout", "hung past its time limit")
    return (
        Break("crash", f"the process ended: {stop.message}")
        if stop.trouble == "crashed"
        else Break("error", stop.message)
    )
