"""Failures that no change explains: which belong together, and which unchanged code is a place to look."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.clusters import clusters
from redfirst.core.model.code import NOTHING
from redfirst.core.model.findings import Suspect
from redfirst.core.model.suite import Failure, Record
from redfirst.core.triage.evidence import ochiai

MAX_SUSPECTS = 5
MAX_CANDIDATES = 200

Locate = Callable[[int], tuple[str, str, int] | None]
"""From a function's id to its name, path and line."""


def least_included(sets: Sequence[FrozenBitMap]) -> list[list[int]]:
    """For each set, the minimal non-empty sets that it includes, each by the index of its first occurrence."""
    minimal: dict[int, list[int]] = {}
    keys = BitMap()
    found: list[list[int]] = [[] for _ in sets]
    for index in sorted(range(len(sets)), key=lambda index: len(sets[index])):
        ran = sets[index]
        found[index] = [small for key in keys & ran for small in minimal[key] if sets[small] <= ran]
        if ran and not found[index]:
            found[index] = [index]
            # Any member would do as the key; late ids tend to be the rarer ones.
            minimal.setdefault(ran.max(), []).append(index)
            keys.add(ran.max())
    return found


class Grouper:
    """Failing tests go by their indexes."""

    def __init__(self, failing: Sequence[Record], passing: Sequence[Record], functions: FrozenBitMap) -> None:
        self._passing = [test.ran for test in passing]
        self._failures = [test.failure or Failure() for test in failing]
        self._coverage = [test.ran & functions for test in failing]
        self._reached = [test.ran if test.failing is None else test.failing for test in failing]
        self._functions = functions

    def alike(self, among: set[int]) -> list[list[int]]:
        """Group by fixture, by crash site, by inclusion, and by code that only failing tests run."""
        tests = sorted(among)
        below = dict(zip(tests, least_included([self._coverage[test] for test in tests]), strict=True))
        exclusive = NOTHING
        if tests and self._passing:
            exclusive = self._functions - BitMap().union(*self._passing)

        def keys(test: int) -> Iterator[Hashable]:
            failure = self._failures[test]
            if failure.fixture:
                yield "fixture", failure.fixture
                return
            if failure.site:
                yield "site", failure.site
            yield from (("includes", small) for small in below[test])
            yield from self._reached[test] & exclusive

        return clusters(tests, keys)

    def common_code(self, group: list[int], locate: Locate) -> list[Suspect]:
        """The functions that best tell these failures from the passing tests."""
        counts: Counter[int] = Counter()
        for test in group:
            counts.update(self._reached[test] & self._functions)
        # Of functions that the group runs equally often, those that an even sample of passing tests misses are best.
        common: Counter[int] = Counter()
        if len(counts) > MAX_CANDIDATES:
            for ran in self._passing[:: max(len(self._passing) // 500, 1)]:
                common.update(ran)
        step = max(len(self._passing) // 500, 1)
        promising = sorted(counts, key=lambda f: -ochiai(counts[f], len(group), common[f] * step))
        wanted = FrozenBitMap(promising[: MAX_CANDIDATES if len(self._passing) < 10_000 else 4 * MAX_SUSPECTS])
        passes: Counter[int] = Counter()
        for ran in filter(wanted.intersect, self._passing):
            passes.update(ran & wanted)
        best = sorted(wanted, key=lambda f: -ochiai(counts[f], len(group), passes[f]))
        frames = self._failures[group[0]].frames
        suspects = [
            Suspect(*place, "unchanged", counts[f], passes[f]) for f in best[:MAX_SUSPECTS] if (place := locate(f))
        ]
        return sorted(suspects, key=lambda s: (-ochiai(s.failing, len(group), s.passing), s.name not in frames[-1:]))
