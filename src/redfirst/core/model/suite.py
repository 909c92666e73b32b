"""Tests: as a runner lists them, as they turn out, and as they are remembered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.code import NOTHING

Outcome = Literal["passed", "failed", "skipped", "flaky"]

# The letters of a history. A flaky run failed and then passed, with no change to explain it.
PASSED, FAILED, SKIPPED, FLAKY = "p", "f", "s", "k"
LETTERS: dict[Outcome, str] = {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "flaky": FLAKY}


class Placement(NamedTuple):
    """Where a test stands in its suite, and what the suite demands of its place."""

    module: str = ""
    """What moves at module granularity: a test file, or a Java package."""
    cls: str = ""
    """What moves at class granularity. Empty means the module."""
    unit: str = ""
    """The name of the test's own function."""
    scopes: Sequence[str] = ()
    """Keys of the shared set-ups around it, outermost first. A scope with no price is never split."""
    together: str = ""
    """Tests with the same key move as one and keep their own order."""
    tier: int = 0
    """Lower tiers run first, whatever the scores."""
    after: Sequence[str] = ()
    """Tests that must run before it."""
    floats: bool = False
    """It may also run in an earlier tier, as a plain test may among Django's database tests."""


NO_PLACEMENT = Placement()


class Failure(NamedTuple):
    message: str = ""
    site: str = ""
    """Where it was raised, as `path:line`."""
    frames: Sequence[str] = ()
    """The project's units in the traceback, outermost first."""
    fixture: str = ""
    """The shared set-up that failed, if the test itself never started."""
    error: bool = False
    """An unexpected exception, as against a failed assertion."""


class Result(NamedTuple):
    name: str
    outcome: Outcome
    duration: float | None = None
    """Seconds, without shared set-up."""
    ran: FrozenBitMap | None = None
    """The ids of the blocks that it ran, shared work included. None if it was not recorded."""
    failure: Failure | None = None
    xfailed: bool = False
    """It counts as skipped, but it ran, and failed as it was expected to."""
    incomplete: bool = False
    """The recorder had trouble, so `ran` may lack something."""


class Record(NamedTuple):
    """All that is remembered of one test."""

    name: str
    number: int = 0
    """Its lasting numeric id."""
    passing: FrozenBitMap | None = None
    """What it ran when it last passed. This serves order and specificity."""
    failing: FrozenBitMap | None = None
    """What it ran in its latest run, if that failed. This serves suspects."""
    duration: float | None = None
    history: str = ""
    """Its recent outcomes, newest last."""
    ran_at: int | None = None
    """The code that it last ran against."""
    passed_at: int | None = None
    """The code that it last passed against."""
    failing_since: int | None = None
    """The code against which it began to fail as it does now."""
    stamp: float = 0.0
    """When it last ran, in seconds since the epoch."""
    failure: Failure | None = None
    placement: Placement = NO_PLACEMENT
    incomplete: bool = False
    """It may lack some of the test's inputs. It then serves the order and the suspects, but the test always runs."""

    @property
    def ran(self) -> FrozenBitMap:
        return self.passing if self.passing is not None else self.failing or NOTHING

    @property
    def home(self) -> str:
        """What holds the tests that were written to run beside it: its file, or if names have no file, its class."""
        module = self.placement.module
        return module if module and self.name.startswith(f"{module}::") else self.placement.cls or self.name

    @property
    def is_failing(self) -> bool:
        return self.history.endswith(FAILED)

    @property
    def was_skipped(self) -> bool:
        """A test that failed as expected has the letter of a skip too, but it ran."""
        return self.incomplete and self.history.endswith(SKIPPED)


@dataclass(frozen=True, slots=True)
class RecordedSuite:
    """Tests in the suite's own order, and which ids belong to the code under test."""

    tests: Sequence[Record]
    functions: FrozenBitMap
    blocks: FrozenBitMap

    def coverage(self, level: str = "method") -> list[FrozenBitMap]:
        """Each test's methods or blocks under test: the papers' coverage sets."""
        mask = self.functions if level == "method" else self.blocks
        return [test.ran & mask for test in self.tests]
