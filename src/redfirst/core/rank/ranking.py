"""The result of scoring: the order that we would like, and why."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from redfirst.core.model.reasons import Reason
from redfirst.core.model.suite import Record

# What a runner spends on a test beyond its measured time. It also keeps noise in tiny durations from deciding.
OVERHEAD = 0.0005


class Ranking(NamedTuple):
    order: list[int]
    """Indexes into the suite's tests."""
    reason: Callable[[int], Reason]
    urgent: int = 0
    """How many tests at the front have a reason of their own to run now."""


def costs(tests: Sequence[Record]) -> list[float]:
    """Each test's expected seconds. One with no duration costs the mean."""
    known = [test.duration for test in tests if test.duration is not None]
    mean = sum(known) / len(known) if known else 0.1
    return [OVERHEAD + (mean if test.duration is None else test.duration) for test in tests]
