"""T3, the order with the highest APFD for known faults. This is min-sum set cover, so greedy can miss it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

EFFORT = 3_000_000
"""How many sets the search may look at: a few seconds."""


class Optimum(NamedTuple):
    order: list[int]
    exact: bool
    """False if the search gave up. The order is then the best one found, and no worse than greedy."""


def optimal(count: int, faults: Sequence[Collection[int]], effort: int = EFFORT) -> Optimum:
    """Order the tests 0 to `count` - 1. Each fault is given as the tests that detect it."""
    masks = [0] * count
    for fault, tests in enumerate(faults):
        for test in tests:
            masks[test] |= 1 << fault
    test_of = {masks[test]: test for test in reversed(range(count))}
    search = _Search(_maximal(test_of), effort)
    head = [test_of[mask] for mask in search.best]
    return Optimum(head + sorted(set(range(count)) - set(head)), search.effort >= 0)


def _maximal(masks: Iterable[int]) -> list[int]:
    """Drop each set that another includes: that one can always stand in for it."""
    kept: list[int] = []
    for mask in sorted(masks, key=int.bit_count, reverse=True):
        if mask and not any(mask & other == mask for other in kept):
            kept.append(mask)
    return kept


class _State(NamedTuple):
    left: int
    cost: int
    """The sum, over the steps so far, of the faults still undetected before each."""
    gain: int
    """What the last step detected."""
    path: tuple[int, ...]


class _Search:
    """Branch and bound.

    In a best order no step gains more than the one before, or swapping the two would improve it. For
    the same reason steps of equal gain do not overlap, so it is enough to try them by rising index.
    """

    def __init__(self, masks: list[int], effort: int) -> None:
        self.masks = masks
        self.effort = effort
        everything = 0
        for mask in masks:
            everything |= mask
        self.best, self.best_cost = self._greedy(everything)
        self._explore(_State(everything, 0, everything.bit_count() + 1, ()))

    def _greedy(self, left: int) -> tuple[list[int], int]:
        chosen, cost = [], 0
        while left:
            cost += left.bit_count()
            gains = [(mask & left).bit_count() for mask in self.masks]
            chosen.append(self.masks[gains.index(max(gains))])
            left &= ~chosen[-1]
        return chosen, cost

    def _explore(self, start: _State) -> None:
        cheapest: dict[int, int] = {}
        stack = [start]
        while stack and self.effort >= 0:
            state = stack.pop()
            if state.cost > cheapest.get(state.left, state.cost):
                continue
            cheapest[state.left] = state.cost
            if state.left:
                self.effort -= len(self.masks)
                stack += reversed(self._steps(state))
            elif state.cost < self.best_cost:
                self.best, self.best_cost = [self.masks[index] for index in state.path], state.cost

    def _steps(self, state: _State) -> list[_State]:
        left, cost, last_gain, path = state
        options = sorted((-(mask & left).bit_count(), index) for index, mask in enumerate(self.masks))
        options = [(-loss, index) for loss, index in options if loss]
        if cost + self._bound(left, options, last_gain) >= self.best_cost:
            return []
        once = shared = 0
        for _, index in options:
            shared |= once & self.masks[index]
            once |= self.masks[index]
        steps = []
        for gain, index in options:
            if gain < last_gain or (gain == last_gain and index > path[-1]):
                steps.append(_State(left & ~self.masks[index], cost + left.bit_count(), gain, (*path, index)))
            # Nothing else detects its faults, so its gain cannot fall, and no later option may precede it.
            if not self.masks[index] & left & shared:
                break
        return steps

    def _bound(self, left: int, options: list[tuple[int, int]], cap: int) -> int:
        """The least that the rest can cost: a fault found among g takes up at least 1/g of a step."""
        bound, filled = 0, 0.0
        for gain, index in options:
            share = 1 / min(gain, cap)
            for _ in range((self.masks[index] & left).bit_count()):
                filled += share
                bound += int(filled - 1e-9) + 1
            left &= ~self.masks[index]
        return bound
