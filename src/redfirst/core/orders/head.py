"""The careful head of the default order: a lazy greedy over the pieces of a change."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

LENGTH = 100
POOL = 1500
SIMILARITY = 0.9


class Piece(NamedTuple):
    """One way in which tests might fail."""

    weight: float
    affinities: Mapping[int, float]
    """By test. Only their proportions count."""
    reason: str


def head(
    pieces: Sequence[Piece], cost: Sequence[float], similarity: Callable[[int, int], float]
) -> tuple[list[int], dict[int, str]]:
    """Order the tests that have a share in any piece, and give each the reason of its largest share.

    A test gains less from a piece the more tests of that piece are placed, and less the more it
    resembles a placed test. Gains only fall, so a stale gain is an upper bound.
    """
    shares: dict[int, list[tuple[float, int]]] = {}
    champions = set()
    for index, piece in enumerate(pieces):
        if piece.affinities:
            scale = piece.weight / max(piece.affinities.values())
            for test, affinity in piece.affinities.items():
                shares.setdefault(test, []).append((affinity * scale, index))
            champions.add(max(piece.affinities, key=lambda test: piece.affinities[test] / cost[test]))
    plain = sorted((-sum(share for share, _ in found) / cost[test], test) for test, found in shares.items())
    heap = [entry for place, entry in enumerate(plain) if place < POOL or entry[1] in champions]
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
    order = list(dict.fromkeys([*placed, *(test for _, test in plain)]))
    return order, {test: pieces[max(found)[1]].reason for test, found in shares.items()}
