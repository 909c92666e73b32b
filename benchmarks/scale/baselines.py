"""Plain implementations to measure redfirst against. Each takes a list of bitmaps."""

import heapq
from collections import defaultdict

from pyroaring import BitMap


def lazy_greedy(sets):
    """The additional order with a heap of stale gains."""
    order = []
    waiting = [test for test, elements in enumerate(sets) if elements]
    while waiting:
        heap = [(-len(sets[test]), test) for test in waiting]
        heapq.heapify(heap)
        waiting, covered = [], BitMap()
        while heap:
            known, test = heapq.heappop(heap)
            gain = sets[test].difference_cardinality(covered)
            if not gain:
                waiting.append(test)
            elif gain == -known:
                order.append(test)
                covered |= sets[test]
            else:
                heapq.heappush(heap, (-gain, test))
    return order


def textbook_greedy(sets):
    """The additional order by a scan of all remaining tests for each pick."""
    order, covered = [], BitMap()
    left = [test for test, elements in enumerate(sets) if elements]
    while left:
        best = max(left, key=lambda test: sets[test].difference_cardinality(covered))
        if sets[best] <= covered:
            covered = BitMap()
        else:
            order.append(best)
            left.remove(best)
            covered |= sets[best]
    return order


def inverted_index(sets):
    """The hierarchy's number of edges, with each set's supersets as the intersection of its elements' holders."""
    nodes = _distinct(sets)
    holders = defaultdict(BitMap)
    for node, elements in enumerate(nodes):
        for element in elements:
            holders[element].add(node)
    return _edges([BitMap.intersection(*sorted((holders[e] for e in elements), key=len)) for elements in nodes])


def pairwise(sets):
    """The same by comparing every pair, as the paper does."""
    nodes = _distinct(sets)
    return _edges([BitMap(at for at, upper in enumerate(nodes) if lower <= upper) for lower in nodes])


def _distinct(sets):
    return sorted({elements.to_array().tobytes(): elements for elements in sets if elements}.values(), key=len)


def _edges(supersets):
    edges = 0
    for node, found in enumerate(supersets):
        left = found - BitMap([node])
        while left:
            left -= supersets[left.min()]
            edges += 1
    return edges
