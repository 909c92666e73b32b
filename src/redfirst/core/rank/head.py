"""The careful head of the default order: a lazy greedy over the pieces of a change."""

import heapq
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from redfirst.core.model.reasons import Reason
from redfirst.core.model.suite import Record

# Each test that is moved by itself is a chance of a false failure, and most of the gain is in the first few.
LENGTH = 48
POOL = 1500
SIMILARITY = 0.9


class Piece(NamedTuple):
    """One way in which tests might fail."""

    weight: float
    affinities: Mapping[int, float]
    """By test. Only their proportions count."""
    reason: Reason
    moves_files: bool = True
    """False if it is only worth moving a few of its tests for."""


class Head(NamedTuple):
    placed: list[int]
    gains: dict[int, float]
    """For each test that is worth moving its file for. What the head leaves of a piece is divided among its tests."""
    reasons: dict[int, Reason]
    """That of its largest share."""


def head(pieces: Sequence[Piece], cost: Sequence[float], similarity: Callable[[int, int], float], length: int) -> Head:
    """Choose up to `length` of the tests that have a share in any piece.

    A test gains less from a piece the more tests of that piece are placed, and less the more it
    resembles a placed test. Gains only fall, so a stale gain is an upper bound.
    """
    totals, largest, source = [0.0] * len(cost), [(False, -1.0)] * len(cost), [-1] * len(cost)
    scales, champions = {}, set()
    for index, piece in enumerate(pieces):
        if piece.affinities and piece.weight:
            scale = scales[index] = piece.weight / max(piece.affinities.values())
            champion, best = -1, -1.0
            for test, affinity in piece.affinities.items():
                share = affinity * scale
                totals[test] += share
                if (piece.moves_files, share) >= largest[test]:
                    largest[test], source[test] = (piece.moves_files, share), index
                if affinity / cost[test] > best:
                    champion, best = test, affinity / cost[test]
            champions.add(champion)
    rates = [-total / seconds for total, seconds in zip(totals, cost, strict=True)]
    plain = sorted((test for test, index in enumerate(source) if index >= 0), key=rates.__getitem__)
    # Only the tests that compete for the head need their shares one by one.
    shares: dict[int, list[tuple[float, int]]] = {test: [] for test in champions.union(plain[:POOL])}
    for index, scale in scales.items():
        for test in pieces[index].affinities.keys() & shares.keys():
            shares[test].append((pieces[index].affinities[test] * scale, index))
    heap = sorted((rates[test], test) for test in shares)
    placed: list[int] = []
    used = [0] * len(pieces)
    nearest: dict[int, tuple[float, int]] = {}
    while heap and len(placed) < length:
        _, test = heapq.heappop(heap)
        closest, compared = nearest.get(test, (0.0, 0))
        for other in placed[compared:]:
            if closest == 1:
                break
            closest = max(closest, similarity(test, other))
        nearest[test] = closest, len(placed)
        gain = sum(share / (1 + used[piece]) for share, piece in shares[test])
        entry = (-gain * (1 - SIMILARITY * closest) / cost[test], test)
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
            continue
        placed.append(test)
        for _, index in shares[test]:
            used[index] += 1
    gains: dict[int, float] = {}
    for index in scales:
        if (piece := pieces[index]).moves_files:
            left = piece.weight / (1 + used[index]) / sum(piece.affinities.values())
            for test, affinity in piece.affinities.items():
                gains[test] = gains.get(test, 0) + affinity * left
    return Head(placed, gains, {test: pieces[source[test]].reason for test in plain})


class Stretch(NamedTuple):
    """Tests that follow one another in their home."""

    gain: float
    seconds: float
    start: int
    end: int


def by_home(
    gains: Mapping[int, float], tests: Sequence[Record], cost: Sequence[float], placed: Container[int]
) -> list[int]:
    """The rest of each file or class up to its last test with a gain. Homes take turns, each in its own order."""
    homes: dict[str, list[int]] = {tests[index].home: [] for index in gains if index not in placed}
    for index, test in enumerate(tests):
        if index not in placed and test.home in homes:
            homes[test.home].append(index)
    turns = [(stretch, members) for members in homes.values() for stretch in _stretches(members, gains, cost)]
    turns.sort(key=lambda turn: -turn[0].gain / turn[0].seconds)
    return [index for stretch, members in turns if stretch.gain for index in members[stretch.start : stretch.end]]


def _stretches(members: Sequence[int], gains: Mapping[int, float], cost: Sequence[float]) -> list[Stretch]:
    """Cut a home so that each stretch gains less per second than the one before it."""
    found: list[Stretch] = []
    for place, index in enumerate(members):
        last = Stretch(gains.get(index, 0), cost[index], place, place + 1)
        while found and found[-1].gain / found[-1].seconds <= last.gain / last.seconds:
            before = found.pop()
            last = Stretch(before.gain + last.gain, before.seconds + last.seconds, before.start, last.end)
        found.append(last)
    return found
