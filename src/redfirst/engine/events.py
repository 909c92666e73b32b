"""What a runner tells a run. The messages of the agent and of xdist's workers decode into these."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.findings import Ending
from redfirst.core.model.reasons import Reason
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Failure, Placement, Result
from redfirst.core.model.values import StoredValues


class Began(NamedTuple):
    name: str


class Ended(NamedTuple):
    """A first word of a test's result, in case the run dies. The whole `Result` must follow."""

    result: Result


class LoadFailed(NamedTuple):
    """A test file could not be loaded. It is triaged with the failures, but gets no record."""

    name: str
    failure: Failure


class SetupMeasured(NamedTuple):
    """What it costs to set a scope up and tear it down once."""

    scope: str
    seconds: float


class ImportRan(NamedTuple):
    """These blocks ran while modules were loaded, outside any test."""

    blocks: FrozenBitMap


class ValuesTaken(NamedTuple):
    """What importing the present files leaves."""

    values: StoredValues


class ValuesAltered(NamedTuple):
    """The tests have altered the values of these names, and left them so."""

    names: Collection[str]


class InputRead(NamedTuple):
    """These units were seen to read an input."""

    path: str
    readers: Sequence[str]


class TestsGone(NamedTuple):
    """These tests no longer exist. An `added` case of the same function takes over the record."""

    removed: Sequence[str]
    added: Sequence[str] = ()


class RanAhead(NamedTuple):
    """These tests run before the suite has been planned."""

    reasons: Mapping[str, Reason]
    is_collected: bool


class LeftOut(NamedTuple):
    """The budget ran out before these planned tests."""

    tests: Sequence[str]


class NotImported(NamedTuple):
    """`--affected` left out the tests of these files without even loading them."""

    modules: Sequence[str]


class Stopped(NamedTuple):
    """The run did not finish."""

    ending: Ending


class SuiteSeen(NamedTuple):
    """For a runner that learns the suite only as it runs: what it turned out to be."""

    own_order: Sequence[str]
    placements: Mapping[str, Placement]
    unreached: Sequence[str]
    """The tests that the runner meant to run and did not."""


Event = (
    Result
    | Began
    | Ended
    | LoadFailed
    | SetupMeasured
    | ImportRan
    | Step
    | ValuesTaken
    | ValuesAltered
    | InputRead
    | TestsGone
    | RanAhead
    | LeftOut
    | NotImported
    | Stopped
    | SuiteSeen
)
