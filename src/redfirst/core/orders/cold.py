"""The default order for tests that have never run: from the edits, the names and who mentions whom."""

import heapq
import math
from collections.abc import Sequence

from redfirst.core.change import Edit
from redfirst.core.orders.head import Piece, head
from redfirst.core.orders.ranking import Ranking
from redfirst.core.reach import Mentions
from redfirst.core.suite import Record
from redfirst.core.words import Vocabulary, unit_words, words

MOST_EDITS = 100
MOST_STEPS = 1500
NAME_ALONE = 0.02


def cold(tests: Sequence[Record], edits: Sequence[Edit], mentions: Mentions) -> Ranking:
    vocabulary = Vocabulary([test.name for test in tests])
    pieces = []
    for edit in sorted(edits, key=lambda edit: -edit.lines)[:MOST_EDITS]:
        near = _nearness(edit, mentions)
        own_words = unit_words(edit.name)
        affinities = {}
        for index, test in enumerate(tests):
            shared = vocabulary.shared(index, own_words)
            if affinity := near.get(test.listing.unit, 0) * (1 + shared) + NAME_ALONE * shared:
                affinities[index] = affinity
        pieces.append(Piece(1, affinities, f"has no record; its name or its code points to {edit.name}"))
    order, reasons = head(pieces, [1] * len(tests), lambda one, other: _resemblance(tests[one], tests[other]))
    rest = [index for index in range(len(tests)) if index not in reasons]
    return Ranking(order + rest, lambda i: reasons.get(i, "has no record; keeps the suite's own order"), len(order))


def _nearness(edit: Edit, mentions: Mentions) -> dict[str, float]:
    """How likely each unit is to lead to the edit. A name that many mention says little about each."""
    near: dict[str, float] = {}
    heap = [(-1.0, edit.name, edit.path, edit.symbol)]
    while heap and len(near) < MOST_STEPS:
        weight, name, path, symbol = heapq.heappop(heap)
        if name not in near:
            near[name] = -weight
            users = mentions.users(path, symbol) if symbol else []
            for user in users:
                step = weight / math.sqrt(1 + len(users))
                heapq.heappush(heap, (step, user.unit.name, user.source.path, user.unit.symbol))
    return near


def _resemblance(one: Record, other: Record) -> float:
    if one.listing.unit == other.listing.unit:
        return 1.0
    first, second = words(one.name), words(other.name)
    return len(first & second) / (len(first | second) or 1)
