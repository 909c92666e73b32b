"""What a run found, kept so that it can be explained afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.code import NOTHING
from redfirst.core.model.edit import Edit
from redfirst.core.model.reasons import Reason
from redfirst.core.model.rules import Because

Ending = Literal["", "start-up", "collection", "interrupt", "crash", "unrecorded", "build"]
"""What kept a run from finishing, if anything did."""


class Suspect(NamedTuple):
    name: str
    path: str
    line: int
    status: str
    """`changed`, `added`, `deleted` or `unchanged`."""
    failing: int
    passing: int
    """How many failing and passing tests reach it."""
    direct: bool = True
    """Whether they run it, as against running code that uses it."""
    versions: Sequence[str] = ()
    """For a package, its old and its new version."""
    placed: bool = True
    """False if nothing links it to the failing tests, and it is named because nothing else explains them."""


class LikelyCause(NamedTuple):
    read_first: str
    most_specific: Sequence[str]
    tests: Sequence[str]
    suspects: Sequence[Suspect]
    message: str
    basis: Literal["change", "fixture", "code", "order"]
    """What ties its tests together: a change, a shared set-up, inclusion and crash site, or the order of the run."""
    unexplained: bool = False
    """Its tests passed before and no change is linked to them."""
    site: str = ""
    """Where the test to read failed, as `path:line`."""
    same_inputs: bool = False
    """They were seen to pass on these very inputs, so they are flaky or depend on the order."""
    new: bool = True
    """False if all of its tests were already failing before the run."""
    other_tests: Sequence[str] = ()
    """Where the basis is the order: the tests that it must run before, or after."""
    needs_others: bool = False
    """It must run after those, since it needs them. Otherwise they spoil it."""


class Finding(NamedTuple):
    """What the order check found out about one test."""

    test: str
    kind: Literal["stands", "needs", "polluted", "flaky", "unsettled"]
    """With `needs` and `polluted`, the suite's own order gives the other outcome."""
    others: Sequence[str] = ()
    """The tests that had not run before it and should have, or the reverse."""
    sequence: Sequence[str] = ()
    """These tests, which include it, give the plain run's outcome if they keep this order."""


@dataclass
class LastRun:
    """Its causes also hold the failures that stand from earlier runs."""

    stamp: float = 0.0
    order: str = ""
    planned: list[str] = field(default_factory=list)
    reasons: dict[str, Reason] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)
    """A history letter for each test that ran, in the order in which they ran."""
    left_out: list[str] = field(default_factory=list)
    """By a budget."""
    edits: list[Edit] = field(default_factory=list)
    causes: list[LikelyCause] = field(default_factory=list)
    shards: dict[str, str] = field(default_factory=dict)
    """For each shard that ran, as `K/N`, the digest of its plan."""
    waiting: list[str] = field(default_factory=list)
    """Of the tests left out, those that every budget has left out since all tests last had their turn."""
    ending: Ending = ""
    ended: float = 0.0
    """When it ended, in seconds since the epoch."""
    seconds: dict[str, float] = field(default_factory=dict)
    """How long each failed test took, and each of the slowest. A record keeps an average of the passes."""
    reaching: list[str] = field(default_factory=list)
    """The tests that the edits affect."""
    unplaced: list[str] = field(default_factory=list)
    """The names of the edits that are linked to no test."""
    skipped: int = 0
    """How many tests `--affected` left out."""
    unaffected: FrozenBitMap = NOTHING
    """Their numbers."""
    missed: list[str] = field(default_factory=list)
    """The new failures that no edit affects, though one was made or `--affected` has left them out."""
    because: list[Because] = field(default_factory=list)
    """Why the affected tests are so."""
    running: list[str] = field(default_factory=list)
    """The tests that had begun and not ended when the run was cut short."""
    before: int | None = None
    snapshot: int | None = None
    """For a run that did not finish, the snapshot that came before it, and its own."""

    @property
    def failures(self) -> list[LikelyCause]:
        """The causes that fail the run. A test that failed only through our order counts as passed."""
        return [cause for cause in self.causes if cause.basis != "order"]

    def has_seen(self, cause: LikelyCause) -> bool:
        """False for a cause that stands from an earlier run, and whose test did not run again."""
        return cause.new or cause.read_first in self.outcomes

    @property
    def state(self) -> Literal["passed", "failed", "incomplete"]:
        return "incomplete" if self.ending else "failed" if self.failures else "passed"
