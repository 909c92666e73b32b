"""Faults, and what became of the tests that ran against one."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

DELETION, PATCH = "deletion", "patch"
FINER = ("condition", "boundary", "arithmetic", "call", "return")
OPERATORS = (DELETION, *FINER)

BreakKind = Literal["failure", "error", "timeout", "crash", "memory"]
Status = Literal["complete", "invalid", "abandoned"]


class Fault(NamedTuple):
    name: str
    """Unique within its version."""
    operator: str
    unit: str = ""
    path: str = ""
    line: int = 0
    description: str = ""
    statement: int = 0
    """The first line of the statement around it."""
    edit: tuple[int, int, str] = (0, 0, "")
    """How to make it. Python: a range of characters and their new text. Bytecode: the mutant's number,
    0, and its class file. A patch: its text."""
    anchor: int = 0
    """Which block a test must enter to get here. Python: a line of it, or 0 for the function's entry.
    Bytecode: its index among the blocks of its source."""


class Break(NamedTuple):
    """How one test broke. A `failure` is an assertion, and an `error` any other exception."""

    kind: BreakKind
    message: str
    site: str = ""
    frames: Sequence[str] = ()


class Trial(NamedTuple):
    """One run of some tests against one fault, or against none."""

    broken: Mapping[str, Break]
    passed: Mapping[str, float]
    """The seconds that each passing test took."""
    status: Status = "complete"
    """`invalid` if the fault could not be made; `abandoned` if it kept hanging or killing the process."""
    note: str = ""
