"""The careful head of the default order: a lazy greedy over the pieces of a change."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from redfirst.core.model.reasons import Reason

LENGTH = 100
POOL = 1500
SIMILARITY = 0.9


class Piece(NamedTuple):
    """One way in which tests might fail."""

    weight: float
    affinities: Mapping[int, float]
    """By test. Only their proportions count."""
    reason: Reason


def head(
    pieces: Sequence[Piece], cost: Sequence[float], similarity: Callable[[int, int], float]
) -> tuple[list[int], dict[int, Reason]]:
    """Order the tests that have a share in any piece, and give each the reason of its largest share.

    A test gains less from a piece the more tests of that piece are placed, and less the more it
    resembles a placed test. Gains only fall, so a stale gain is an upper bound.
    """
    totals, largest, source = [0.0] * len(cost), [-1.0] * len(cost), [-1] * len(cost)
    scales, champions = {}, set()
    for index, piece in enumerate(pieces):
        if piece.affinities:
            scale = scales[index] = piece.weight / max(piece.affinities.values())
            champion, best = -1, -1.0
            for test, affinity in piece.affinities.items():
                share = affinity * scale
                totals[test] += share
                if share >= largest[test]:
                    largest[test], source[test] = share, index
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
    while heap and len(placed) < LENGTH:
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
    order = list(dict.fromkeys([*placed, *plain]))
    return order, {test: pieces[source[test]].reason for test in order}
