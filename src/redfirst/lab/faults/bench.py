"""A bench is one worker's private copy of a version, on which it tries one fault after another."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from redfirst.core.model.suite import Failure, Result
from redfirst.errors import Unusable
from redfirst.lab.faults.fault import Break, BreakKind, Fault, Trial
from redfirst.worker.sandbox import Packed

# A test may take this many times its usual duration, on top of the timeout.
SLOWDOWN = 10
LONGEST_MESSAGE = 300
LIMIT_KINDS: dict[str, BreakKind] = {"EndlessLoop": "timeout", "MemoryError": "memory", "OutOfMemoryError": "memory"}

TestEnding = tuple[str, Break | float | None]
"""A test, and how it broke, or the seconds that it took to pass, or None if it was skipped."""


class Limits(NamedTuple):
    timeout: float = 10.0
    memory: int = 1024
    """Megabytes."""


class Subject(NamedTuple):
    """All that a worker needs to try faults in a version."""

    key: str
    language: str
    command: Sequence[str]
    archive: bytes
    origin: Path
    """The user's tree, which no trial may change."""
    limits: Limits
    details: Mapping[str, Any]
    """What the runner's bench needs beside these."""


class Job(NamedTuple):
    fault: Fault | None
    tests: Mapping[str, float]
    """The tests to run, in order, with the seconds that each usually takes."""
    fresh: bool = False
    """Start a new process that loads the fault from disk, and take no short cut."""
    round: int = 0
    """Tells repeats of one job apart."""
    slack: float = 0.0
    """Seconds of one-off work, such as a late import, that may fall to any test."""


class Bench(ABC):
    most_stops: int
    """How often a fault may hang or kill the process before its other tests are given up."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.sandbox = Packed(subject.archive, subject.origin)
        self.cancelled = False

    @abstractmethod
    def seeded(self, fault: Fault) -> AbstractContextManager[None]:
        """Put the fault in place, or raise `Unusable`."""

    @abstractmethod
    def attempt(self, job: Job) -> Iterator[TestEnding]:
        """Run tests until all have run or one has stopped the process. That one is the last verdict."""

    def run(self, job: Job) -> Trial:
        try:
            with self.seeded(job.fault) if job.fault else nullcontext():
                return self._trial(job)
        except Unusable as problem:
            return Trial({}, {}, "invalid", str(problem))
        finally:
            self.sandbox.turn.give_back()
            self.sandbox.restore()

    def _trial(self, job: Job) -> Trial:
        broken: dict[str, Break] = {}
        passed: dict[str, float] = {}
        left = dict(job.tests)
        # With no fault, a test that stops the process is merely left out, however many there are.
        for _ in range(self.most_stops if job.fault else len(left)):
            waiting = len(left)
            for test, verdict in self.attempt(job._replace(tests=dict(left))) if left else ():
                if self.cancelled:
                    raise CancelledError
                if left.pop(test, None) is None:
                    continue
                if isinstance(verdict, Break):
                    broken[test] = verdict
                elif verdict is not None:
                    passed[test] = round(verdict, 6)
            if len(left) in (0, waiting):
                break
        if left:
            return Trial(broken, passed, "abandoned", f"it kept stopping the tests, with {len(left)} to go")
        return Trial(broken, passed)

    def close(self) -> None:
        self.sandbox.close()


def ending_of(result: Result) -> TestEnding:
    if result.outcome != "failed":
        return result.name, None if result.outcome == "skipped" else result.duration or 0.0
    failure = result.failure or Failure()
    message = failure.message.strip().partition("\n")[0][:LONGEST_MESSAGE]
    raised = message.partition(":")[0].rpartition(".")[2]
    kind = LIMIT_KINDS.get(raised, "error" if failure.error else "failure")
    return result.name, Break(kind, message, failure.site, failure.frames)
