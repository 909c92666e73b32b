"""The total and additional coverage orders of Do, Rothermel and Kinnear, as indexes into the sets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.equal import equal_groups
from redfirst.core.progress import Progress, silent


def total(sets: Sequence[FrozenBitMap]) -> list[int]:
    """Largest set first. Ties go to the lower index."""
    sizes = [-len(elements) for elements in sets]
    return sorted(range(len(sets)), key=sizes.__getitem__)


def additional(sets: Sequence[FrozenBitMap], progress: Progress = silent) -> list[int]:
    """Repeatedly take the set that adds most; when none adds anything, forget what is covered and go on.

    Ties go to the lower index, and empty sets go last.
    """
    order: list[int] = []
    for taken in _rounds(sets):
        order += taken
        progress("Ordering", len(order), len(sets))
    return order + [index for index, elements in enumerate(sets) if not elements]


def _rounds(sets: Sequence[FrozenBitMap]) -> Iterator[list[int]]:
    # A round takes at most one of several equal sets, so each waits unseen until the one before it is taken.
    groups = equal_groups(sets)
    next_equal = {index: following for group in groups for index, following in pairwise(group)}
    waiting = [group[0] for group in groups]
    left = {index for group in groups for index in group}
    sizes = [len(elements) for elements in sets]
    while waiting:
        taken, waiting, covered = _lazy_round(sets, sizes, waiting)
        yield taken
        waiting += [next_equal[index] for index in taken if index in next_equal]
        left.difference_update(taken)
        if _sliced_is_cheaper(len(left), len(waiting), len(taken), len(covered)):
            yield from _sliced_rounds(sets, sorted(left))
            return


def _lazy_round(
    sets: Sequence[FrozenBitMap], sizes: list[int], waiting: list[int]
) -> tuple[list[int], list[int], BitMap]:
    """The sets taken until none adds anything, those left over, and what is covered.

    Gains only fall, so a set is filed under its last known gain and looked at again only when that is the best.
    """
    filed = defaultdict(list)
    for index in waiting:
        filed[sizes[index]].append(index)
    taken = []
    covered = BitMap()
    while best := max(filed, default=0):
        # Walking down beats a search for the next gain, until the gains are far apart.
        for known in range(best, max(best - len(filed) - 1, 0), -1):
            for index in sorted(filed.pop(known, ())):
                gain = sets[index].difference_cardinality(covered)
                if gain == known:
                    taken.append(index)
                    covered |= sets[index]
                else:
                    filed[gain].append(index)
    return taken, filed[0], covered


def _sliced_is_cheaper(left: int, distinct: int, taken: int, elements: int) -> bool:
    """Whether many rounds remain, and a step per element, on all sets at once, beats a step per set."""
    lazy_microseconds = 2 * distinct
    sliced_microseconds = elements * (1 + left / 2000)
    return left > 64 * taken and sliced_microseconds < lazy_microseconds


def _sliced_rounds(sets: Sequence[FrozenBitMap], indexes: list[int]) -> Iterator[list[int]]:
    """The same rounds for many sets over few elements. Bit `i` of `gains[k]` is bit `k` of set `i`'s gain."""
    holders = _transposed([sets[index] for index in indexes])
    lengths = [len(sets[index]) for index in indexes]
    digits = _transposed([[k for k in range(size.bit_length()) if size >> k & 1] for size in lengths])
    sizes = [digits.get(k, 0) for k in range(max(digits) + 1)]
    left = (1 << len(indexes)) - 1
    while left:
        gains, taken, covered = sizes.copy(), [], BitMap()
        while best := _highest(gains, left):
            first = best & -best
            left ^= first
            taken.append(indexes[first.bit_length() - 1])
            for element in sets[taken[-1]] - covered:
                borrow = holders[element]
                for k in range(len(gains)):
                    gains[k] ^= borrow
                    borrow &= gains[k]
            covered |= sets[taken[-1]]
        yield taken


def _highest(gains: list[int], among: int) -> int:
    """The mask of the sets with the highest gain, or 0 if none gains anything."""
    best = 0
    for digit in reversed(gains):
        best = (best or among) & digit or best
    return best


def _transposed(rows: Sequence[Iterable[int]]) -> dict[int, int]:
    """For each value, the mask of the rows that hold it."""
    masks: dict[int, bytearray] = defaultdict(lambda: bytearray(len(rows) // 8 + 1))
    for number, row in enumerate(rows):
        byte, bit = number >> 3, 1 << (number & 7)
        for value in row:
            masks[value][byte] |= bit
    return {value: int.from_bytes(mask, "little") for value, mask in masks.items()}
