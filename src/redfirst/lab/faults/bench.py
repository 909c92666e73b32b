"""A bench is one worker's private copy of a version, on which it tries one fault after another."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from redfirst.lab.faults.fault import Break, Fault, Trial
from redfirst.sandbox.stage import Packed
from redfirst.sandbox.trees import Unusable

# A test may take this many times its usual duration, on top of the timeout.
SLOWDOWN = 10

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
        self.stage = Packed(subject.archive)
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
            self.stage.restore()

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
        self.stage.close()
