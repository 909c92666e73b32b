"""Splitting a suite into shards of even length."""

import heapq
from bisect import bisect_left
from collections.abc import Container, Sequence
from typing import NamedTuple

from redfirst.core.model.suite import Record
from redfirst.core.planning.schedule import bundles

# Shards take turns at this many of the likeliest tests each, unless one is too long to hand out blindly.
DEALT_PER_SHARD = 10
LONG = 0.02
MAX_SWAPS = 200
# How far a shard may exceed the mean before tests are swapped, and before the likeliest are too.
UNEVEN, VERY_UNEVEN = 1.005, 1.03


class Shard(NamedTuple):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


def split(count: int, order: Sequence[int], tests: Sequence[Record], cost: Sequence[float]) -> dict[int, int]:
    """Give each test a shard from 1 to `count`: even in time, each with its part of the likeliest tests."""
    items = bundles(order, tests)
    weights = [sum(cost[i] for i in bundle) for bundle in items]
    long = LONG * sum(weights) / count
    shards: list[list[int]] = [[] for _ in range(count)]
    front = range(min(len(items), DEALT_PER_SHARD * count))
    dealt = [item for item in front if weights[item] <= long or item < count]
    for turn, item in enumerate(dealt):
        shards[turn % count].append(item)
    loads = [(sum(weights[item] for item in shard), number) for number, shard in enumerate(shards)]
    heapq.heapify(loads)
    for item in sorted(set(range(len(items))).difference(dealt), key=lambda item: (-weights[item], item)):
        load, number = loads[0]
        shards[number].append(item)
        heapq.heapreplace(loads, (load + weights[item], number))
    for tolerance, kept in ((UNEVEN, set(dealt)), (VERY_UNEVEN, set())):
        for _ in range(MAX_SWAPS):
            if not _relieve_longest(shards, weights, tolerance, kept):
                break
    return {test: number for number, shard in enumerate(shards, 1) for item in shard for test in items[item]}


def _relieve_longest(shards: list[list[int]], weights: Sequence[float], tolerance: float, kept: Container[int]) -> bool:
    """Make the move or swap that best evens the longest shard with another, if it is worth making."""
    loads = [sum(weights[item] for item in shard) for shard in shards]
    longest = shards[loads.index(max(loads))]
    if max(loads) <= tolerance * sum(loads) / len(loads):
        return False
    movable = [item for item in longest if item not in kept]
    best: tuple[float, int, int, int] = (0.0, 0, 0, -1)
    for number, shard in enumerate(shards):
        gap = max(loads) - loads[number]
        offers = sorted([(0.0, -1), *((weights[item], item) for item in shard if item not in kept)])
        for item in movable if gap else ():
            near = bisect_left(offers, (weights[item] - gap / 2, -1))
            for weight, other in offers[max(near - 1, 0) : near + 1]:
                moved = weights[item] - weight
                best = max(best, (min(moved, gap - moved), number, item, other))
    gain, number, item, other = best
    if gain <= 1e-9:
        return False
    longest.remove(item)
    shards[number].append(item)
    if other >= 0:
        shards[number].remove(other)
        longest.append(other)
    return True
