"""The Python API: the command line's algorithms, on plain sets and names."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from pyroaring import FrozenBitMap

from redfirst.core import hierarchy
from redfirst.core.metrics import apfd, apfdc, time_to_first_failure
from redfirst.core.model import suite as core
from redfirst.core.model.edit import Edit
from redfirst.core.rank import orders
from redfirst.core.rank.impact import Change
from redfirst.core.triage.causes import triage
from redfirst.options import CHOICES

__all__ = ["Cause", "Hierarchy", "Suite", "apfd", "apfdc", "time_to_first_failure"]

Item = TypeVar("Item")


class Cause(NamedTuple):
    """Failures that likely have one cause. Each list comes best first, except `tests`."""

    read_first: str
    most_specific: list[str]
    tests: list[str]
    suspects: list[Hashable]


class Hierarchy:
    """Which tests cover which. `Suite.hierarchy` makes one."""

    def __init__(self, names: list[str], built: hierarchy.InclusionGraph) -> None:
        self.nodes = [[names[test] for test in tests] for tests in built.nodes]
        """The tests of each node, which are equivalent."""
        self.edges = built.edges
        """Pairs of indexes into `nodes`: the covering node, and one that it covers directly."""
        self.empty = [names[test] for test in built.empty]
        self.stats = built.stats()
        self._built = built
        self._node_of = {name: built.node_of.get(test) for test, name in enumerate(names)}

    def covers(self, test: str) -> list[str]:
        """The tests that run less than this one and nothing else, nearest first."""
        node = self._node_of[test]
        return [] if node is None else self._names(self._built.covered(node))

    def covered_by(self, test: str) -> list[str]:
        """The tests that run all that this one runs and more, nearest first."""
        node = self._node_of[test]
        return [] if node is None else self._names(self._built.covering(node))

    def _names(self, nodes: list[int]) -> list[str]:
        return [name for node in nodes for name in self.nodes[node]]


class Suite:
    """Tests, in the suite's own order, with the elements that each covers and optionally its seconds."""

    def __init__(
        self, coverage: Mapping[str, Iterable[Hashable]], durations: Mapping[str, float] | None = None
    ) -> None:
        self._ids: dict[Hashable, int] = {}
        self._records: dict[str, core.Record] = {}
        for name, elements in coverage.items():
            if not isinstance(name, str):
                raise TypeError(f"a test's name must be a string, not {name!r}")
            ids = [self._ids.setdefault(element, len(self._ids)) for element in _many(elements, "coverage")]
            self._records[name] = core.Record(name, passing=FrozenBitMap(ids), ran_at=0, passed_at=0)
        for name, seconds in (durations or {}).items():
            if not 0 <= seconds < math.inf:
                raise ValueError(f"the duration of {name!r} is {seconds}; give seconds from 0 up")
            self._records[name] = self._record(name)._replace(duration=seconds)
        everything = FrozenBitMap(range(len(self._ids)))
        self._suite = core.RecordedSuite(list(self._records.values()), everything, everything)

    def order(
        self,
        name: str = "smart",
        *,
        changed: Iterable[Hashable] | None = None,
        seed: int = 0,
        ties: str = "random",
    ) -> list[str]:
        """The tests in a named order. Without `changed`, anything may have changed."""
        for option, value in (("order", name), ("ties", ties)):
            if value not in CHOICES[option]:
                raise ValueError(f"unknown {option} {value!r}; choose from {', '.join(CHOICES[option])}")
        ranking = orders.rank(name, self._suite, self._change(changed), seed, ties)
        return [self._suite.tests[test].name for test in ranking.order]

    def hierarchy(self) -> Hierarchy:
        return Hierarchy(list(self._records), hierarchy.build([test.ran for test in self._suite.tests]))

    def triage(
        self,
        failing: Iterable[str],
        *,
        changed: Iterable[Hashable] | None = None,
        passing: Iterable[str] | None = None,
    ) -> list[Cause]:
        """Group failures by likely cause, best first. Without `passing`, all other tests passed."""
        failed = {name: self._record(name) for name in _many(failing, "failing")}
        passed = [n for n in (self._records if passing is None else _many(passing, "passing")) if n not in failed]
        elements = list(self._ids)
        causes = triage(
            list(failed.values()),
            [self._record(name) for name in passed],
            self._suite.functions,
            self._change(changed),
            # A suspect's line carries its element's id through triage, since elements need not be strings.
            lambda number: (str(elements[number]), "", number),
        )
        return [
            Cause(c.read_first, list(c.most_specific), list(c.tests), [elements[s.line] for s in c.suspects])
            for c in causes
        ]

    def _record(self, name: str) -> core.Record:
        if name not in self._records:
            raise ValueError(f"the suite has no test {name!r}")
        return self._records[name]

    def _change(self, changed: Iterable[Hashable] | None) -> Change:
        if changed is None:
            return Change(is_open_ended=True)
        known = {self._ids[element]: element for element in _many(changed, "changed") if element in self._ids}
        return Change.of([Edit(str(known[number]), number, line=number) for number in sorted(known)])


def _many(items: Iterable[Item], what: str) -> Iterable[Item]:
    if isinstance(items, str):
        raise TypeError(f"{what} takes a collection, not the string {items!r}; put it in a list or a set")
    # The order of a set of strings differs from run to run, and ties must not.
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else items
