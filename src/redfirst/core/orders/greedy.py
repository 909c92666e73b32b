"""The total and additional coverage orders of Do, Rothermel and Kinnear, as indexes into the sets."""

from collections.abc import Sequence
from heapq import heapify, heappop, heapreplace

from pyroaring import BitMap, FrozenBitMap


def total(sets: Sequence[FrozenBitMap]) -> list[int]:
    """Largest set first. Ties go to the lower index."""
    sizes = [-len(elements) for elements in sets]
    return sorted(range(len(sets)), key=sizes.__getitem__)


def additional(sets: Sequence[FrozenBitMap]) -> list[int]:
    """Repeatedly take the set that adds most; when none adds anything, forget what is covered and go on.

    Ties go to the lower index, and empty sets go last.
    """
    order: list[int] = []
    waiting = [index for index, elements in enumerate(sets) if elements]
    while waiting:
        heap = [(-len(sets[index]), index) for index in waiting]
        heapify(heap)
        waiting = []
        covered = BitMap()
        while heap:
            known, index = heap[0]
            gain = sets[index].difference_cardinality(covered)
            if not gain:
                waiting.append(heappop(heap)[1])
            elif gain == -known:
                order.append(heappop(heap)[1])
                covered |= sets[index]
            else:
                heapreplace(heap, (-gain, index))
    return order + [index for index, elements in enumerate(sets) if not elements]
