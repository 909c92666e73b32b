"""The partial order of Gälli, Nierstrasz and Wuyts: one test covers another when it runs all that it runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pyroaring import BitMap, FrozenBitMap


@dataclass(frozen=True)
class Hierarchy:
    """Tests are indexes into the sets given to `build`; nodes are numbered in the order of their first tests."""

    nodes: list[list[int]]
    """Each node's tests, which are equivalent."""
    sets: list[FrozenBitMap]
    """Each node's coverage set."""
    below: list[list[int]]
    """For each node, the nodes that it covers directly: the transitive reduction."""
    empty: list[int]

    @cached_property
    def above(self) -> list[list[int]]:
        """For each node, the nodes that cover it directly."""
        above: list[list[int]] = [[] for _ in self.nodes]
        for upper, lower in self.edges:
            above[lower].append(upper)
        return above

    @cached_property
    def edges(self) -> list[tuple[int, int]]:
        """Arrows, from the covering node to the covered one."""
        return [(upper, lower) for upper, lowers in enumerate(self.below) for lower in lowers]

    @cached_property
    def node_of(self) -> dict[int, int]:
        """The node of each test that is not empty."""
        return {test: node for node, tests in enumerate(self.nodes) for test in tests}

    @cached_property
    def heights(self) -> list[int]:
        """For each node, the number of nodes in the longest chain down from it, itself included."""
        heights = [1] * len(self.nodes)
        for node in sorted(range(len(self.nodes)), key=lambda node: len(self.sets[node])):
            if self.below[node]:
                heights[node] = 1 + max(map(heights.__getitem__, self.below[node]))
        return heights

    def covered(self, node: int) -> list[int]:
        """Every node that this one covers, nearest first."""
        return _reach(self.below, node)

    def covering(self, node: int) -> list[int]:
        """Every node that covers this one, nearest first."""
        return _reach(self.above, node)

    def stats(self) -> dict[str, int]:
        """The paper's figures."""
        covered = {lower for lowers in self.below for lower in lowers}
        return {
            "tests": sum(map(len, self.nodes)) + len(self.empty),
            "empty": len(self.empty),
            "nodes": len(self.nodes),
            "edges": sum(map(len, self.below)),
            "equivalent_groups": sum(len(tests) > 1 for tests in self.nodes),
            "equivalent_tests": sum(len(tests) for tests in self.nodes if len(tests) > 1),
            "incomparable": sum(not lowers and node not in covered for node, lowers in enumerate(self.below)),
            "covered_by_another": len(covered),
            "covered_by_none": len(self.nodes) - len(covered),
            "longest_chain": max(self.heights, default=0),
        }


def build(sets: Sequence[FrozenBitMap]) -> Hierarchy:
    groups: dict[FrozenBitMap, list[int]] = defaultdict(list)
    for test, elements in enumerate(sets):
        groups[elements].append(test)
    empty = groups.pop(FrozenBitMap(), [])
    distinct = list(groups)
    by_size = sorted(range(len(distinct)), key=lambda node: len(distinct[node]))
    index: dict[int, BitMap] = defaultdict(BitMap)
    for rank, node in enumerate(by_size):
        for element in distinct[node]:
            index[element].add(rank)
    supersets = [BitMap.intersection(*sorted((index[e] for e in distinct[n]), key=len)) for n in by_size]
    below: list[list[int]] = [[] for _ in distinct]
    for rank, node in enumerate(by_size):
        left = supersets[rank] - BitMap([rank])
        while left:
            nearest = left.min()
            below[by_size[nearest]].append(node)
            left -= supersets[nearest]
    return Hierarchy(list(groups.values()), distinct, below, empty)


def _reach(arrows: list[list[int]], start: int) -> list[int]:
    found, seen = [start], {start}
    for node in found:
        fresh = [other for other in arrows[node] if other not in seen]
        seen.update(fresh)
        found += fresh
    return found[1:]
