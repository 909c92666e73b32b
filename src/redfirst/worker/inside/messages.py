"""The messages between redfirst and a worker. Raise `protocol.VERSION` with any change to them.

They are tuples, so one without fields is false: compare with None.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

# Of every worker.


class Began(NamedTuple):
    """It has taken up a request."""

    pid: int
    is_fork: bool = False


class Ended(NamedTuple):
    """The fork that took up the request has ended."""

    status: int
    depth: int = 0
    """How many forks around it are still running. redfirst's end fills this in."""


class Exited(NamedTuple):
    """The worker's own process has ended. redfirst's end makes this message."""

    status: int


# Of a worker for trials.


class Ready(NamedTuple):
    can_fork: bool
    loaded: Sequence[str]
    """The files of the copy that were loaded before any variant."""


class Collect(NamedTuple):
    """Answered with `Unloaded` for each file that fails to load, and then `Collected`."""

    files: Sequence[str] = ()
    fork: bool = False
    doctests: bool = False
    swaps: bool = False
    memory: int = 0


class Unloaded(NamedTuple):
    name: str
    error: str


class Collected(NamedTuple):
    can_fork: bool
    tests: Sequence[str]


class RunTests(NamedTuple):
    """Answered with `Tested` for each test and then `Finished`, or with `Unswappable`."""

    tests: Sequence[str]
    fork: bool
    limits: Mapping[str, float]
    grace: float
    swap: Sequence[str]


class Tested(NamedTuple):
    name: str
    outcome: Literal["passed", "failed", "skipped", "flaky"]
    duration: float | None = None
    xfailed: bool = False
    failure: Mapping[str, Any] | None = None
    """The fields of a `Failure`."""


class Finished(NamedTuple):
    """All the tests that could run have run."""


class Unswappable(NamedTuple):
    """The mutant cannot be put into the code that is loaded."""


class Leave(NamedTuple):
    """What was collected is to end as the runner would."""


class AskTurn(NamedTuple):
    """It is about to use a socket or a database server, and waits for `GrantTurn`."""


class GrantTurn(NamedTuple):
    """No other trial of this project uses one now."""


# Of a worker for watch.


class Warm(NamedTuple):
    """It is to get ready for the next run."""

    memory: Mapping[str, Any]
    for_sweep: bool


Scope = Literal["affected", "all", "named", "sweep", "ahead"]
"""`ahead` loads all that it can of the next run, says `Loaded`, and then waits for that run's request."""


class Request(NamedTuple):
    """One run."""

    scope: Scope
    tests: Sequence[str] = ()
    """Where the scope is `named` or `sweep`."""
    changed: Sequence[str] = ()
    """The absolute paths of the files that changed since the last run that came to its end."""
    memory: Mapping[str, Any] = {}
    is_first: bool = False
    """The worker was started for this request, so nothing that it holds is out of date."""
    cancelled: str = ""
    """The path of a file that appears when the run is cancelled. The code under test may swallow the interrupt."""


class LookAtStore(NamedTuple):
    """A run that is loaded ahead is to read the store again if someone has written it."""


class Remember(NamedTuple):
    """Watch keeps this, and gives it to later workers as their memory."""

    facts: Mapping[str, object]


class Restart(NamedTuple):
    why: str


class Loaded(NamedTuple):
    """The next run is loaded ahead. It answers a `Request` with `Resumed` or `Declined`."""


class Resumed(NamedTuple):
    """The run that was loaded ahead has taken up its request."""


class Declined(NamedTuple):
    reason: str | None
    """With a reason, which may be empty, no later run is loaded ahead either."""


class Started(NamedTuple):
    tests: int
    closest: int


class Planned(NamedTuple):
    """The number of tests, if some ran before that was known."""

    tests: int


class Running(NamedTuple):
    test: str


class Failed(NamedTuple):
    test: str
    message: str
    trace: str


class Done(NamedTuple):
    test: str
    is_skipped: bool


class Wrote(NamedTuple):
    path: str


class Imported(NamedTuple):
    """The libraries that the next worker can import ahead."""

    modules: Sequence[str]


class Concluded(NamedTuple):
    """The runner has come to its end."""

    status: int
    root: str
    store: str | None
    packed_run: str


ToWorker = Collect | RunTests | Leave | GrantTurn | Warm | Request | LookAtStore
OfTrials = Ready | Unloaded | Collected | Tested | Finished | Unswappable | AskTurn
OfStandby = Remember | Restart | Loaded | Resumed | Declined | Imported
OfRun = Started | Planned | Running | Failed | Done | Wrote | Concluded
FromWorker = Began | Ended | Exited | OfTrials | OfStandby | OfRun
RunMessage = OfRun | Ended
"""What watch hears of one run."""
