"""The rules by which a test is affected. `report/because.py` puts them into words."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class Rule(StrEnum):
    """A test counts under the first that applies to it. The values are stored and shown, so they never change."""

    EDITED = "edited"
    RUNS = "runs"
    READS = "reads"
    DECLARED = "declared"
    IMPORTS = "imports"
    VALUE = "value"
    CLASS = "class"
    MENTIONS = "mentions"
    CACHE = "cache"
    PACKAGE = "package"
    LIBRARY = "library"
    PROGRAM = "program"
    UNSEEN_FILE = "unseen-file"
    SCANNED = "scanned"
    PROCESS = "process"
    START_UP = "start-up"
    SETTINGS = "settings"
    NOT_COMPARED = "not-compared"
    ENVIRONMENT = "environment"
    ALTERED = "altered"
    FAILING = "failing"
    NEW = "new"
    SKIPPED = "skipped"
    INCOMPLETE = "incomplete"
    TOGETHER = "together"
    MISSED = "missed"
    """It selects nothing: the test was left out, and has failed since."""


DIRECT = frozenset((Rule.EDITED, Rule.RUNS, Rule.READS, Rule.DECLARED))
"""The test's own record holds what was edited."""
UNOBSERVED = frozenset(
    (
        *(Rule.PROGRAM, Rule.UNSEEN_FILE, Rule.SCANNED, Rule.PROCESS, Rule.START_UP, Rule.SETTINGS),
        *(Rule.NOT_COMPARED, Rule.MISSED),
    )
)
"""Nothing shows that the test uses what was edited, but nothing shows that it does not."""


class Because(NamedTuple):
    """One reason for which some of a run's tests are affected."""

    rule: str
    tests: int
    seconds: float
    """How long those took when they last passed."""
    edit: str = ""
    """Empty where the reason lies with the tests themselves."""
    place: str = ""
    """The edit's `path:line`, if it has one."""
    names: Sequence[str] = ()
    """The tests."""
