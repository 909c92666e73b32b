"""How early an order finds faults. A fault is given as the tests that detect it.

Every score is a percentage. A fault that no test of the order detects is left out, and if that leaves
none the score is None.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

Test = TypeVar("Test", bound=Hashable)


def first_detections(order: Sequence[Test], faults: Iterable[Iterable[Test]]) -> list[int]:
    """For each detected fault, the 0-based position of the first test that detects it."""
    position = {test: place for place, test in enumerate(order)}
    firsts = (min((position[test] for test in fault if test in position), default=None) for fault in faults)
    return [first for first in firsts if first is not None]


def apfd(order: Sequence[Test], faults: Iterable[Iterable[Test]]) -> float | None:
    """The average percentage of faults detected. Higher is better."""
    firsts = first_detections(order, faults)
    if not firsts:
        return None
    return 100 * (1 - (sum(firsts) / len(firsts) + 0.5) / len(order))


def apfdc(order: Sequence[Test], faults: Iterable[Iterable[Test]], durations: Mapping[Test, float]) -> float | None:
    """APFD weighted by duration (Elbaum, Malishevsky and Rothermel, 2001), with faults equally severe."""
    firsts = first_detections(order, faults)
    if not firsts:
        return None
    clock = _clock(order, durations)
    halfway = sum(clock[first] + clock[first + 1] for first in firsts) / 2
    return 100 * (1 - halfway / len(firsts) / clock[-1])


def time_to_first_failure(
    order: Sequence[Test], failing: Iterable[Test], durations: Mapping[Test, float]
) -> float | None:
    """The share of the suite's time that has passed when the first failing test ends. Lower is better."""
    firsts = first_detections(order, [failing])
    if not firsts:
        return None
    clock = _clock(order, durations)
    return 100 * clock[firsts[0] + 1] / clock[-1]


def _clock(order: Sequence[Test], durations: Mapping[Test, float]) -> Sequence[float]:
    """When each test starts, and then when the last ends. If none takes any time, all count alike."""
    clock = list(accumulate((durations[test] for test in order), initial=0.0))
    return clock if clock[-1] else range(len(clock))
