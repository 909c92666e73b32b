"""Real failures against the hierarchy: do they respect it, and is its most specific test the one to read?"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pyroaring import FrozenBitMap

from redfirst.core.hierarchy import InclusionGraph

LEVELS = ("method", "direct")


class Hierarchy:
    """Of the tests as they were recorded, before the source moved."""

    def __init__(self, answer: Mapping[str, Any]) -> None:
        """From `redfirst hierarchy --json`."""
        self._tests: list[list[str]] = [node["tests"] for node in answer["nodes"]]
        self._node_of = {test: node for node, tests in enumerate(self._tests) for test in tests}
        self._sizes = {test: node["size"] for node in answer["nodes"] for test in node["tests"]}
        below: list[list[int]] = [[] for _ in self._tests]
        for upper, lower in answer["edges"]:
            below[upper].append(lower)
        self._graph = InclusionGraph([[] for _ in below], [FrozenBitMap()] * len(below), below, [])

    def respected(self, failures: Collection[str], known: Collection[str]) -> dict[str, int]:
        """The nodes with a failing test and a covering one, and those of them whose covering tests all failed too."""
        broken = {*failures, *known}
        nodes = {self._node_of[test] for test in failures if test in self._node_of}
        covering = [[test for upper in self._graph.covering(node) for test in self._tests[upper]] for node in nodes]
        return {"cases": sum(map(bool, covering)), "held": sum(broken.issuperset(tests) for tests in covering if tests)}

    def most_specific(self, tests: Sequence[str]) -> list[str]:
        """Those with the smallest set, of which triage reads the first. With no set to go by, all are equal."""
        least = min((self._sizes[test] for test in tests if test in self._sizes), default=None)
        return [test for test in tests if self._sizes.get(test) == least]


def nearest(
    tests: Sequence[str], depths: Mapping[str, int], hierarchies: Mapping[str, Hierarchy]
) -> dict[str, float] | None:
    """For each level and for `any` test, the chance of reading one that is the fewest calls from the edit.

    None if there is no wrong choice, or no test calls the edit.
    """
    least = min((depths[test] for test in tests if test in depths), default=None)
    best = {test for test in tests if depths.get(test) == least}
    if len(best) == len(tests):
        return None
    choices = {level: hierarchy.most_specific(tests) for level, hierarchy in hierarchies.items()} | {"any": tests}
    return {name: len(best.intersection(chosen)) / len(chosen) for name, chosen in choices.items()}
