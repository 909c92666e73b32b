"""Score the product's own orders against known faults."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from redfirst.core import metrics
from redfirst.core.model.suite import RecordedSuite
from redfirst.core.rank.impact import Change
from redfirst.core.rank.optimal import optimal
from redfirst.core.rank.orders import grouped, rank
from redfirst.lab.document import Table
from redfirst.options import ORDERS

OPTIMAL = "optimal"
HEURISTICS = ("block-total", "block-addtl", "method-total", "method-addtl", "method-diff-total", "method-diff-addtl")
PAPER = ("untreated", "random", OPTIMAL, *HEURISTICS)
TECHNIQUES = (*PAPER, *(name for name in ORDERS if name not in PAPER))
WITHOUT_TIES = ("untreated", "smart", "failed")
# A shuffle varies far more than the breaking of ties does, so it gets this many times the seeds.
SHUFFLES = 5
CURVE_POINTS = 101
SHORTEST = 1e-6

Faults = Sequence[Collection[int]]
"""For each fault, the indexes of the tests that detect it."""


class Score(NamedTuple):
    """Percentages. Where chance enters, each is the mean over the seeds."""

    apfd: float
    apfdc: float
    first_failure: float
    """The share of the suite's time until a test fails, for each fault alone, averaged over the faults."""
    curve: Sequence[float]
    """The faults detected after each hundredth of the suite."""
    exact: bool = True
    """False for an `optimal` order that is only the best one found."""


class Chance(NamedTuple):
    first_seed: int = 0
    seeds: int = 20
    ties: str = "random"

    def seeds_for(self, technique: str) -> range:
        count = self.seeds if self.ties == "random" and technique not in WITHOUT_TIES else 1
        return range(self.first_seed, self.first_seed + (SHUFFLES * self.seeds if technique == "random" else count))


def label(technique: str) -> str:
    return f"T{PAPER.index(technique) + 1} {technique}" if technique in PAPER else technique


def units_of(suite: RecordedSuite, granularity: str) -> list[int]:
    """For each test, the number of the test, class or module that moves with it."""
    if granularity == "method":
        return list(range(len(suite.tests)))
    unit_of = {test: unit for unit, tests in enumerate(grouped(suite.tests, granularity)) for test in tests}
    return [unit_of[test] for test in range(len(suite.tests))]


def score(
    suite: RecordedSuite,
    change: Change | None,
    versions: Mapping[str, Faults],
    seconds: Sequence[float],
    granularity: str,
    chance: Chance,
) -> Iterator[tuple[str, dict[str, Score]]]:
    """Yield each technique with its score on each version. Every fault must have a test that detects it."""
    unit_of = units_of(suite, granularity)
    durations = dict.fromkeys(unit_of, 0.0)
    for unit, duration in zip(unit_of, seconds, strict=True):
        durations[unit] += max(duration, SHORTEST)
    faults_of = {name: [{unit_of[test] for test in fault} for fault in faults] for name, faults in versions.items()}
    for technique in TECHNIQUES:
        scores: dict[str, list[Score]] = {name: [] for name in versions}
        if technique == OPTIMAL:
            for name, faults in faults_of.items():
                order, exact = optimal(len(durations), faults)
                scores[name].append(_measure(order, faults, durations)._replace(exact=exact))
        else:
            for seed in chance.seeds_for(technique):
                tests = rank(technique, suite, change, seed, chance.ties, granularity).order
                order = list(dict.fromkeys(unit_of[test] for test in tests))
                for name, faults in faults_of.items():
                    scores[name].append(_measure(order, faults, durations))
        yield technique, {name: mean(found) for name, found in scores.items()}


def _measure(order: Sequence[int], faults: Faults, durations: Mapping[int, float]) -> Score:
    firsts = sorted(metrics.first_detections(order, faults))
    done = [len(order) * point // (CURVE_POINTS - 1) for point in range(CURVE_POINTS)]
    apfdc = metrics.apfdc(order, faults, durations) or 0.0
    # APFDc sees a fault halfway through its test and a user at the end. This saves a pass for each fault.
    second_halves = 50 * fmean(durations[order[first]] for first in firsts) / sum(durations.values())
    return Score(
        metrics.apfd(order, faults) or 0.0,
        apfdc,
        100 - apfdc + second_halves,
        [100 * bisect_right(firsts, count - 1) / len(firsts) for count in done],
    )


def mean(scores: Collection[Score]) -> Score:
    apfd, apfdc, first_failure, curves, exact = zip(*scores, strict=True)
    curve = [fmean(values) for values in zip(*curves, strict=True)]
    return Score(fmean(apfd), fmean(apfdc), fmean(first_failure), curve, all(exact))


def score_table(caption: str, scores: Mapping[str, Score], timed: bool = True) -> Table:
    rows = [
        [
            label(name) + ("" if s.exact else " (greedy, not proven)"),
            f"{s.apfd:.1f}",
            f"{s.apfdc:.1f}",
            f"{s.first_failure:.1f}%",
        ]
        for name, s in scores.items()
    ]
    width = 4 if timed else 2
    return Table(caption, ["Order", "APFD", "APFDc", "Time to first failure"][:width], [row[:width] for row in rows])
