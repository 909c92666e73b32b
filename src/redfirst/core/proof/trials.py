"""What a proof asks of a sandbox, and what comes back."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from redfirst.core.model.suite import Result
from redfirst.core.proof.hunks import Variant

Trouble = Literal["", "did not load", "hung", "crashed"]


class Attempt(NamedTuple):
    tests: Sequence[str]
    """To run in this order. The name of a test file means only to load it."""
    variant: Variant = MappingProxyType({})
    edited: Collection[str] = ()
    """Files that a compiler must see again, because their compiled form may depend on the variant."""
    seconds: float | None = None
    fresh: bool = False
    """Start a new process, where a fork of a waiting one would do."""
    reruns: int = 0
    """How often to run the tests again once they have loaded, if the runner can do so from the same state in memory."""
    executable: Collection[str] = ()
    """Those of the variant's files that were programs before they were deleted."""
    load: Sequence[str] | None = None
    """The tests or files to load first, if not just the `tests`. An empty list loads the whole suite."""
    may_reuse: bool = False
    """It may run in a fork of what an earlier attempt loaded."""


class Observation(NamedTuple):
    results: Mapping[str, Result] = {}
    """Of the tests that ran to their end."""
    trouble: Trouble = ""
    """Why some did not, if they exist."""
    message: str = ""
    """The last words of that trouble."""
    escape: str = ""
    """Why the variant may not have been all that ran, if there is a doubt. Then a failure clears no edit."""
    seconds: float = 0.0
    rerun_results: Sequence[Result] = ()
    """The results of the reruns. They ran on the files that the first run left."""


class TrialsEnded(Exception):
    """No more trials can be made. The message says why, and what to do."""


class Trials(Protocol):
    @property
    def width(self) -> int:
        """How many attempts can run at once."""

    @property
    def seconds_left(self) -> float: ...

    def run(self, attempts: Sequence[Attempt]) -> list[Observation]:
        """Raises `TrialsEnded`."""
