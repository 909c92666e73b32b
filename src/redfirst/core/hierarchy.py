"""The partial order of Gälli, Nierstrasz and Wuyts: one test covers another when it runs all that it runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.equal import equal_groups
from redfirst.core.progress import REPORT_EVERY, Progress, silent

SAMPLE_STEP = 16
MISSES_PER_PASS = 4
FEW = 8
"""So few candidates are quicker to try one by one than to narrow down."""


@dataclass(frozen=True)
class InclusionGraph:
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


def build(sets: Sequence[FrozenBitMap], progress: Progress = silent) -> InclusionGraph:
    nodes = equal_groups(sets)
    distinct = [sets[tests[0]] for tests in nodes]
    empty = [test for test, elements in enumerate(sets) if not elements]
    by_size = sorted(range(len(distinct)), key=lambda node: len(distinct[node]))
    below: list[list[int]] = [[] for _ in distinct]
    for upper, lower in _arrows([distinct[node] for node in by_size], progress):
        below[by_size[upper]].append(by_size[lower])
    for lowers in below:
        lowers.sort()
    return InclusionGraph(nodes, distinct, below, empty)


def _arrows(sets: list[FrozenBitMap], progress: Progress) -> Iterator[tuple[int, int]]:
    """The transitive reduction of inclusion among distinct sets, given smallest first.

    A set's candidates are the later sets that hold its rarest elements. The smallest of them either includes it,
    which gives an arrow and settles all that include that one in turn, or lacks an element, which rules out
    all that lack it.
    """
    probes = _rare_elements(sets, progress)
    index = _Index(sets, BitMap(chain.from_iterable(probes)))
    supersets: dict[int, BitMap] = {}
    for lower in reversed(range(len(sets))):
        if not lower % REPORT_EVERY:
            progress("Comparing tests", len(sets) - lower, len(sets))
        elements = sets[lower]
        first, second = probes[lower]
        left = index.holders[first] & index.holders[second]
        left.remove_range(0, lower + 1)
        found = BitMap()
        while left:
            upper = left.pop()
            if elements <= sets[upper]:
                yield upper, lower
                found.add(upper)
                if upper in supersets:
                    found |= supersets[upper]
                    left -= supersets[upper]
            elif len(left) > FEW:
                index.narrow(left, elements - sets[upper])
        if found:
            supersets[lower] = found


def _rare_elements(sets: list[FrozenBitMap], progress: Progress) -> list[tuple[int, int]]:
    """Two of the rarest elements of each set, going by a sample. A poor choice costs only time."""
    counts = Counter(chain.from_iterable(sets[::SAMPLE_STEP]))
    ceilings = [4**power for power in range(max(counts.values(), default=0).bit_length() // 2 + 2)]
    commons = [FrozenBitMap([e for e, count in counts.items() if count >= ceiling]) for ceiling in ceilings]
    probes = []
    for done, elements in enumerate(sets):
        if not done % REPORT_EVERY:
            progress("Indexing coverage", done, len(sets))
        for common in commons:
            if rare := elements - common:
                probes.append((rare.min(), rare.max()))
                break
    return probes


class _Index:
    """Which sets hold an element. Indexing them all costs more than the search, so it grows on demand."""

    def __init__(self, sets: list[FrozenBitMap], elements: BitMap) -> None:
        self.holders: dict[int, BitMap] = {}
        self._sets = sets
        self._indexed = BitMap()
        self._wanted = elements
        self._extend()

    def narrow(self, candidates: BitMap, needed: FrozenBitMap) -> None:
        """Drop the candidates that lack one of the needed elements, if any of those is indexed."""
        if known := needed & self._indexed:
            candidates &= self.holders[known.max()]
            return
        self._wanted.add(needed.max())
        self._misses += 1
        # By now the misses have cost as much as another pass over the sets will.
        if self._misses > MISSES_PER_PASS * len(self._sets):
            self._extend()

    def _extend(self) -> None:
        holders: dict[int, BitMap] = defaultdict(BitMap)
        for number, elements in enumerate(self._sets):
            for element in elements & self._wanted:
                holders[element].add(number)
        self.holders.update(holders)
        self._indexed |= self._wanted
        self._wanted = BitMap()
        self._misses = 0


def _reach(arrows: list[list[int]], start: int) -> list[int]:
    found, seen = [start], {start}
    for node in found:
        fresh = [other for other in arrows[node] if other not in seen]
        seen.update(fresh)
        found += fresh
    return found[1:]
