"""What is heard of one run, and the state in which it ended."""

import time
from dataclasses import dataclass, field
from typing import Literal

from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun
from redfirst.report.endings import unfinished
from redfirst.report.text import printable
from redfirst.worker.inside import messages
from redfirst.worker.recipe import unpacked

NO_TESTS = 5
"""pytest's status when there is nothing to run."""


@dataclass
class WatchedRun:
    began: float = field(default_factory=time.time)
    tests: int | None = None
    """How many are to run, once that is known."""
    running: str = ""
    failed: list[str] = field(default_factory=list)
    has_result: bool = False
    """The runner came to its end, as against crashing."""
    run: LastRun | None = None
    details: Details = field(default_factory=Details)
    status: int = 0
    is_cancelled: bool = False
    given_up: str = ""
    """For a sweep, which tests it could not finish and why."""
    skipped: int = 0
    """For a sweep, how many of its tests were skipped."""

    def hear(self, message: messages.RunMessage) -> None:
        match message:
            case messages.Running(test):
                self.running = test
            case messages.Failed(test) if not self.is_cancelled:
                self.failed.append(test)
            case messages.Concluded(status, packed_run=packed):
                self.has_result, self.status, self.run = True, status, unpacked(packed)
            case messages.Ended(status) if not self.has_result:
                self.status = status

    @property
    def trouble(self) -> str:
        """Why the run did not finish, or nothing if it did."""
        if self.is_cancelled:
            return "the run was cancelled"
        if self.given_up and not (self.run and self.failed):
            return self.given_up
        if self.run and self.run.ending:
            return unfinished(self.run)
        if self.tests is None and self.status:
            return unfinished(LastRun(ending="start-up"))
        if not self.has_result:
            how = f"was killed by signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"
            during = f" during {printable(self.running)}" if self.running else ""
            return f"the run did not finish: its process {how}{during}"
        if self.failed and not self.tests:
            return unfinished(LastRun(ending="collection"))
        if self.status not in (0, NO_TESTS) and not self.failed and not (self.run and self.run.failures):
            return f"no failure was reported, yet the run ended with status {self.status}"
        return ""

    @property
    def state(self) -> Literal["passed", "failed", "incomplete"]:
        if self.trouble:
            return "incomplete"
        # A test that failed and then passed a rerun leaves no cause and a status of 0.
        return "failed" if (self.run and self.run.failures) or (self.failed and self.status) else "passed"
