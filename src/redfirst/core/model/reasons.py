"""Why a test has its place in the order. `report/reasons.py` puts these values into words."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class Why(StrEnum):
    """The values are stored, so they never change."""

    OWN_ORDER = "own order"
    GIVEN = "given"
    RANDOM = "random"
    DURATION = "duration"
    COVERS_METHODS = "covers methods"
    COVERS_BLOCKS = "covers blocks"
    COVERS_CHANGED = "covers changed"
    FAILED_LAST = "failed last"
    FAILED_RECENTLY = "failed recently"
    NOT_FAILED = "not failed"
    FLAKY = "flaky"
    EDITED = "edited"
    NEW = "new"
    RUNS_BLOCK = "runs block"
    RUNS = "runs"
    OPENS = "opens"
    RUNS_USER = "runs user"
    DEPENDS = "depends"
    DECLARED = "declared"
    MIGHT_TOUCH = "might touch"
    WITH_HOME = "with home"
    BROAD = "broad"
    OUT_OF_REACH = "out of reach"
    KEEPS_PLACE = "keeps place"
    NAME_POINTS = "name points"
    NO_RECORD = "no record"
    AS_STORED = "as stored"
    """`edit` holds the sentence itself."""


class Reason(NamedTuple):
    why: Why
    edit: str = ""
    """The name of the edited unit."""
    status: str = ""
    """What happened to that unit: `changed`, `added`, `deleted` or `moved`."""
    via: str = ""
    """The unit through which the test depends on the edit."""
    figures: Sequence[float] = ()
